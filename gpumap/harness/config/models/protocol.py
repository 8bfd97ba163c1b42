"""The models of conf/protocol.yaml, conf/run.yaml and the files in conf/scoring/."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from gpumap.harness.config.fields import (
    Arguments,
    Count,
    Dim,
    PositiveCount,
    ScalingName,
    Seed,
    StrictModel,
    TargetSpec,
    Text,
)


class ScoreConfig(StrictModel):
    """A score: its other keys are the `_target_` and the arguments of its function."""

    model_config = ConfigDict(extra="allow")

    revision: Count = 1
    identity_defaults: Arguments = {}

    @property
    def spec(self) -> Arguments:
        return dict(self.model_extra or {})

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if not isinstance(self.spec.get("_target_"), str):
            raise ValueError("`_target_`, the dotted name of a function, is required")
        return self


def _refuse_scoring_name(scoring: Any) -> Any:
    if isinstance(scoring, str):
        raise ValueError(
            f"select a file with `defaults: [/study, {{override /scoring: {scoring}}}, _self_]`"
        )
    return scoring


Scoring = Annotated[dict[str, ScoreConfig], BeforeValidator(_refuse_scoring_name)]
_DepthRange = Annotated[list[Count], Field(min_length=2, max_length=2)]


class GPConfig(StrictModel):
    """Types only: `GPUMAP` checks the ranges. Extra keys are for a user's own methods."""

    model_config = ConfigDict(extra="allow")

    population_size: int
    generations: int
    crossover_rate: float
    tournament_size: int
    n_elites: int
    init_depth: _DepthRange
    mutation_depth: _DepthRange
    max_depth: int
    a: float
    b: float
    max_similarity: float
    nrmse_range: str


class UMAPConfig(StrictModel):
    """Extra keys are further arguments of `umap.UMAP`."""

    model_config = ConfigDict(extra="allow")

    n_neighbors: Annotated[int, Field(ge=2)] = 15
    min_dist: Annotated[float, Field(ge=0)] = 0.1
    metric: str = "euclidean"


class ProtocolConfig(StrictModel):
    """The values that the files of methods refer to by interpolation."""

    scoring: Scoring
    scaling: ScalingName
    n_neighbors: PositiveCount
    gp: GPConfig
    graph: TargetSpec
    umap: UMAPConfig


class RunConfig(ProtocolConfig):
    """One job of `gpumap run`. The registry validates `dataset` and `method`."""

    dataset: Arguments
    method: Arguments
    dim: Dim
    seed: Seed
    out: Text
