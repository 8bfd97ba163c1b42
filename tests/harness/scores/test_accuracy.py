import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import minmax_scale

from gpumap.harness.scores.accuracy import compute_forest_accuracy, standardize_axes

X, LABELS = load_wine(return_X_y=True)
EMBEDDING = PCA(2).fit_transform(minmax_scale(X))


def test_accuracy_is_cross_val_score():
    classifier = RandomForestClassifier(100, random_state=7)
    expected = cross_val_score(classifier, standardize_axes(EMBEDDING), LABELS, cv=10).mean()
    assert compute_forest_accuracy(EMBEDDING, LABELS, 7, n_trees=100, n_folds=10) == expected


@pytest.mark.parametrize("transformed", [EMBEDDING * 1e-8, EMBEDDING + 1e9, EMBEDDING * 1e200])
def test_scale_and_shift_do_not_matter(transformed):
    expected = compute_forest_accuracy(EMBEDDING, LABELS, 0, 20, 10)
    assert compute_forest_accuracy(transformed, LABELS, 0, 20, 10) == pytest.approx(
        expected, abs=0.006
    )


def test_infinity_and_constant_axes_are_scored_but_nan_is_not():
    embedding = np.column_stack([EMBEDDING, np.ones(len(X))])
    embedding[0, 0] = np.inf
    assert compute_forest_accuracy(embedding, LABELS, 0, 20, 10) > 0.9
    embedding[0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        compute_forest_accuracy(embedding, LABELS, 0, 20, 10)
