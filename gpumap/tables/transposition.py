"""Tables with one feature in each row, such as genes by cells."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumap.tables.arrow_types import cast_to_text, has_matching_majority, is_numeric
from gpumap.tables.column_names import get_default_name, normalize_names
from gpumap.tables.limits import check_column_count
from gpumap.tables.table import Batch, Table

# Cell barcodes, archives' accessions, and numbered observations.
_OBSERVATION_NAME = re.compile(
    r"[ACGT]{10}|^(GSM|[SED]RR|SAMN)\d+|^(TCGA|GTEX)[-.]"
    r"|^(?i:patient|donor|participant|mouse|specimen)[\W_]?\d+"
)
# These also name features: a waveform's samples, a battery's cells, a school's subjects.
_AMBIGUOUS_NAME = re.compile(r"^(sample|cell|subject|obs)[\W_]?\d+", re.IGNORECASE)
_MIN_NAMED_COLUMNS, _MIN_WIDE_COLUMNS = 5, 10
_FEATURE_HEADING = re.compile(
    r"(gene|probe|probeset|transcript|protein|peptide|metabolite|otu|asv|taxon|feature|variable"
    r"|measurement|attribute|analyte|id[\W_]ref)s?[\W_]?(id|name|symbol)?",
    re.IGNORECASE,
)
_FEATURE_NAME_PATTERN = r"^(ENS[A-Z]*[GT]\d{6}|\d+(_[a-z])?_at$|(?i:gene|feature|otu|asv)[\W_]?\d)"


def transpose_table(table: Table) -> Table:
    """Read all rows of `table`, and exchange its rows and columns.

    A first column that has a name or holds text supplies the new column names, and the other
    column names become the first column. The row numbers of the result are column numbers.
    """
    batch = table.read_all_rows()
    row_count, (first_name, *other_names) = len(batch.row_numbers), table.column_names
    check_column_count(row_count)
    has_names = table.column_names != list(map(get_default_name, range(len(table.column_names))))
    columns = batch.cells.columns
    has_names |= has_matching_majority(columns[0], r"^\s*\pL")
    if not row_count or len(columns) <= has_names:
        raise ValueError("--transpose needs at least one row and one column of values")
    header, new_columns = [""] * row_count, []
    if has_names:
        header = [first_name, *cast_to_text(columns.pop(0)).fill_null("").to_pylist()]
        # The heading of the first column describes the features, not the new rows.
        header[0], new_columns = "", [pa.array(other_names)]
    if all(map(is_numeric, columns)):
        columns = [column.cast(pa.float64(), safe=False) for column in columns]
    else:
        columns = list(map(cast_to_text, columns))
    cells = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
    offsets = np.arange(len(columns)) * row_count
    new_columns += [cells.take(offsets + index) for index in range(row_count)]
    column_names = normalize_names(header)
    transposed = Batch(pa.table(new_columns, column_names), np.arange(len(columns)) + 1 + has_names)
    return replace(
        table,
        column_names=column_names,
        batches=iter([transposed]),
        description=f"{table.description}, transposed",
    )


def is_transposed(cells: pa.Table) -> bool:
    """Return whether the columns of `cells` after the first are certainly observations."""
    first_name, *names = cells.column_names
    if _has_matching_names(names, _OBSERVATION_NAME):
        return True
    if not _has_matching_names(names, _AMBIGUOUS_NAME):
        return False
    has_row_names = first_name == get_default_name(0) and has_matching_majority(
        cast_to_text(cells.column(0)), r"\pL"
    )
    return _has_features_as_rows(cells) or (has_row_names and len(names) >= _MIN_WIDE_COLUMNS)


def may_be_transposed(cells: pa.Table) -> bool:
    """Return whether either the first column or the column names suggest a transposed table."""
    names = cells.column_names[1:]
    return len(names) >= _MIN_WIDE_COLUMNS and (
        _has_features_as_rows(cells) or _has_matching_names(names, _AMBIGUOUS_NAME)
    )


def _has_matching_names(names: Sequence[str], pattern: re.Pattern[str]) -> bool:
    match_count = sum(bool(pattern.search(name)) for name in names)
    return match_count >= max(_MIN_NAMED_COLUMNS, 0.9 * len(names))


def _has_features_as_rows(cells: pa.Table) -> bool:
    """Return whether the first column of `cells` lists distinct features, such as genes."""
    first_column = cast_to_text(cells.column(0))
    return (
        bool(_FEATURE_HEADING.fullmatch(cells.column_names[0]))
        or has_matching_majority(first_column[:200], _FEATURE_NAME_PATTERN)
    ) and pc.count_distinct(first_column).as_py() >= 0.9 * len(first_column)
