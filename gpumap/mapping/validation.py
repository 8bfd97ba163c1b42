"""The checks that make a mapping safe to evaluate, whatever file or code it came from."""

import math

from gpumap.mapping.formula import Feature, Formula, Term, compute_depth
from gpumap.mapping.view import MappingView
from gpumap.utils.sequences import find_duplicates

MAX_NODES = 1_000_000
MAX_DEPTH = 100


def check_mapping(mapping: MappingView) -> None:
    """Raise ValueError if the fields of `mapping` are inconsistent or exceed a limit."""
    if not mapping.axes:
        raise ValueError("axes is empty; a mapping needs at least one axis")
    if mapping.n_nodes > MAX_NODES:
        raise ValueError(f"n_nodes={mapping.n_nodes:,} exceeds the limit of {MAX_NODES:,}")
    if len(mapping.feature_names) != mapping.n_features:
        raise ValueError(
            f"column_names must have {mapping.n_features} names, one per feature, "
            f"got {len(mapping.feature_names)}"
        )
    if duplicates := find_duplicates(mapping.feature_names):
        raise ValueError(f"duplicate column names: {duplicates}")
    for index, formula in enumerate((*mapping.terms, *mapping.axes)):
        _check_formula(formula, mapping.scaling.n_outputs, min(index, len(mapping.terms)))
    _check_imputations(mapping)
    for index in mapping.used_feature_indices:
        if index < mapping.n_features:
            mapping.scaling.get_numeric_transform(index)
    if (medians := mapping.medians) is not None and (
        len(medians) != mapping.n_features
        or not all(math.isfinite(medians[index]) for index in mapping.scaling.numeric_indices)
    ):
        raise ValueError(
            f"medians must hold {mapping.n_features} finite numbers, one per feature, "
            f"got {medians!r:.80}"
        )


def _check_imputations(mapping: MappingView) -> None:
    if sum(len(each.formula) for each in mapping.imputations) > MAX_NODES:
        raise ValueError(f"imputations exceed the limit of {MAX_NODES:,} nodes")
    for each in mapping.imputations:
        _check_formula(each.formula, mapping.scaling.n_outputs, term_count=0)
    indices = [each.column for each in mapping.imputations]
    if len(set(indices).intersection(mapping.used_indices)) < len(indices):
        raise ValueError(
            f"imputations must be for distinct columns that the formulas read, got {indices}"
        )


def _check_formula(formula: Formula, feature_count: int, term_count: int) -> None:
    if (depth := compute_depth(formula)) > MAX_DEPTH:
        raise ValueError(f"formula depth {depth} exceeds the limit of {MAX_DEPTH} levels")
    for token in formula:
        if isinstance(token, Feature | Term):
            count = feature_count if isinstance(token, Feature) else term_count
            if not 0 <= token.index < count:
                raise ValueError(
                    f"a formula uses {token}, which is not defined; expected 0 <= index < {count}"
                )
        elif not isinstance(token, str) and not math.isfinite(token):
            raise ValueError(f"a formula holds the constant {token}; expected a finite number")
