import numpy as np
import pytest

from gpumap import GPUMAP
from gpumap.mapping import Mapping, Scaling
from gpumap.mapping.formula import Feature
from gpumap.search.tree.margins import add_margins

RNG = np.random.default_rng(0)
X = RNG.integers(4, size=(150, 6)) / 3
PERTURBED = X + RNG.uniform(-1e-6, 1e-6, X.shape)


def test_a_margin_keeps_the_branch_of_tied_rows():
    formula = ("if_negative", "sub", Feature(0), Feature(1), 5.0, Feature(2))
    tied, protected = (
        Mapping((each,), Scaling((0.0,) * 6, (1.0,) * 6))
        for each in (formula, add_margins(formula, X))
    )
    assert np.abs(tied.transform(PERTURBED) - tied.transform(X)).max() > 1
    np.testing.assert_allclose(protected.transform(PERTURBED), tied.transform(X), atol=1e-5)
    assert add_margins(protected.axes[0], X) == protected.axes[0]


@pytest.mark.parametrize("robust", [True, False])
def test_only_robust_fits_survive_a_tiny_change_of_the_rows(robust):
    displacements = []
    for seed in range(4):
        model = GPUMAP(population_size=50, generations=15, random_state=seed, robust=robust).fit(X)
        distances = np.linalg.norm(model.transform(PERTURBED) - model.embedding_, axis=1)
        displacements.append(distances.max() / np.linalg.norm(np.ptp(model.embedding_, axis=0)))
    assert (max(displacements) < 1e-3) == robust
