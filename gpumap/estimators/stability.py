"""How much the features and the map depend on the seed."""

from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.preprocessing import normalize
from sklearn.utils import check_scalar

from gpumap.estimators.base import MappingTransformer
from gpumap.mapping.columns import convert_to_dense
from gpumap.metrics import compute_neighbor_recall

# The minimum absolute correlation between a column and its substitute.
_MIN_CORRELATION = 0.9
_MAX_COMPARED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Stability:
    """The result of `compute_stability`.

    Attributes
    ----------
    features : pandas.DataFrame
        One row for each column that any fit reads, by decreasing frequency and importance:
        `feature`; `frequency`, the fraction of the fits that read it; `importance`, its mean
        permutation importance; `substitutes`, the other columns whose absolute correlation
        with it is at least 0.9, strongest first; and `frequency_with_substitutes`, the fraction of
        the fits that read it or one of them.
    agreement : pandas.DataFrame
        One row for each pair of fits: `first_seed`, `second_seed`; `neighbour_recall`, the fraction
        of a row's `n_neighbors` nearest rows that both maps have; and `distance_correlation`,
        Spearman's correlation of the distances between rows.
    estimators : list of estimator
        The fitted clones, by seed.
    """

    features: pd.DataFrame
    agreement: pd.DataFrame
    estimators: list[Any]

    def __repr__(self) -> str:
        means = self.agreement.mean()
        return (
            f"{len(self.estimators)} fits read {len(self.features)} columns, "
            f"{(self.features['frequency'] == 1).sum()} of them in every fit. Their maps share "
            f"{means['neighbour_recall']:.0%} of the neighbours, and their distances correlate at "
            f"{means['distance_correlation']:.2f}.\n{self.features}"
        )


def compute_stability(estimator: Any, X: Any, n_seeds: int = 5, **fit_params: Any) -> Stability:
    """Fit clones of an estimator with several seeds, and compare their features and maps.

    Parameters
    ----------
    estimator : CompactGPUMAP or GPUMAP
        It is not modified. The seeds are consecutive, from its integer `random_state` or else 0.
    X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
        Raw rows, as for `fit`.
    n_seeds : int, default=5
        The number of fits, at least 2.
    **fit_params : dict
        `graph` or `embedding`, passed to each `fit`.

    Returns
    -------
    Stability
        The tables `features` and `agreement`. Correlations and agreement are measured on a sample
        of at most 1,000 rows.
    """
    check_scalar(estimator, "estimator", MappingTransformer)
    check_scalar(n_seeds, "n_seeds", Integral, min_val=2)
    first_seed = int(estimator.random_state) if isinstance(estimator.random_state, Integral) else 0
    seeds = range(first_seed, first_seed + n_seeds)
    fits = [clone(estimator).set_params(random_state=seed).fit(X, **fit_params) for seed in seeds]
    rows = np.random.default_rng(0).permutation(len(fits[0].embedding_))[:_MAX_COMPARED_ROWS]
    agreement = pd.DataFrame(
        {
            "first_seed": first.random_state,
            "second_seed": second.random_state,
            "neighbour_recall": compute_neighbor_recall(
                first.embedding_, second.embedding_, estimator.n_neighbors, rows
            ),
            "distance_correlation": spearmanr(
                pdist(first.embedding_[rows]), pdist(second.embedding_[rows])
            ).statistic,
        }
        for first, second in combinations(fits, 2)
    )
    return Stability(_build_feature_table(fits, X, rows), agreement, fits)


def _build_feature_table(fits: list[Any], X: Any, rows: np.ndarray) -> pd.DataFrame:
    columns = np.unique([index for fit in fits for index in fit.mapping_.used_indices]).astype(int)
    all_names = np.array(fits[0].mapping_.feature_names, object)
    is_used = np.array([np.isin(range(len(all_names)), fit.mapping_.used_indices) for fit in fits])
    substitutes = _find_substitutes(fits[0], X, rows, columns)
    table = pd.DataFrame(
        {
            "feature": all_names[columns],
            "frequency": is_used[:, columns].mean(axis=0),
            "importance": np.mean([fit.feature_importances_[columns] for fit in fits], axis=0),
            "substitutes": [all_names[indices].tolist() for indices in substitutes],
            "frequency_with_substitutes": [
                is_used[:, [column, *indices]].any(axis=1).mean()
                for column, indices in zip(columns, substitutes, strict=True)
            ],
        }
    )
    return table.sort_values(["frequency", "importance"], ascending=False, ignore_index=True)


def _find_substitutes(fit: Any, X: Any, rows: np.ndarray, columns: np.ndarray) -> list[list[int]]:
    """Return each column's substitutes. A categorical column counts by its closest indicator."""
    sources = np.array([fit.scaling_.get_column(index) for index in fit._preprocessor.features])
    values = convert_to_dense(fit.preprocess(X)[rows])
    values = normalize(values - values.mean(axis=0), axis=0)
    substitutes = []
    for column in columns:
        correlations = np.abs(values[:, sources == column].T @ values).max(axis=0)
        indices = np.flatnonzero((correlations >= _MIN_CORRELATION) & (sources != column))
        ranking = indices[np.argsort(-correlations[indices], kind="stable")]
        substitutes.append(list(dict.fromkeys(sources[ranking].tolist())))
    return substitutes
