"""Converting a source's table to finite features and class indices."""

import sys
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd

from gpumap.harness.config.models.dataset import DatasetConfig
from gpumap.harness.errors import HarnessError
from gpumap.tables.labels import find_label_copies
from gpumap.tables.roles import Role
from gpumap.utils.formatting import format_list


def clean_table(
    table: pd.DataFrame, config: DatasetConfig
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """Split off the last column, and return the features, the class indices and the class names."""
    table = table.dropna(how="all")
    features, label = _convert_to_floats(table.iloc[:, :-1]), table.iloc[:, -1]
    cells = label.astype(str).str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    cells = cells.where(label.notna(), "")
    values_by_name = dict(zip(features, features.to_numpy().T, strict=True))
    if label_copies := list(find_label_copies(values_by_name, [*cells], str(label.name))):
        _log_exclusion(config, f"{format_list(list(map(str, label_copies)))} ({Role.LABEL_COPY})")
        table, features = table.drop(columns=label_copies), features.drop(columns=label_copies)
    if config.drop_incomplete and (is_missing := table.isna()).any(axis=None):
        is_incomplete, columns = (
            is_missing.any(axis=1),
            format_list(list(map(str, table.columns[is_missing.any()]))),
        )
        _log_exclusion(
            config,
            f"{is_incomplete.sum():,} of {len(table):,} rows, for missing values in {columns}",
        )
        features, label, cells = (
            features[~is_incomplete],
            label[~is_incomplete],
            cells[~is_incomplete],
        )
    invalid = [*features.columns[~np.isfinite(features).all()], *[label.name] * label.hasnans]
    if invalid:
        raise HarnessError(
            f"column {invalid[0]!r} has a missing, infinite or non-numeric value "
            "(see the keys `ignore` and `drop_incomplete`)"
        )
    if features.empty:
        raise HarnessError("it has no rows or no numeric features")
    names = _sort_class_names(set(cells))
    return features, pd.Index(names).get_indexer(pd.Index(cells)).astype(np.int64), names


def _sort_class_names(names: set[str]) -> list[str]:
    """Class order breaks a forest's ties, so "10" must follow "9" as 10 follows 9."""
    ordered = sorted(names)
    if _parse_numbers(pd.Series(ordered)).hasnans:
        return ordered
    ordered.sort(key=Decimal)
    for first, second in pairwise(ordered):
        if Decimal(first) == Decimal(second):
            raise HarnessError(
                f"its labels {first} and {second} could be one class or two; "
                "write them identically, or start each with a letter"
            )
    return ordered


def _convert_to_floats(table: pd.DataFrame) -> pd.DataFrame:
    """One array, since pandas is slow on a wide table that has a block for each column."""
    if not all(map(pd.api.types.is_numeric_dtype, set(table.dtypes))):
        table = table.apply(_parse_numbers)
    values = table.to_numpy(np.float64, na_value=np.nan)
    return pd.DataFrame(values, table.index, table.columns)


def _parse_numbers(column: pd.Series) -> pd.Series:
    """A nominal column's values, never its category codes; NaN for text."""
    return pd.to_numeric(
        column.astype(object) if column.dtype == "category" else column, errors="coerce"
    )


def _log_exclusion(config: DatasetConfig, description: str) -> None:
    print(f"{config.name}: excluded {description}", file=sys.stderr)
