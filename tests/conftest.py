import numpy as np
import pytest
from browser import open_page  # noqa: F401
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_wine

from gpumap.objectives.reference import compute_umap_graph
from gpumap.preprocessing.scaling import fit_minmax_scaling

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def wine():
    return load_wine(as_frame=True).data


@pytest.fixture(scope="session")
def wine_graph(wine):
    return compute_umap_graph(fit_minmax_scaling(wine).apply(wine.to_numpy()))


@pytest.fixture(scope="session")
def blobs():
    """Scaled rows and their graph: enough rows for the bounds on the cost, some duplicated."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1203, 6)) + 4 * rng.normal(size=(5, 6))[rng.integers(5, size=1203)]
    X[-100:] = X[:100]
    X = fit_minmax_scaling(X).apply(X)
    return X, compute_umap_graph(X)
