"""What makes two fits, or two scores, the same. No identity contains a path inside gpumap."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict

from gpumap.harness.config.builtins import IDENTITY_DEFAULTS, get_builtin_name, map_specs
from gpumap.harness.config.fields import Arguments
from gpumap.harness.config.models.method import DEFAULT_DIM_ARGUMENT, MethodConfig
from gpumap.harness.config.models.protocol import ScoreConfig
from gpumap.utils.digests import compute_digest

BUILTIN_KEY = "_builtin_"
# The keys of a method's file that determine its result, with their defaults.
_METHOD_DEFAULTS: Arguments = {
    "estimator": None,
    "like": None,
    "dim_argument": DEFAULT_DIM_ARGUMENT,
    "raw_data": False,
    "inputs": {},
    "inverse_grid": None,
}


class StoredModel(BaseModel):
    """The content of a store's JSON file. One that fails validation counts as corrupt."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


class Identity(StoredModel):
    @cached_property
    def digest(self) -> str:
        return compute_digest(self.model_dump(exclude_none=True))


class NamedIdentity(Identity):
    name: str


class DatasetIdentity(NamedIdentity):
    fingerprint: str
    like: str | None = None
    last_rows: int | None = None


class ComponentIdentity(NamedIdentity):
    """A method or a score."""

    revision: int
    parameters: Arguments


class FitIdentity(Identity):
    dataset: DatasetIdentity
    method: ComponentIdentity
    dim: int
    seed: int
    scaling: str

    @property
    def label(self) -> str:
        return self.format_label(self.method.name)

    def format_label(self, method_label: str) -> str:
        return f"{self.dataset.name} {method_label} dim={self.dim} seed={self.seed}"


def identify_method(method: MethodConfig) -> ComponentIdentity:
    estimator = _omit_defaults(method.estimator, method.identity_defaults)
    parameters = normalize_method_parameters(dict(method) | {"estimator": estimator})
    return ComponentIdentity(name=method.name, revision=method.revision, parameters=parameters)


def identify_score(name: str, score: ScoreConfig) -> ComponentIdentity:
    parameters = map_specs(_omit_defaults(score.spec, score.identity_defaults), _remove_path)
    return ComponentIdentity(name=name, revision=score.revision, parameters=parameters)


def normalize_method_parameters(content: Arguments) -> Arguments:
    """Select the keys of a method's file that determine its result and differ from the default."""
    selected = {key: content[key] for key in _METHOD_DEFAULTS if key in content}
    return map_specs(_omit_defaults(selected, _METHOD_DEFAULTS), _remove_path)


def restore_targets(parameters: Arguments) -> Arguments:
    """Convert an identity's parameters back to keys of a YAML file."""

    def restore_target(spec: Arguments) -> Arguments:
        name = spec.pop(BUILTIN_KEY, None)
        return spec if name is None else spec | {"_target_": f"gpumap.{name}"}

    return map_specs(parameters, restore_target)


def _remove_path(spec: Arguments) -> Arguments:
    if (name := get_builtin_name(spec)) is None:
        return spec
    defaults = IDENTITY_DEFAULTS.get(name, {}) | {"_target_": spec["_target_"]}
    return {BUILTIN_KEY: name} | _omit_defaults(spec, defaults)


def _omit_defaults(values: Arguments, defaults: Arguments) -> dict[str, Any]:
    return {key: value for key, value in values.items() if (key, value) not in defaults.items()}
