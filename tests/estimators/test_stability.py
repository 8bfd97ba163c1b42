import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import gpumap
from gpumap import CompactGPUMAP
from gpumap.metrics import compute_neighbor_recall


def test_frequencies_substitutes_and_agreement():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((200, 4)), columns=["a", "b", "c", "unused"])
    X["near_a"] = X.a + 0.25 * rng.random(200)
    X["kind"] = rng.choice(["x", "y"], 200)
    target = np.c_[X.a + X.near_a + 3 * (X.kind == "x"), 2 * (X.b - X.c)]
    estimator = CompactGPUMAP(max_nodes=40, generations=1, random_state=4, verbose=False)
    stability = gpumap.compute_stability(estimator, X, 3, embedding=target)

    assert not hasattr(estimator, "mapping_")
    assert [fit.random_state for fit in stability.estimators] == [4, 5, 6]
    features = stability.features.set_index("feature")
    used = [name for fit in stability.estimators for name in fit.mapping_.features_used]
    assert features["frequency"].to_dict() == (pd.Series(used).value_counts() / 3).to_dict()
    assert features.loc[["a", "b", "kind"], "substitutes"].tolist() == [["near_a"], [], []]
    assert features.loc["a", "frequency_with_substitutes"] == 1
    first, second, _ = (fit.embedding_ for fit in stability.estimators)
    assert len(stability.agreement) == 3
    assert stability.agreement["neighbour_recall"][0] == compute_neighbor_recall(first, second)
    assert stability.agreement["distance_correlation"].min() > 0.99
    assert str(stability).startswith(f"3 fits read {len(features)} columns")


def test_invalid_arguments_are_named(wine):
    with pytest.raises(ValueError, match="n_seeds"):
        gpumap.compute_stability(CompactGPUMAP(), wine, n_seeds=1)
    with pytest.raises(TypeError, match="estimator"):
        gpumap.compute_stability(PCA(), wine)
