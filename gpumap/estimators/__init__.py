"""The scikit-learn estimators."""

from gpumap.estimators.base import OutlierWarning
from gpumap.estimators.compact import CompactGPUMAP
from gpumap.estimators.paper import GPUMAP
from gpumap.estimators.stability import Stability, compute_stability

__all__ = ["GPUMAP", "CompactGPUMAP", "OutlierWarning", "Stability", "compute_stability"]
