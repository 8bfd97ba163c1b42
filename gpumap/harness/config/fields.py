"""The base model and the constrained types of the configuration."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError

MAX_SEED_COUNT, MAX_RUN_COUNT, MAX_JOB_COUNT = 10_000, 1_000_000, 10_000
MAX_GRID_POINT_COUNT = 1000
# The columns of the runs' data frame that are neither results nor scores.
RESERVED_COLUMNS = (
    *("dataset", "method", "label", "dim", "seed", "status", "part", "rows", "id", "error"),
    *("fit_seconds", "fit_cpu_seconds", "score_seconds", "time_limit", "scaling", "main_table"),
)
_MAX_DIM, _MAX_SEED = 1000, 2**32 - 1


class StrictModel(BaseModel):
    """An immutable model that converts no types and accepts no unknown keys."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, content: Any) -> Any:
        """Pydantic's own error for an unknown key does not list the valid ones."""
        if isinstance(content, dict) and cls.model_config["extra"] == "forbid":
            for key in (key for key in content if key not in cls.model_fields):
                context = {"key": key, "choices": ", ".join(sorted(cls.model_fields))}
                raise PydanticCustomError("unknown_key", "unknown key {key}", context)
        return content


def describe_constraint(description: str) -> WrapValidator:
    """Replace a field's validation errors by one that states everything that is allowed."""

    def validate_value(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            context = {"description": description}
            raise PydanticCustomError("constraint", "must be {description}", context) from None

    return WrapValidator(validate_value)


def _convert_number_to_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _check_target(spec: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(spec.get("_target_"), str):
        raise PydanticCustomError(
            "constraint", "must have a `_target_`, the dotted name of a class or function"
        )
    return spec


def _drop_null_entries(entries: Any) -> Any:
    if not isinstance(entries, dict):
        return {} if entries is None else entries
    return {name: entry for name, entry in entries.items() if entry is not None}


ACCEPT_SCALAR = BeforeValidator(_wrap_in_list)
# A null entry removes an inherited one.
DROP_NULL_ENTRIES = BeforeValidator(_drop_null_entries)

# YAML parses a name such as 2024 as a number.
Text = Annotated[str, BeforeValidator(_convert_number_to_text)]
Name = Annotated[
    Text,
    Field(pattern=r"^\w[\w.+-]*$"),  # it becomes part of file names
    describe_constraint("a name of letters, digits and _ . + -"),
]
Boolean = Annotated[bool, describe_constraint("true or false")]
Count = Annotated[int, Field(ge=0), describe_constraint("an integer of at least 0")]
PositiveCount = Annotated[int, Field(ge=1), describe_constraint("an integer of at least 1")]
Dim = Annotated[
    int, Field(ge=1, le=_MAX_DIM), describe_constraint(f"an integer from 1 to {_MAX_DIM:,}")
]
Seed = Annotated[
    int, Field(ge=0, le=_MAX_SEED), describe_constraint(f"an integer from 0 to {_MAX_SEED:,}")
]
TimeLimit = Annotated[
    Annotated[float, Field(gt=0, allow_inf_nan=False)] | None,
    describe_constraint("a positive number of seconds, or null"),
]
ScalingName = Literal["minmax", "none"]

# Keyword arguments of a class or function, which only that callable can validate.
Arguments = dict[str, Any]
# Arguments with a `_target_`, as `hydra.utils.instantiate` takes them.
TargetSpec = Annotated[Arguments, AfterValidator(_check_target)]
