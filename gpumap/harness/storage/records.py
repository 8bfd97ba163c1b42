"""Record format 2: one fit, with every score computed on its embedding."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gpumap.harness.config.fields import Arguments, Text
from gpumap.harness.storage.identity import ComponentIdentity, FitIdentity, StoredModel

FORMAT = 2
Status = Literal["ok", "failed", "crashed", "timeout"]


class DataDescription(StoredModel):
    title: Text | None = None
    source: str
    rows: int
    features: int
    differs: bool
    reading: Arguments | None = None


class Outcome(StoredModel):
    """How a fit or a score ended."""

    status: Status
    error: str | None = None
    time_limit: float | None = None

    def get_outcome(self) -> Arguments:
        return {key: getattr(self, key) for key in Outcome.model_fields}


class ScoreResult(Outcome):
    settings: ComponentIdentity
    value: float | None = None
    seconds: float | None = None
    # True if it was computed on a refit that did not reproduce the record's embedding.
    from_refit: bool | None = None

    @model_validator(mode="after")
    def _check_value(self) -> Self:
        if (self.status == "ok") != (self.value is not None):
            raise ValueError("a score has a value if and only if its status is ok")
        return self


class Record(Outcome):
    settings: FitIdentity
    parts: Annotated[list[str], Field(min_length=1)]  # of a study; "" if it has one grid
    data: DataDescription
    results: dict[str, int | float] = {}
    seconds: dict[str, float] = {}
    scores: list[ScoreResult]
    embedding_digest: str | None = None
    finished: str
    commit: str | None = None
    cpu: str
    versions: dict[str, str]
    # A record first written in format 1 keeps the ID in the names of its files.
    legacy_id: Annotated[str, Field(pattern="^[0-9a-f]{16}$")] | None = None

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.status == "ok" and not self.seconds.keys() >= {"fit", "fit_cpu"}:
            raise ValueError("a successful fit has the times `fit` and `fit_cpu`")
        return self

    @property
    def id(self) -> str:
        return self.legacy_id or self.settings.digest

    @property
    def score_values(self) -> dict[str, float]:
        """The successful scores, by digest."""
        return {each.settings.digest: each.value for each in self.scores if each.value is not None}

    def select_scores(self, digests: Iterable[str], part: str) -> "RunView":
        scores = {score.settings.digest: score for score in self.scores}
        return RunView(self, part, [scores[digest] for digest in digests if digest in scores])


@dataclass(frozen=True)
class RunView:
    """A run: a record, restricted to one part and to the scores of one scoring."""

    record: Record
    part: str
    scores: Sequence[ScoreResult]

    @property
    def failure(self) -> Outcome | None:
        """The fit if it failed, or else the first score that failed."""
        return next((each for each in (self.record, *self.scores) if each.status != "ok"), None)

    @property
    def status(self) -> Status:
        """A run with one successful score is ok, so that a new, failing score hides no result."""
        failure = self.failure
        return "ok" if not failure or any(s.status == "ok" for s in self.scores) else failure.status

    @property
    def results(self) -> dict[str, float]:
        values = {each.settings.name: each.value for each in self.scores if each.value is not None}
        return values | self.record.results if self.status == "ok" else {}

    @property
    def seconds(self) -> dict[str, float]:
        total = round(sum(score.seconds or 0.0 for score in self.scores), 4)
        return self.record.seconds | {"score": float(total)} if self.status == "ok" else {}

    def format_summary(self, method_label: str | None = None) -> str:
        fit = self.record.settings
        label = fit.format_label(method_label or fit.method.name)
        if failure := self.failure:
            return f"{label}: {failure.status}: {failure.error}"
        values = self.results | {"fit_seconds": self.seconds["fit"]}
        pairs = " ".join(f"{name}={value:.5g}" for name, value in values.items())
        return f"{label}: {pairs}"


def merge_records(stored: Record, new: Record) -> Record:
    """Combine two records of one fit. No successful fit or score of `stored` is replaced."""
    parts = list(dict.fromkeys([*stored.parts, *new.parts]))
    if stored.status != "ok":
        # While the fit fails, the tables of other scorings keep their row for it.
        earlier = stored.scores if new.status != "ok" else []
        latest = {score.settings.digest: score for score in (*earlier, *new.scores)}
        return new.model_copy(
            update={"parts": parts, "legacy_id": stored.legacy_id, "scores": [*latest.values()]}
        )
    is_same = has_same_embedding(stored, new)
    scores = {score.settings.digest: score for score in stored.scores}
    for score in new.scores:
        if score.settings.digest not in stored.score_values:
            is_other = score.status == "ok" and not is_same
            update = {"from_refit": True} if is_other else {}
            scores[score.settings.digest] = score.model_copy(update=update)
    digest = stored.embedding_digest or (new.embedding_digest if is_same else None)
    changes = {"parts": parts, "scores": list(scores.values()), "embedding_digest": digest}
    return stored.model_copy(update=changes)


def merge_duplicates(records: Iterable[Record], base_id: str | None) -> Record | None:
    """Combine all records of one fit; format 1 has one for each part and scoring.

    The result has the ID, times and artifacts of `base_id`, if that fit succeeded.
    """
    ordered = sorted(
        records, key=lambda each: (each.status != "ok", each.id != base_id, -len(each.scores))
    )
    return reduce(merge_records, ordered) if ordered else None


def has_same_embedding(first: Record, second: Record) -> bool:
    """Compare the embeddings' digests or, as format 1 has none, the values that both record."""
    if first.status != "ok" or second.status != "ok":
        return False
    if first.embedding_digest and second.embedding_digest:
        return first.embedding_digest == second.embedding_digest
    left, right = (each.results | each.score_values for each in (first, second))
    return all(math.isclose(left[key], right[key], rel_tol=1e-9) for key in left.keys() & right)
