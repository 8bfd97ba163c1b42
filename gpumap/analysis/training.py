"""Reading the training data from a table file."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpumap.analysis.missing_values import MIN_ROWS, select_training_rows
from gpumap.analysis.options import ColumnOptions
from gpumap.analysis.output import format_read_summary
from gpumap.analysis.training_data import StoredAnalysis, TrainingData
from gpumap.tables.column_names import match_columns, require_columns
from gpumap.tables.labels import find_label_copies, parse_labels
from gpumap.tables.readers import annotated
from gpumap.tables.reading import open_table, prefix_errors
from gpumap.tables.roles import Role, exclude_earlier_results, select_features
from gpumap.tables.source import Source
from gpumap.tables.summary_rows import check_no_summary_rows
from gpumap.tables.table import Batch, Table
from gpumap.tables.transposition import is_transposed, may_be_transposed
from gpumap.tables.typed_columns import ColumnParser
from gpumap.utils.formatting import format_list


def read_training_data(source: Source, options: ColumnOptions) -> TrainingData:
    """Read a table file and select its features.

    Parameters
    ----------
    source : Source
        The path and the read options.
    options : ColumnOptions
        The column selection and the handling of missing values.

    Returns
    -------
    TrainingData
        At least `MIN_ROWS` rows, of which at least two differ.

    Raises
    ------
    ValueError
        If the file is invalid or has too little data for a fit.
    """
    if annotated.is_anndata_file(source.path):
        with prefix_errors(source.path):
            adata = annotated.open_anndata(source)
            with closing(adata.file):
                return _read_anndata(adata, source, options)
    with open_table(source) as table:
        return _read_table(table, source, options)


def _read_table(table: Table, source: Source, options: ColumnOptions) -> TrainingData:
    batch, column_names = table.read_all_rows(), table.column_names
    notes = _check_orientation(batch) if source.transpose is None and not options.label else []
    _check_row_count(len(batch.row_numbers), len(column_names))
    label, identifier = _resolve_label_and_identifier(column_names, options)
    roles = _get_explicit_roles(column_names, options, label, identifier)
    parser = ColumnParser(batch, table.separator, source.decimal)
    features, inferred_roles = select_features(
        (parser.parse_column(name) for name in column_names if name not in roles),
        column_names,
        force_features=options.features is not None,
    )
    roles |= inferred_roles
    check_no_summary_rows(features, batch)
    if options.features is None:
        exclude_earlier_results(features, roles)
        if label is not None:
            for name in list(find_label_copies(features, parse_labels(batch.cells[label]), label)):
                roles[name] = Role.LABEL_COPY
                del features[name]
    if not features:
        hint = "; if the file has more columns, pass --sep" * (len(column_names) == 1)
        raise ValueError(f"no feature column, only {_format_roles(column_names, roles)}{hint}")
    categories = {}
    for name, values in features.items():
        if values.dtype == object:
            codes, distinct_values = pd.factorize(values, sort=True)
            features[name], categories[name] = (
                np.where(codes < 0, np.nan, codes),
                [*distinct_values],
            )
    feature_names, X = list(features), np.column_stack(list(features.values()))
    row_mask, missing, missing_messages = select_training_rows(
        X, feature_names, categories, options.missing
    )
    X = _select_varying_rows(X, row_mask, feature_names)
    messages = [
        format_read_summary(source.path, table, len(row_mask)),
        *_format_columns(feature_names, list(categories), column_names, roles),
        *notes,
        *missing_messages,
    ]
    passthrough_cells = batch.cells.select([name for name in column_names if name in roles])
    passthrough = Batch(passthrough_cells, batch.row_numbers)
    return TrainingData(
        feature_names, X, row_mask, missing, passthrough, roles, messages, identifier, categories
    )


def _read_anndata(adata: Any, source: Source, options: ColumnOptions) -> TrainingData:
    _check_row_count(adata.n_obs, 0)
    annotations, variable_names = annotated.read_annotations(adata), list(adata.var_names)
    annotation_names = annotations.column_names
    label, identifier = _resolve_label_and_identifier(annotation_names, options)
    excluded_names = _get_explicit_roles([*annotation_names, *variable_names], options, None, None)
    if options.features and (others := [n for n in annotation_names if n not in excluded_names]):
        raise ValueError(f"--features must be variables of X, but obs has {format_list(others)}")
    indices = [index for index, name in enumerate(variable_names) if name not in excluded_names]
    if not indices:
        raise ValueError("no feature column: X has no variables, or all are ignored")
    feature_names, X = [variable_names[i] for i in indices], annotated.read_matrix(adata)
    X = X if len(indices) == X.shape[1] else X[:, indices]
    row_mask, missing, missing_messages = select_training_rows(
        X, feature_names, (), options.missing
    )
    X = _select_varying_rows(X, row_mask, feature_names)
    roles = dict.fromkeys(annotation_names, Role.ANNOTATION) | (
        {label: Role.LABEL} if label else {}
    )
    table = Table(annotation_names, iter(()), annotated.DESCRIPTION)
    messages = [
        format_read_summary(source.path, table, adata.n_obs),
        *_format_columns(feature_names, [], annotation_names, roles),
        *missing_messages,
    ]
    passthrough = Batch(annotations, np.arange(adata.n_obs) + 1)
    stored = _read_stored_analysis(adata, row_mask)
    return TrainingData(
        feature_names, X, row_mask, missing, passthrough, roles, messages, identifier, {}, stored
    )


def _read_stored_analysis(adata: Any, row_mask: np.ndarray) -> StoredAnalysis:
    """Read scanpy's results. It computes neighbors on X_pca unless `use_rep` names another key."""
    embeddings = {
        key: np.asarray(value)[row_mask]
        for key, value in adata.obsm.items()
        if not sparse.issparse(value)
    }
    neighbors = adata.uns.get("neighbors", {})
    graph = adata.obsp.get(neighbors.get("connectivities_key", "connectivities"))
    if graph is None or not (graph := sparse.csr_matrix(graph)[row_mask][:, row_mask]).nnz:
        return StoredAnalysis(embeddings)
    parameters = neighbors.get("params", {})
    representation = embeddings.get(str(parameters.get("use_rep", "X_pca")))
    if representation is not None and (component_count := parameters.get("n_pcs")):
        representation = representation[:, : int(np.ravel(component_count)[0])]
    return StoredAnalysis(embeddings, graph, representation)


