"""The columns that the page shows: the label, the features, and other numbers and categories."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpumap.analysis.page.arrays import compute_range, encode_array, measure_size
from gpumap.mapping import columns as mapping_columns
from gpumap.mapping.explanations.rule_conditions import format_literal, quote_column
from gpumap.preprocessing.text_columns import MAX_CATEGORIES
from gpumap.tables.column_names import separate_words
from gpumap.tables.number_syntax import parse_number
from gpumap.tables.roles import select_features
from gpumap.tables.table import Batch
from gpumap.tables.typed_columns import ColumnParser

_MAX_COLUMNS = 2000
# Up to this many distinct numbers are always classes, and more than the second limit never are.
_FEW_CLASSES, _MAX_NUMBERED_CLASSES = 12, 200
_MAX_CLASS_IMBALANCE = 3
_CLASS_NAME = re.compile(
    r"\b(class|label|cluster|group|category|type|kind|code|id|subject|species|leiden|louvain)$"
)


@dataclass(frozen=True)
class Column:
    """One column's values in the plotted rows.

    Attributes
    ----------
    name : str
        The column name.
    values : ndarray of shape (n_rows,)
        Numbers, or indices into `levels`; NaN if missing.
    levels : list or None
        The categories, or None for a continuous column.
    position : int
        Orders the columns of a downloaded selection.
    is_feature : bool
        Whether a rule may use the column.
    """

    name: str
    values: np.ndarray
    levels: list[Any] | None = None
    position: int = 0
    is_feature: bool = False


def read_label(name: str, labels: Sequence[str]) -> Column | None:
    """Convert `labels`, with "" if missing, to classes or numbers; None if they identify rows."""
    counts = Counter(filter(None, labels))
    for mark in ".,":
        numbers = {text: parse_number(text, mark) for text in counts}
        if None not in numbers.values():
            return _convert_numbers(name, np.array([numbers.get(text) for text in labels], float))
    if _is_free_text(len(counts), counts.total()):
        return None
    return Column(name, *_factorize_cells(np.array([text or None for text in labels], object)))


def read_features(X: Any, names: Sequence[str], indices: Iterable[int]) -> Iterator[Column]:
    """Read the columns `indices` of a pandas data frame, an array or a sparse matrix."""
    X = X.tocsc() if mapping_columns.is_sparse(X) else X
    for index in indices:
        cells, values, levels = mapping_columns.get_column(X, index), None, None
        if not isinstance(cells.dtype, pd.CategoricalDtype):
            with suppress(ValueError):
                values = mapping_columns.convert_to_numbers(cells, names[index])
        if values is None or len(pd.unique(values[~np.isnan(values)])) <= 2:
            values, levels = _factorize_cells(cells)
        if not _is_free_text(len(levels or ()), len(values)):
            yield Column(names[index], values, levels, 1 + index, is_feature=True)


def read_annotations(annotations: Batch, first_position: int = 0) -> Iterator[Column]:
    """Read the columns that would qualify as features, so no identifier, date or free text."""
    names, parser = annotations.cells.column_names, ColumnParser(annotations, None, None)
    for position, name in enumerate(names, first_position):
        try:
            features, _ = select_features([parser.parse_column(name)], names)
        except ValueError:  # numbers mixed with text
            continue
        if name not in features:
            continue
        if features[name].dtype == object:
            yield Column(name, *_factorize_cells(features[name]), position)
        else:
            yield _convert_numbers(name, features[name], position)


def encode_columns(
    columns: Iterable[Column], max_size: int, allow_rounding: bool
) -> tuple[list[dict[str, Any]], bool]:
    """Encode the leading `columns` that fit in `max_size` bytes; also return whether all did."""
    encoded_columns: list[dict[str, Any]] = []
    for column in columns:
        encoded = encode_column(column, allow_rounding)
        max_size -= measure_size(encoded) + 1
        if max_size < 0 or len(encoded_columns) == _MAX_COLUMNS:
            return encoded_columns, False
        encoded_columns.append(encoded)
    return encoded_columns, True


def encode_column(column: Column, allow_rounding: bool = False) -> dict[str, Any]:
    """Return an item of `data.columns` in scripts/data.js."""
    encoded = {
        "name": column.name,
        "position": column.position,
        "array": encode_array(column.values, allow_rounding),
    }
    if column.levels is None:
        encoded["range"] = compute_range(column.values)
    else:
        encoded["levels"] = list(map(_format_level, column.levels))
    if column.is_feature and column.name.isprintable():
        encoded["queryName"] = quote_column(column.name)
        encoded["queryLevels"] = list(map(format_literal, column.levels or ()))
    return encoded


def _is_free_text(distinct_count: int, cell_count: int) -> bool:
    """A looser rule than that for inferring features, since the user chose the column."""
    return distinct_count > min(max(cell_count / 2, _FEW_CLASSES), MAX_CATEGORIES)


def _convert_numbers(name: str, values: np.ndarray, position: int = 0) -> Column:
    """Numbers are classes if they are few, named like classes, or number classes of equal size."""
    numbers, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_class = len(numbers) <= min(_FEW_CLASSES, max(2, counts.sum() / 3))
    if 0 < len(numbers) <= min(_MAX_NUMBERED_CLASSES, counts.sum() / 2) and not (numbers % 1).any():
        is_numbering = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
        is_class |= is_numbering and counts.max() <= _MAX_CLASS_IMBALANCE * counts.min()
        is_class |= bool(_CLASS_NAME.search(separate_words(name)))
    if is_class:
        return Column(name, *_factorize_cells(values), position)
    return Column(name, values, None, position)


def _factorize_cells(cells: Any) -> tuple[np.ndarray, list[Any]]:
    """Return the codes, NaN if missing, and the levels, with "2" sorted before "10"."""
    codes, distinct_cells = pd.factorize(cells)
    levels = [cell.item() if isinstance(cell, np.generic) else cell for cell in distinct_cells]

    def get_sort_key(index: int) -> tuple[float, str]:
        if isinstance(level := levels[index], int | float):
            return level, ""
        return np.inf, re.sub(r"[0-9]+", lambda match: match[0].zfill(20), str(level).casefold())

    order = sorted(range(len(levels)), key=get_sort_key)
    return np.append(np.argsort(order), np.nan)[codes], [levels[index] for index in order]


def _format_level(level: Any) -> str:
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)
