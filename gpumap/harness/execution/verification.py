"""Repeating a sample of recorded runs, and comparing the results."""

import math
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import stdev
from typing import Literal, NamedTuple

from gpumap.harness.config.builtins import IMPORT_PATHS, map_specs
from gpumap.harness.config.fields import Arguments
from gpumap.harness.config.models.dataset import ReadingConfig
from gpumap.harness.config.models.protocol import ScoreConfig
from gpumap.harness.config.registry import Registry
from gpumap.harness.datasets.loading import Dataset, load_datasets
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.backends.local import LocalBackend
from gpumap.harness.execution.run import Run, Setup
from gpumap.harness.storage.identity import ComponentIdentity, restore_targets
from gpumap.harness.storage.records import Record, RunView, ScoreResult
from gpumap.harness.storage.store import Store
from gpumap.harness.storage.variants import describe_variants

# On another CPU a search can diverge, as if from another seed. A score may then move by three
# standard deviations of the difference between two seeds.
_TOLERANCE_IN_DEVIATIONS = 3 * math.sqrt(2)
_MIN_SEED_COUNT = 5
_MIN_TOLERANCE, _TOLERANCE_WITH_FEW_SEEDS = 0.03, 0.15


class Verification(NamedTuple):
    verdict: Literal["identical", "close", "differs", "skipped"]
    detail: str


def verify_store(
    store: Store, registry: Registry, sample_size: int, seed: int, n_jobs: int = -1
) -> Iterator[Verification]:
    """Repeat `sample_size` runs. The store is not written, and its cache is not read."""
    records = [each for each in store.load_records() if each.results or each.score_values]
    if not records:
        raise HarnessError(f"there are no finished runs with a score in {store.directory}")
    runs: list[Run] = []
    sampled, reported = dict[str, Record](), set[str]()
    builder = _RunBuilder(registry, registry.list_targets())
    for record in _shuffle_by_method(records, seed):
        if len(runs) == sample_size:
            break
        try:
            if record.settings.digest not in sampled:
                runs.append(builder.build_run(record))
                sampled[record.settings.digest] = record
        except HarnessError as error:
            if str(error) not in reported:
                reported.add(str(error))
                yield Verification("skipped", str(error))
    if not runs:
        raise HarnessError("none of the runs can be repeated here")
    variants = describe_variants(record.settings.method for record in records)
    with (
        tempfile.TemporaryDirectory() as cache_directory,
        closing(LocalBackend(Path(cache_directory), n_jobs).submit(runs)) as results,
    ):
        for repeated, _ in results:
            verdict, detail = compare_records(sampled[repeated.settings.digest], repeated, records)
            label = repeated.settings.format_label(variants[repeated.settings.method.digest].label)
            yield Verification(verdict, f"{label}: {detail}")


def compare_records(expected: Record, actual: Record, records: Sequence[Record]) -> Verification:
    """Compare a repeated run with its record. `records` gives the variation between seeds."""
    repeated = RunView(actual, "", actual.scores)
    if failure := repeated.failure:
        return Verification("differs", f"{failure.status}: {failure.error}")
    scores = _select_repeatable_scores(expected)
    pairs = {
        name: (value, repeated.results.get(name, math.nan))
        for name, value in RunView(expected, "", scores).results.items()
    }
    changed = [key for key in pairs if not math.isclose(*pairs[key], rel_tol=1e-9, abs_tol=1e-12)]
    if not changed:
        return Verification("identical", ", ".join(f"{key} {pairs[key][0]:.5g}" for key in pairs))
    detail = ", ".join("{} {:.5g} -> {:.5g}".format(key, *pairs[key]) for key in changed)
    origins = [(each.cpu, each.versions, each.data.source) for each in (expected, actual)]
    if origins[0] == origins[1]:
        return Verification("differs", f"{detail}, on the same CPU model, versions and data source")
    cell = expected.settings.model_dump(exclude={"seed"})
    seeds = [each for each in records if each.settings.model_dump(exclude={"seed"}) == cell]
    for score in (score.settings for score in scores):
        values = [v for each in seeds if (v := each.score_values.get(score.digest)) is not None]
        tolerance = _TOLERANCE_WITH_FEW_SEEDS
        if len(values) >= _MIN_SEED_COUNT:
            tolerance = max(_MIN_TOLERANCE, _TOLERANCE_IN_DEVIATIONS * stdev(values))
        if not abs(pairs[score.name][0] - pairs[score.name][1]) <= tolerance:
            limit = f"another platform explains {tolerance:.3f} of {score.name} at most"
            return Verification("differs", f"{detail}; {limit}")
    return Verification(
        "close", f"{detail}; another CPU model, version or data source explains that"
    )


