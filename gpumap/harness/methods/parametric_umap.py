"""Parametric UMAP, the neural baseline. It needs TensorFlow, from the `parametric` extra."""

from typing import Any

import gpumap.objectives.reference  # noqa: F401 (installs the verified numba cache for umap)
from gpumap.harness.errors import HarnessError


def create_parametric_umap(n_components: int, random_state: int, **settings: Any) -> Any:
    try:
        from umap.parametric_umap import ParametricUMAP
    except ImportError as error:
        raise HarnessError(f'{error}; install it with pip install ".[parametric]"') from error
    return ParametricUMAP(n_components=n_components, random_state=random_state, **settings)
