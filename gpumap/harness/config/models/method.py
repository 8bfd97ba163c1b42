"""The model of a file in conf/method/."""

from typing import Annotated, Literal

from pydantic import ValidationInfo, field_validator

from gpumap.harness.config.fields import (
    Arguments,
    Boolean,
    Count,
    Name,
    PositiveCount,
    StrictModel,
    TargetSpec,
    Text,
    TimeLimit,
    describe_constraint,
)

DEFAULT_DIM_ARGUMENT = "n_components"
_Factor = Annotated[float | str, describe_constraint("a number or a parameter name")]


class WarmUpConfig(StrictModel):
    estimator: Arguments = {}
    rows: Count = 0


class MethodConfig(StrictModel):
    """A method. The manual's reference of methods defines the keys."""

    name: Name
    revision: Count = 1

    # These keys determine the result.
    estimator: TargetSpec
    like: Name | None = None
    dim_argument: str | None = DEFAULT_DIM_ARGUMENT
    raw_data: Boolean = False
    inputs: dict[Literal["graph", "embedding"], TargetSpec] = {}
    inverse_grid: PositiveCount | None = None

    # These keys do not.
    title: Text | None = None
    identity_defaults: Arguments = {}
    shared: Boolean = False
    runtime: Arguments = {}
    warm_up: WarmUpConfig = WarmUpConfig()
    time_limit: TimeLimit = None
    timeout_is_result: Boolean = False
    rough_seconds: list[list[_Factor]] | None = None

    @field_validator("rough_seconds")
    @classmethod
    def _check_factor_names(
        cls, terms: list[list[float | str]] | None, info: ValidationInfo
    ) -> list[list[float | str]] | None:
        if "estimator" not in info.data:  # it has an error of its own
            return terms
        arguments = (*info.data["estimator"], *info.data.get("runtime", ()))
        names = ["rows", "features", "dim", *(key for key in arguments if key[:1] != "_")]
        for factor in (factor for term in terms or () for factor in term):
            if isinstance(factor, str) and factor not in names:
                raise ValueError(f"unknown name {factor!r}; choose from {', '.join(names)}")
        return terms

    @property
    def spec(self) -> Arguments:
        """The estimator's `_target_` with all its arguments."""
        return self.estimator | self.runtime