def _select_repeatable_scores(record: Record) -> list[ScoreResult]:
    """Select the first successful variant of each score of the record's own embedding."""
    scores: dict[str, ScoreResult] = {}
    for score in record.scores:
        if score.status == "ok" and not score.from_refit:
            scores.setdefault(score.settings.name, score)
    return list(scores.values())


def _shuffle_by_method(records: Sequence[Record], seed: int) -> list[Record]:
    """Shuffle, then interleave the methods in round-robin order."""
    counts = Counter[str]()

    def get_round(record: Record) -> int:
        counts[record.settings.method.name] += 1
        return counts[record.settings.method.name]

    return sorted(random.Random(seed).sample(records, len(records)), key=get_round)


@dataclass
class _RunBuilder:
    """Builds runs from their records."""

    registry: Registry
    trusted_targets: set[str]
    datasets: dict[str, Dataset | str] = field(default_factory=dict)  # or the error message
    method_settings: dict[str, list[Arguments]] = field(default_factory=dict)  # a cache, by name

    def build_run(self, record: Record) -> Run:
        fit, identity = record.settings, record.settings.method
        content = self._restore_spec(identity.parameters)
        scoring = {
            each.name: ScoreConfig(revision=each.revision, **self._restore_spec(each.parameters))
            for each in (score.settings for score in _select_repeatable_scores(record))
        }
        file = self._read_file("method", content.get("like", identity.name))
        self._check_revision(identity, file.get("revision", 1))
        content |= {key: file[key] for key in ("runtime", "warm_up") if key in file}
        content["revision"] = identity.revision
        method = self.registry.validate_method(identity.name, content)
        setup = Setup(method, "none" if fit.scaling == "none" else "minmax", scoring)
        run = Run(self._load_dataset(record), setup, fit.dim, fit.seed)
        if run.settings.digest != fit.digest:
            raise HarnessError(f"runs of {identity.name} whose settings this version cannot repeat")
        return run

    def _check_revision(self, method: ComponentIdentity, file_revision: int) -> None:
        """A study's `method_settings` may replace the revision in the method's file."""
        if method.name not in self.method_settings:
            self.method_settings[method.name] = self.registry.list_method_settings(method.name)
        revisions = [e.get("revision", file_revision) for e in self.method_settings[method.name]]
        if method.revision not in (revisions := revisions or [file_revision]):
            raise HarnessError(f"{method.name} at revision {method.revision}, now {revisions[-1]}")

    def _restore_spec(self, parameters: Arguments) -> Arguments:
        """A store from someone else must not choose what code runs here."""

        def check_target(spec: Arguments) -> Arguments:
            target = spec.get("_target_")
            is_builtin = any(target == f"gpumap.{name}" for name in IMPORT_PATHS)
            if "_target_" in spec and not is_builtin and str(target) not in self.trusted_targets:
                raise HarnessError(f"runs of {target}, which no file names; pass --config-dir")
            return spec

        if "${" in str(parameters):
            raise HarnessError("runs whose settings contain an interpolation")
        return map_specs(restore_targets(parameters), check_target)

    def _load_dataset(self, record: Record) -> Dataset:
        expected, scaling = record.settings.dataset, record.settings.scaling
        if (key := f"{expected.digest} {scaling}") not in self.datasets:
            content = self._read_file("dataset", expected.like or expected.name)
            content |= {"last_rows": expected.last_rows}
            content |= {"like": expected.like} if expected.like else {}
            if (reading := record.data.reading) is not None:
                keys = ReadingConfig.model_fields
                content = {key: value for key, value in content.items() if key not in keys}
                content |= {key: value for key, value in reading.items() if key in keys}
            try:
                config = self.registry.validate_dataset(expected.name, content)
                [data] = load_datasets([config], [expected.name] * (scaling == "none"))
                is_same = data.identity.digest == expected.digest
                self.datasets[key] = data if is_same else "the copy here differs"
            except HarnessError:
                self.datasets[key] = "its data cannot be loaded here"
        if isinstance(result := self.datasets[key], str):
            raise HarnessError(f"runs on {expected.name}: {result}")
        return result

    def _read_file(self, group: str, name: str) -> Arguments:
        if name not in self.registry.list_files(group):
            raise HarnessError(f"{group} {name}, which has no file; pass --config-dir")
        return self.registry.read_file(group, name).content
