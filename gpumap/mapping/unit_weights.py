"""A linear form in scaled features, as weights per unit of the original columns."""

from typing import NamedTuple

from gpumap.mapping.linear_forms import LinearForm
from gpumap.mapping.scaling import Scaling
from gpumap.mapping.transforms import NumericTransform, apply_log1p
from gpumap.utils.decimals import count_decimals, shorten_number

# A column this many ranges away from 0 is centered, or its term would cancel with the constant.
_MAX_DISTANCE_IN_RANGES = 100
_MAX_TERMINATING_DECIMALS = 6
_INDICATOR = NumericTransform(0.0, 1.0)


class Variable(NamedTuple):
    """A feature in original units: its column (or log1p of it) minus `center`.

    That equals `span * feature + origin`, and its training magnitude is at most `max_magnitude`.
    """

    feature: int
    span: float
    origin: float
    center: float
    max_magnitude: float


class WeightGroup(NamedTuple):
    """The features whose scaled weights are `magnitude` times `signs`.

    If their spans differ, each variable is divided by its own, and `unit` is 1. Otherwise `unit`
    is their span. The group's coefficient in original units is `magnitude / unit`.
    """

    magnitude: float
    unit: float
    has_divisors: bool
    variables: list[Variable]
    signs: list[float]


def get_transform(scaling: Scaling, feature: int) -> NumericTransform:
    return scaling.get_numeric_transform(feature) if feature < scaling.n_columns else _INDICATOR


def describe_variable(scaling: Scaling, feature: int) -> Variable:
    transform = get_transform(scaling, feature)
    low, high = 0.0, 1.0
    if feature < scaling.n_columns:
        low, high = scaling.minimum[feature], scaling.maximum[feature]
    if transform.log1p:
        low, high = float(apply_log1p(low)), float(apply_log1p(high))
    is_far = abs(low) > _MAX_DISTANCE_IN_RANGES * (high - low) > 0
    center = shorten_number(low, high - low) if is_far else 0.0
    max_magnitude = max(abs(low - center), abs(high - center))
    return Variable(feature, transform.span, transform.offset - center, center, max_magnitude)


def group_weights(scaling: Scaling, form: LinearForm) -> list[WeightGroup]:
    """Group the features of `form`, by decreasing magnitude. Constant columns are omitted."""
    members: dict[float, list[Variable]] = {}
    for feature, weight in sorted(form.weights.items()):
        if (variable := describe_variable(scaling, feature)).span:
            members.setdefault(abs(weight), []).append(variable)
    groups = []
    for magnitude, variables in sorted(members.items(), reverse=True):
        has_divisors = len({variable.span for variable in variables}) > 1
        signs = [form.weights[variable.feature] / magnitude for variable in variables]
        unit = 1.0 if has_divisors else variables[0].span
        groups.append(WeightGroup(magnitude, unit, has_divisors, variables, signs))
    return groups


def get_test_factor(groups: list[WeightGroup]) -> float:
    """Return the factor of a test that gives the coefficient 1 to features without a multiplier."""
    return next((group.unit for group in groups if group.magnitude == 1), 1.0)


def count_weight_decimals(group: WeightGroup, coefficient: float) -> int:
    """Return the decimals of `coefficient`, or of the weights per unit where those terminate."""
    weights = (coefficient / each.span for each in group.variables if group.has_divisors)
    counts = (count_decimals(shorten_number(weight, 1e-12 * weight)) for weight in weights)
    return max(
        [count_decimals(coefficient), *(n for n in counts if n <= _MAX_TERMINATING_DECIMALS)]
    )


def compute_origin_shift(groups: list[WeightGroup]) -> float:
    """Return a form's constant over scaled features, minus its constant in original units."""
    return sum(
        group.magnitude * sign * (variable.origin / variable.span)
        for group in groups
        for sign, variable in zip(group.signs, group.variables, strict=True)
    )
