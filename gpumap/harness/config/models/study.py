"""The model of a study's YAML file, composed with conf/study.yaml."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gpumap.harness.config.fields import (
    ACCEPT_SCALAR,
    DROP_NULL_ENTRIES,
    MAX_SEED_COUNT,
    Arguments,
    Boolean,
    Dim,
    Name,
    ScalingName,
    Seed,
    StrictModel,
    TargetSpec,
    Text,
    TimeLimit,
    describe_constraint,
)
from gpumap.harness.config.models.protocol import ProtocolConfig, Scoring
from gpumap.harness.config.models.report import ReportConfig


def _expand_seed_count(seeds: Any) -> Any:
    count = len(seeds) if isinstance(seeds, list) else seeds
    if type(count) is not int or not 1 <= count <= MAX_SEED_COUNT:
        raise ValueError(
            f"expected 1 to {MAX_SEED_COUNT:,} seeds (the limit), "
            f"as a count or a list; got {count!r}"
        )
    return seeds if isinstance(seeds, list) else list(range(count))


def _remove_duplicates(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("expected at least one value, got []")
    return list(dict.fromkeys(values))


def _check_job_count(n_jobs: int) -> int:
    if n_jobs == 0:
        raise ValueError
    return n_jobs


def _parse_shard(text: Any) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", str(text))
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise ValueError(f"expected I/N with I from 1 to N, such as 2/8; got {text!r}")
    return int(match[1]), int(match[2])


_DISTINCT = AfterValidator(_remove_duplicates)


class GridConfig(StrictModel):
    datasets: Annotated[list[Name], ACCEPT_SCALAR, _DISTINCT] | None = None
    methods: Annotated[list[Name], ACCEPT_SCALAR, _DISTINCT] | None = None
    dims: Annotated[list[Dim], ACCEPT_SCALAR, _DISTINCT] | None = None
    seeds: Annotated[list[Seed], BeforeValidator(_expand_seed_count), _DISTINCT] | None = None


class PartConfig(GridConfig):
    """One of several grids. The study supplies the keys that it omits."""

    scaling: ScalingName | None = None
    scoring: Scoring | None = None


class StudyConfig(ProtocolConfig, GridConfig):
    report: ReportConfig
    parts: Annotated[dict[Text, PartConfig], DROP_NULL_ENTRIES]
    grid: Annotated[Arguments, DROP_NULL_ENTRIES]  # `collect_grid` validates it
    out: Text | None
    n_jobs: Annotated[
        int,
        Field(ge=-1),
        AfterValidator(_check_job_count),
        describe_constraint("a positive integer, or -1 for all cores"),
    ]
    scheduler: str | None
    backend: TargetSpec | None
    shard: Annotated[tuple[int, int] | None, BeforeValidator(_parse_shard)]
    time_limit: TimeLimit
    dry_run: Boolean
    replace_main: Boolean
    # The registry validates these, merged into the file of each data set or method.
    dataset_settings: dict[Name, Arguments]
    method_settings: dict[Name, Arguments]
