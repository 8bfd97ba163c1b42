"""Reading the coordinates that `--embedding` names."""

from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpumap.analysis.training_data import StoredAnalysis, TrainingData
from gpumap.tables.arrow_types import cast_to_text
from gpumap.tables.column_names import get_default_name, match_columns
from gpumap.tables.earlier_results import group_map_axes, is_cluster_assignment
from gpumap.tables.reading import open_table
from gpumap.tables.roles import Role, select_features
from gpumap.tables.source import Source
from gpumap.tables.typed_columns import ColumnParser
from gpumap.utils.formatting import format_list, quote_name

_KEY_ROLES = (Role.IDENTIFIER, Role.TEXT, Role.ANNOTATION, Role.IGNORED, Role.UNSELECTED, Role.DATE)


def read_target_embedding(source: Source, training: TrainingData) -> tuple[np.ndarray, str]:
    """Read the coordinates that the formulas should approximate.

    Parameters
    ----------
    source : Source
        A file, or the key of an embedding in the training file's `obsm`. Its rows are matched by
        an identifier that both files have. Without one, it has a row for each row of the training
        file, or of `training.X`.
    training : TrainingData
        The rows to match.

    Returns
    -------
    embedding : ndarray of shape (n_samples, n_axes)
        The coordinates of the rows of `training.X`.
    message : str
        The axes that were read, and how the rows were matched.
    """
    stored = training.stored
    if stored is not None and (str(source.path) in stored.embeddings or not source.path.exists()):
        return _get_stored_embedding(stored, source.path)
    with open_table(source) as table:
        batch, column_names = table.read_all_rows(), table.column_names
        parser = ColumnParser(batch, table.separator, source.decimal)
        axes = _select_axes(parser, column_names, training)
        indices, key_name = _match_rows(batch.cells, axes, training)
        embedding = np.column_stack(list(axes.values()))[indices]
        if (is_incomplete := np.isnan(embedding).any(axis=1)).any():
            row_number = batch.row_numbers[indices[is_incomplete.argmax()]]
            raise ValueError(f"row {row_number} has a missing coordinate")
    matching = "position" if key_name is None else quote_name(key_name)
    return embedding, (
        f"Target embedding in {source.path.name}: {format_list(list(axes))}; "
        f"rows matched by {matching}."
    )


def _get_stored_embedding(stored: StoredAnalysis, path: Path) -> tuple[np.ndarray, str]:
    key = str(path) if str(path) in stored.embeddings else f"X_{path}"
    if key not in stored.embeddings:
        raise ValueError(
            f"--embedding {path} is neither a file nor a key of obsm, "
            f"which has {format_list(list(stored.embeddings)) or 'none'}"
        )
    embedding = stored.embeddings[key]
    if embedding.ndim != 2 or embedding.dtype.kind not in "iuf" or not np.isfinite(embedding).all():
        raise ValueError(f"obsm[{key!r}] must be a matrix of finite numbers")
    return embedding.astype(np.float64), f"Target embedding in obsm: {quote_name(key)}."


def _select_axes(
    parser: ColumnParser, column_names: Sequence[str], training: TrainingData
) -> dict[str, np.ndarray]:
    """Return the columns that are named like axes, or else the measurements."""
    names = [name for name in column_names if name[:3] == "dim" and name[3:].isdecimal()]
    if not names and (groups := group_map_axes(column_names)):
        if len(groups) > 1:
            listed = "; ".join(map(format_list, groups))
            raise ValueError(f"the file has several maps ({listed}); keep the columns of one")
        [names] = groups
    excluded_names = (training.find_column(Role.LABEL), training.identifier_name)
    candidates = names or [name for name in column_names if name not in excluded_names]
    axes, _ = select_features(
        map(parser.parse_column, candidates), column_names, bool(names), numeric_only=True
    )
    if not axes:
        raise ValueError("the file has no coordinate columns")
    if names:
        return axes
    # Beside fractional coordinates, integers are cluster numbers, counts or codes.
    fractional = {name: values for name, values in axes.items() if (values % 1 > 0).any()}
    axes = fractional if len(fractional) >= 2 else axes
    axes = {n: values for n, values in axes.items() if not is_cluster_assignment(n, values)} or axes
    # Coordinates may have been appended to a copy of the table.
    new_axes = {name: values for name, values in axes.items() if name not in training.feature_names}
    return new_axes if len(new_axes) >= 2 else axes


def _match_rows(
    cells: pa.Table, axis_names: Container[str], training: TrainingData
) -> tuple[np.ndarray, str | None]:
    """Return the index in `cells` of each row of `training.X`, and the key column if any."""
    row_mask, roles = training.row_mask, training.passthrough_roles
    names = [name for name, role in roles.items() if role in _KEY_ROLES]
    names.sort(key=lambda n: (n != training.identifier_name, roles[n] is not Role.IDENTIFIER))
    other_keys = {
        name: _parse_keys(cells[name]) for name in cells.column_names if name not in axis_names
    }
    same_names, problem = match_columns(cells.column_names, names), None
    for name in names if other_keys else ():
        keys = _parse_keys(training.passthrough.cells[name])[row_mask]
        for other_name in sorted(other_keys, key=lambda other: other != same_names.get(name)):
            others = other_keys[other_name]
            is_named_key = other_name == same_names.get(name) and name != get_default_name(0)
            # Row numbers may have been assigned anew when the embedding was saved.
            if not is_named_key and _is_row_counter(others):
                continue
            if not (keys.is_unique and others.is_unique):
                if (
                    is_named_key
                    and roles[name] is Role.IDENTIFIER
                    and not _has_same_order(keys, others, row_mask)
                ):
                    problem = (
                        f"{quote_name(name)} has duplicates, and another order than in the table"
                    )
                continue
            is_found = (indices := others.get_indexer(keys)) >= 0
            if is_found.all():
                return indices, name
            if is_named_key or is_found.mean() > 0.5:
                row_number = training.passthrough.row_numbers[row_mask][is_found.argmin()]
                problem = (
                    f"no row has {quote_name(name)} {keys[is_found.argmin()][:40]!r}, "
                    f"which row {row_number} of the table has"
                )
    if problem:
        raise ValueError(f"the rows cannot be matched: {problem}")
    if len(cells) not in (len(row_mask), training.row_count):
        raise ValueError(
            f"the embedding has {len(cells):,} rows, but the table has {len(row_mask):,}"
        )
    return np.flatnonzero(row_mask) if len(cells) == len(row_mask) else np.arange(len(cells)), None


def _parse_keys(column: pa.ChunkedArray) -> pd.Index:
    """A program that parses "007" as a number writes "7" or "7.0"."""
    text = pc.utf8_trim_whitespace(cast_to_text(column)).fill_null("")
    return pd.Index(pc.replace_substring_regex(text, r"^0*(\d+?)(\.0+)?$", r"\1").to_pylist())


def _is_row_counter(keys: pd.Index) -> bool:
    return any(all(key == str(i) for i, key in enumerate(keys, start)) for start in (0, 1))


def _has_same_order(keys: pd.Index, others: pd.Index, row_mask: np.ndarray) -> bool:
    return keys.equals(others[row_mask] if len(others) == len(row_mask) else others)
