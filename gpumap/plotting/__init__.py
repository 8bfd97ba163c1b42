"""Matplotlib plots of a fitted estimator or a mapping."""

from gpumap.plotting.contributions import plot_contributions
from gpumap.plotting.embedding import plot_embedding
from gpumap.plotting.front import plot_front

__all__ = ["plot_contributions", "plot_embedding", "plot_front"]
