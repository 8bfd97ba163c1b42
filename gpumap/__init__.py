"""Readable embeddings: one formula per axis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpumap.analysis.library_report import write_report
    from gpumap.estimators import GPUMAP, CompactGPUMAP, compute_stability
    from gpumap.mapping import DEFAULT_PRIMITIVES, Mapping, Primitive, load
    from gpumap.objectives.fitness import (
        GPMaLFitness,
        NRMSEFitness,
        SpearmanFitness,
        TSNEFitness,
        UCostFitness,
    )
    from gpumap.plotting import plot_contributions, plot_embedding, plot_front
    from gpumap.reporting.results import load_results

__all__ = [
    "DEFAULT_PRIMITIVES",
    "GPUMAP",
    "CompactGPUMAP",
    "GPMaLFitness",
    "Mapping",
    "NRMSEFitness",
    "Primitive",
    "SpearmanFitness",
    "TSNEFitness",
    "UCostFitness",
    "compute_stability",
    "load",
    "load_results",
    "plot_contributions",
    "plot_embedding",
    "plot_front",
    "write_report",
]

# Imported on first use: scikit-learn and numba take seconds, and `gpumap --help` needs neither.
_SUBPACKAGE_BY_NAME = {
    "GPUMAP": "estimators",
    "CompactGPUMAP": "estimators",
    "compute_stability": "estimators",
    "Mapping": "mapping",
    "Primitive": "mapping",
    "DEFAULT_PRIMITIVES": "mapping",
    "load": "mapping",
    "load_results": "reporting.results",
    "GPMaLFitness": "objectives.fitness",
    "NRMSEFitness": "objectives.fitness",
    "SpearmanFitness": "objectives.fitness",
    "TSNEFitness": "objectives.fitness",
    "UCostFitness": "objectives.fitness",
    "plot_contributions": "plotting",
    "plot_embedding": "plotting",
    "plot_front": "plotting",
    "write_report": "analysis.library_report",
}


def __getattr__(name: str) -> Any:
    if name not in _SUBPACKAGE_BY_NAME:
        raise AttributeError(f"module 'gpumap' has no attribute {name!r}")
    return getattr(import_module(f"gpumap.{_SUBPACKAGE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
