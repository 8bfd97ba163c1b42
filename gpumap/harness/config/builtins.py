"""The stable names of gpumap's own estimators, inputs, scores and backends.

In a `_target_` that starts with `gpumap.`, only the last component counts. YAML files and run
identities therefore do not depend on the module that defines a built-in.
"""

from collections.abc import Callable
from typing import Any

from gpumap.harness.config.fields import Arguments

IMPORT_PATHS = {
    "GPUMAP": "gpumap.estimators.GPUMAP",
    "CompactGPUMAP": "gpumap.estimators.CompactGPUMAP",
    "Primitive": "gpumap.Primitive",
    "UCostFitness": "gpumap.UCostFitness",
    "NRMSEFitness": "gpumap.NRMSEFitness",
    "GPMaLFitness": "gpumap.GPMaLFitness",
    "SpearmanFitness": "gpumap.SpearmanFitness",
    "TSNEFitness": "gpumap.TSNEFitness",
    "pca": "gpumap.harness.methods.pca.create_pca",
    "parametric_umap": "gpumap.harness.methods.parametric_umap.create_parametric_umap",
    "umap_model": "gpumap.objectives.reference.build_umap_model",
    "umap_graph": "gpumap.objectives.reference.compute_umap_graph",
    "forest_accuracy": "gpumap.harness.scores.accuracy.compute_forest_accuracy",
    "classifier_accuracy": "gpumap.harness.scores.accuracy.compute_classifier_accuracy",
    "held_out_accuracy": "gpumap.harness.scores.accuracy.compute_held_out_accuracy",
    "trustworthiness": "gpumap.harness.scores.structure.score_trustworthiness",
    "neighbour_recall": "gpumap.harness.scores.structure.score_neighbor_recall",
    "distinct": "gpumap.harness.scores.structure.score_distinct_points",
    "LocalBackend": "gpumap.harness.execution.backends.local.LocalBackend",
    "DaskBackend": "gpumap.harness.execution.backends.dask.DaskBackend",
}
# A parameter at one of these values gives the same result as its absence, and is omitted from run
# identities. List a new parameter here, with the value that keeps the earlier results.
# `resolve_builtins` passes them explicitly, so this holds even if the class has another default.
IDENTITY_DEFAULTS: dict[str, Arguments] = {
    "GPUMAP": {
        "max_time": None,
        "robust": False,
        "scaling": "minmax",
        "missing": "auto",
        "primitives": None,
        "parsimony": 0.0,
        "selection": "tournament",
        "callback": None,
    },
    "CompactGPUMAP": {
        "max_features": None,
        "max_time": None,
        "scaling": "minmax",
        "missing": "auto",
    },
}


def get_builtin_name(spec: Arguments) -> str | None:
    """Return the name of the built-in that `spec` targets, or None for any other code."""
    target = str(spec.get("_target_"))
    return target.rpartition(".")[2] if target.startswith("gpumap.") else None


def map_specs(value: Any, function: Callable[[Arguments], Arguments]) -> Any:
    """Apply `function` to every mapping nested in `value`, innermost first."""
    if isinstance(value, dict):
        return function({key: map_specs(item, function) for key, item in value.items()})
    return [map_specs(item, function) for item in value] if isinstance(value, list) else value


def resolve_builtins(spec: Arguments) -> Arguments:
    """Replace each built-in's `_target_` by its import path, and add its `IDENTITY_DEFAULTS`."""

    def resolve_target(nested: Arguments) -> Arguments:
        path = IMPORT_PATHS.get(name := get_builtin_name(nested) or "")
        if name == "GPUMAP" and isinstance(primitives := nested.get("primitives"), list):
            nested = nested | {"primitives": list(map(_mark_function, primitives))}
        if name == "Primitive" and "function" in nested:
            nested = nested | {"function": _mark_function(nested["function"])}
        return IDENTITY_DEFAULTS.get(name, {}) | nested | {"_target_": path} if path else nested

    return map_specs(spec, resolve_target)


def _mark_function(spec: Any) -> Any:
    """A primitive's `_target_` is the function itself, which Hydra would otherwise call."""
    is_function = isinstance(spec, dict) and spec.keys() == {"_target_"}
    return spec | {"_partial_": True} if is_function else spec
