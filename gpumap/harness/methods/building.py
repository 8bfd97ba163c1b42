"""Building a method's estimator, and checking its arguments before any run."""

import inspect
from collections.abc import Mapping
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate

from gpumap.harness.config.builtins import IMPORT_PATHS, get_builtin_name, resolve_builtins
from gpumap.harness.config.fields import Arguments
from gpumap.harness.config.models.method import DEFAULT_DIM_ARGUMENT, MethodConfig
from gpumap.harness.config.paths import CONF_DIRECTORY
from gpumap.harness.config.registry import read_yaml
from gpumap.harness.errors import HarnessError, check_choice


def build_estimator(
    spec: Arguments, dim: int, seed: int, dim_argument: str | None = DEFAULT_DIM_ARGUMENT
) -> Any:
    """Build an unfitted estimator for `dim` axes, with every `random_state` set to `seed`."""
    parameters = get_parameters(spec)
    values = {"random_state": seed, dim_argument: dim}
    direct = {name: value for name, value in values.items() if name and name in parameters}
    estimator = instantiate(resolve_builtins(spec), **direct, _convert_="all")
    if hasattr(estimator, "get_params"):  # such as the steps of a pipeline
        nested = (key for key in estimator.get_params() if key.endswith("random_state"))
        estimator.set_params(**dict.fromkeys(nested, seed))
    if dim_argument and dim_argument not in direct:
        names = estimator.get_params() if hasattr(estimator, "get_params") else parameters
        check_choice(f"dim_argument of {spec['_target_']}:", dim_argument, names)
        estimator.set_params(**{dim_argument: dim})
    return estimator


def build_function(spec: Arguments) -> Any:
    """Bind the arguments in `spec` to its `_target_`."""
    return instantiate(resolve_builtins(spec), _partial_=True, _convert_="all")


def import_target(spec: Arguments) -> Any:
    try:
        return get_object(resolve_builtins(spec)["_target_"])
    except (ImportError, ValueError, TypeError) as error:
        if name := get_builtin_name(spec):
            check_choice("built-in", name, IMPORT_PATHS)
        raise HarnessError(
            f"cannot import {spec['_target_']}: {error.__cause__ or error}"
        ) from None


def check_method(method: MethodConfig) -> None:
    """Refuse a `_target_` that cannot be imported, and arguments that it rejects."""
    try:
        for spec in (method.spec, *method.inputs.values()):
            check_argument_names(spec)
        # scikit-learn's estimators can check their values without a fit.
        can_validate = hasattr(import_target(method.spec), "_parameter_constraints")
        if can_validate or method.dim_argument not in get_parameters(method.spec):
            estimator = build_estimator(method.spec, 2, 0, method.dim_argument)
            if can_validate:
                estimator._validate_params()
    except (HarnessError, InstantiationException, ValueError) as error:
        raise HarnessError(f"method {method.name}: {error}") from None


def check_argument_names(spec: Arguments) -> None:
    parameters = get_parameters(spec)
    names = {key for key in spec if not key.startswith("_")}
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        # Only the built object has the parameter names, and importing UMAP takes seconds.
        shipped_names = read_yaml(CONF_DIRECTORY / "protocol.yaml").content["umap"].keys()
        if get_builtin_name(spec) != "umap_model" or names <= shipped_names:
            return
        parameters = import_target(spec)().get_params()
    for name in sorted(names):
        check_choice(f"argument of {spec['_target_']}:", name, parameters)


def get_parameters(spec: Arguments) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(import_target(spec)).parameters
    except (ValueError, TypeError) as error:
        raise HarnessError(f"_target_ {spec['_target_']} must be callable: {error}") from None
