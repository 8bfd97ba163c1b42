"""One run: a fit, or a stored embedding, and its scores. Every backend calls `execute_run`."""

import inspect
import math
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpumap.harness.config.fields import ScalingName
from gpumap.harness.config.models.method import MethodConfig
from gpumap.harness.config.models.protocol import Scoring
from gpumap.harness.datasets.loading import Dataset
from gpumap.harness.methods.building import build_function
from gpumap.harness.methods.fitting import Fitter
from gpumap.harness.storage.artifacts import serialize_artifacts
from gpumap.harness.storage.identity import (
    ComponentIdentity,
    FitIdentity,
    identify_method,
    identify_score,
)
from gpumap.harness.storage.provenance import get_commit, get_platform
from gpumap.harness.storage.records import Outcome, Record, RunView, ScoreResult, Status
from gpumap.utils.digests import compute_digest

_DIRECTORY_PATTERN = re.compile(r"(?<!\w)(?:[A-Za-z]:)?(?:[/\\][^/\\\s'\"]+)+[/\\]")


@dataclass(frozen=True)
class Setup:
    """A method with a scaling and a scoring: what a part's runs of one method share."""

    method: MethodConfig
    scaling: ScalingName
    scoring: Scoring
    part: str = ""

    @cached_property
    def method_identity(self) -> ComponentIdentity:
        return identify_method(self.method)

    @cached_property
    def score_identities(self) -> list[ComponentIdentity]:
        return [identify_score(name, score) for name, score in self.scoring.items()]


@dataclass(frozen=True)
class Run:
    data: Dataset
    setup: Setup
    dim: int
    seed: int
    # When resuming: the record of a successful fit, and its embedding unless that is lost.
    stored_record: Record | None = None
    stored_embedding: np.ndarray | None = field(default=None, compare=False)

    @cached_property
    def settings(self) -> FitIdentity:
        return FitIdentity(
            dataset=self.data.identity,
            method=self.setup.method_identity,
            dim=self.dim,
            seed=self.seed,
            scaling=self.setup.scaling,
        )

    def execute(self, cache_directory: Path) -> "RunResult":
        """Fit and score in this process. An exception of either becomes a failed result."""
        return execute_run(self, cache_directory)

    def select_scores(self, record: Record) -> RunView:
        digests = (score.digest for score in self.setup.score_identities)
        return record.select_scores(digests, self.setup.part)

    def is_complete(self, record: Record) -> bool:
        """Return whether `record` has the fit and every score, or a timeout that is a result."""
        view, method = self.select_scores(record), self.setup.method
        if failure := view.failure:
            is_result = failure.status == "timeout" and method.timeout_is_result
            is_result &= bool(view.scores or not self.setup.scoring)  # not another scoring's
            return is_result and (failure.time_limit or 0) >= (method.time_limit or math.inf)
        return len(view.scores) == len(self.setup.scoring)

    def list_pending_scores(self) -> list[ComponentIdentity]:
        """A refit also repeats one stored score, which shows whether it has the same embedding."""
        scores, record = self.setup.score_identities, self.stored_record
        stored = [score for score in scores if record and score.digest in record.score_values]
        if self.stored_embedding is None and record and not record.embedding_digest:
            stored = stored[1:]
        return [score for score in scores if score not in stored]


class RunResult(NamedTuple):
    record: Record  # with only the scores that this execution computed
    artifacts: dict[str, bytes]  # by file name


def execute_run(run: Run, cache_directory: Path) -> RunResult:
    """Execute `run`. It writes only to `cache_directory`, so any machine can do it."""
    table = pd.DataFrame(run.data.X, columns=run.data.columns)
    method = run.setup.method
    fitter = Fitter(method, table, run.setup.scaling, run.dim, run.seed, cache_directory)
    if run.stored_record and run.stored_embedding is not None:
        scores = _compute_scores(run, run.stored_embedding, fitter)
        update = {"scores": scores, "parts": [run.setup.part]}
        return RunResult(run.stored_record.model_copy(update=update), {})
    try:
        fit = fitter.fit()
        artifacts = serialize_artifacts(fit.estimator, fit.embedding, method.inverse_grid)
        for name in fit.results.keys() & run.setup.scoring.keys():
            raise ValueError(f"the estimator's result {name!r} has the name of a score")
    except Exception as error:  # one failed run must not end a sweep of thousands
        return create_failure(run, "failed", format_exception(error))
    record = _create_record(
        run,
        status="ok",
        results=fit.results,
        seconds={"fit": round(fit.seconds, 4), "fit_cpu": round(fit.cpu_seconds, 4)},
        embedding_digest=compute_digest(fit.embedding),
        scores=_compute_scores(run, fit.embedding, fitter),
    )
    return RunResult(record, artifacts)


def create_failure(
    run: Run, status: Status, cause: str, time_limit: float | None = None
) -> RunResult:
    outcome = _create_outcome(status, cause, time_limit).get_outcome()
    scores = [ScoreResult(settings=score, **outcome) for score in run.list_pending_scores()]
    return RunResult(_create_record(run, scores=scores, **outcome), {})


def format_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _create_outcome(status: Status, cause: str, time_limit: float | None = None) -> Outcome:
    """Records are shared, so directory names are removed from `cause`."""
    return Outcome(status=status, error=_DIRECTORY_PATTERN.sub("", cause), time_limit=time_limit)


def _create_record(run: Run, **fields: Any) -> Record:
    return Record(
        settings=run.settings,
        parts=[run.setup.part],
        data=run.data.description,
        finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
        commit=get_commit(),
        legacy_id=run.stored_record.legacy_id if run.stored_record else None,
        **get_platform(),
        **fields,
    )


def _compute_scores(run: Run, embedding: np.ndarray, fitter: Fitter) -> list[ScoreResult]:
    return [_compute_score(score, run, embedding, fitter) for score in run.list_pending_scores()]


def _compute_score(
    score: ComponentIdentity, run: Run, embedding: np.ndarray, fitter: Fitter
) -> ScoreResult:
    spec = run.setup.scoring[score.name].spec
    try:
        function = build_function(spec)
        names: Iterable[str] = inspect.signature(function).parameters
        arguments: dict[str, Any] = {"place": fitter.embed_split} if "place" in names else {}
        arguments |= {"X": fitter.scale_rows()} if "X" in names else {}
        start = time.perf_counter()
        # Copies, so that one score cannot change the input of the next.
        value = float(function(embedding.copy(), run.data.labels.copy(), run.seed, **arguments))
        if not math.isfinite(value):
            raise ValueError(f"{spec['_target_']} returned {value}")
    except Exception as error:
        outcome = _create_outcome("failed", f"score {score.name}: {format_exception(error)}")
        return ScoreResult(settings=score, **outcome.get_outcome())
    seconds = round(time.perf_counter() - start, 4)
    return ScoreResult(settings=score, status="ok", value=value, seconds=seconds)