def _check_row_count(row_count: int, column_count: int) -> None:
    if row_count < MIN_ROWS:
        is_wide = row_count > 1 and column_count > MIN_ROWS
        hint = "; if the table is transposed, pass --transpose" * is_wide
        raise ValueError(f"too few rows: got {row_count}, expected at least {MIN_ROWS}{hint}")


def _check_orientation(batch: Batch) -> list[str]:
    """Raise if the columns are named like observations; return a note on weaker evidence."""
    if is_transposed(batch.cells):
        other_names = batch.cells.column_names[1:]
        raise ValueError(
            f"the table looks transposed: its columns ({format_list(other_names, 2)}) are named "
            "like samples or cells; pass --transpose to map them, or --no-transpose to map the rows"
        )
    if may_be_transposed(batch.cells):
        return [
            "The table looks transposed, with a feature in each row. "
            "Its rows are mapped; --transpose maps the columns."
        ]
    return []


def _select_varying_rows(X: Any, row_mask: np.ndarray, feature_names: Sequence[str]) -> Any:
    """Return `X[row_mask]`; raise if its rows are all equal."""
    X = X if row_mask.all() else X[row_mask]
    if sparse.issparse(X):
        is_constant = not (X.max(axis=0) != X.min(axis=0)).nnz
    else:
        is_constant = not (np.fmax.reduce(X) > np.fmin.reduce(X)).any()
    if is_constant:
        raise ValueError(f"every feature is constant ({format_list(feature_names)})")
    return X


def _resolve_label_and_identifier(
    column_names: Sequence[str], options: ColumnOptions
) -> list[str | None]:
    return [
        None if name is None else require_columns(column_names, [name], option)[0]
        for name, option in ((options.label, "--label"), (options.identifier, "--id"))
    ]


def _get_explicit_roles(
    column_names: Sequence[str], options: ColumnOptions, label: str | None, identifier: str | None
) -> dict[str, Role]:
    """Return the roles of the columns that `options` excludes from the features."""

    def resolve_names(arguments: Sequence[str], option: str) -> list[str]:
        # A column name may contain a comma.
        name_lists = (
            [text] if match_columns(column_names, [text]) else text.split(",") for text in arguments
        )
        requested_names = [name for names in name_lists for name in names if name.strip()]
        return require_columns(column_names, requested_names, option)

    roles = dict.fromkeys(resolve_names(options.ignore, "--ignore"), Role.IGNORED)
    for name, role in ((identifier, Role.IDENTIFIER), (label, Role.LABEL)):
        if name is not None:
            roles[name] = role
    if options.features is None:
        return roles
    selected_names = set(resolve_names(options.features, "--features"))
    if conflicts := [name for name in roles if name in selected_names]:
        raise ValueError(
            f"{format_list(conflicts)} cannot be both a feature and {roles[conflicts[0]]}"
        )
    return {name: Role.UNSELECTED for name in column_names if name not in selected_names} | roles


def _format_columns(
    feature_names: Sequence[str],
    categorical_names: Sequence[str],
    column_names: Sequence[str],
    roles: dict[str, Role],
) -> list[str]:
    features = f"Features ({len(feature_names):,}): {format_list(feature_names, 50)}."
    if categorical_names:
        features += f" Categorical: {format_list(categorical_names, 50)}."
    return [features, f"Passthrough columns: {_format_roles(column_names, roles) or 'none'}."]


def _format_roles(column_names: Sequence[str], roles: dict[str, Role]) -> str:
    return "; ".join(
        f"{format_list([name for name in column_names if roles.get(name) is role])} ({role})"
        for role in dict.fromkeys(roles.values())
    )
