"""Parsing cells as numbers, with each column's decimal mark."""

from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumap.tables.arrow_types import (
    CATEGORY_TYPE,
    cast_to_text,
    has_matching_majority,
    is_numeric,
    is_text,
)
from gpumap.tables.number_syntax import MISSING_MARKERS, NUMBER_PATTERNS, parse_number
from gpumap.tables.table import Batch, TypedColumn, format_cell

# The maximum number of cells per column from which the decimal mark is inferred.
_MARK_SAMPLE_SIZE = 200
# A digit, and no letter but an exponent's.
_NUMBER_LIKE_PATTERN = r"^\PL*\d([eE]?\PL)*$"
_BOOLEAN_TEXTS = pa.array(["false", "true"])


class ColumnParser:
    """Parser for the columns of one batch.

    Parameters
    ----------
    batch : Batch
        The rows to parse.
    separator : str or None
        The file's field separator, which is evidence for the decimal mark.
    decimal_mark : {".", ","} or None
        None infers the mark of each column.
    inferred_marks : dict of str to str, optional
        The marks inferred so far, by column name. It is updated in place, so that the parsers of
        one file's batches agree.
    """

    def __init__(
        self,
        batch: Batch,
        separator: str | None,
        decimal_mark: str | None,
        inferred_marks: dict[str, str] | None = None,
    ) -> None:
        self._batch = batch
        self._separator = separator
        self._decimal_mark = decimal_mark
        self._inferred_marks = {} if inferred_marks is None else inferred_marks

    def parse_column(self, name: str) -> TypedColumn:
        """Parse the column `name`; raise `ValueError` if its decimal mark is ambiguous."""
        cells = self._batch.cells[name]
        is_boolean = pa.types.is_boolean(cells.type)
        if is_numeric(cells) or is_boolean:
            values = cells.cast(pa.float64(), safe=False).to_numpy()
            non_numeric_mask = np.zeros(len(cells), bool)
        elif is_text(cells):
            values, non_numeric_mask = self._parse_text(name)
            if (stored_numbers := self._batch.stored_numbers) is not None:
                values = np.where(np.isnan(values), stored_numbers[name].to_numpy(), values)
            if non_numeric_mask.any() and np.isnan(values).all():
                codes = pc.index_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), _BOOLEAN_TEXTS)
                if is_boolean := len(codes) - codes.null_count == non_numeric_mask.sum():
                    values = codes.cast(pa.float64()).to_numpy()
                    non_numeric_mask = np.zeros(len(cells), bool)
        else:
            values, non_numeric_mask = np.full(len(cells), np.nan), cells.is_valid().to_numpy()
        return TypedColumn(
            name, cells, self._batch.row_numbers, values, non_numeric_mask, bool(is_boolean)
        )

    def parse_numbers(self, name: str) -> np.ndarray:
        """Return the values of the column `name`; raise unless each is finite or missing."""
        column = self.parse_column(name)
        if column.cells.type == CATEGORY_TYPE:  # ARFF may declare a column of numbers nominal
            batch = Batch(pa.table({name: cast_to_text(column.cells)}), column.row_numbers)
            column = ColumnParser(batch, None, ".").parse_column(name)
        column.check_numeric()
        return column.values

    def _get_text_cells(self, name: str) -> pa.ChunkedArray:
        """Return a text column, with null for the cells that the file stores as numbers."""
        cells, stored_numbers = self._batch.cells[name], self._batch.stored_numbers
        if stored_numbers is None:
            return cells
        return pc.if_else(stored_numbers[name].is_valid(), None, cells)

    def _parse_text(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        text = pc.utf8_trim_whitespace(self._get_text_cells(name))
        text = pc.if_else(pc.is_in(text, pa.array(MISSING_MARKERS)), None, text)
        decimal_mark = self._decimal_mark or self._infer_decimal_mark(name)
        literals = text
        if decimal_mark == ",":
            # A point groups thousands here, so it must make the cast fail.
            literals = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
        try:
            return literals.cast(pa.float64()).to_numpy(), np.zeros(len(text), bool)
        except pa.ArrowInvalid:
            encoded = text.combine_chunks().dictionary_encode()
            numbers = [parse_number(cell, decimal_mark) for cell in encoded.dictionary.to_pylist()]
            values = pa.array(numbers, pa.float64()).take(encoded.indices)
            values = values.to_numpy(zero_copy_only=False)
            return values, np.isnan(values) & text.is_valid().to_numpy()

    def _infer_decimal_mark(self, name: str) -> str:
        """Infer from the column's cells, else from the other columns, else from the separator."""
        if name in self._inferred_marks:
            return self._inferred_marks[name]
        mark_counts, ambiguous_index = self._count_marks(name)
        if mark_counts:
            return self._inferred_marks.setdefault(name, mark_counts.most_common(1)[0][0])
        if ambiguous_index is None:
            return "."
        cell = self._batch.cells[name][ambiguous_index]
        if self._table_mark_counts:
            mark = self._table_mark_counts.most_common(1)[0][0]
            # In a comma-separated file, a point is usually decimal and "1,2" may be a list.
            is_ambiguous = mark == self._separator == "," and "." in str(cell)
        else:
            mark = "," if self._separator == ";" else "."
            is_ambiguous = mark not in str(cell) and self._separator != ","
        if is_ambiguous:
            raise ValueError(
                f"{format_cell(self._batch.row_numbers[ambiguous_index], name, cell)} has either "
                "a decimal mark or a thousands separator; pass --decimal . or --decimal ,"
            )
        return self._inferred_marks.setdefault(name, mark)

    @cached_property
    def _table_mark_counts(self) -> Counter[str]:
        """The mark counts of the numeric columns only, since free text may contain "1,2"."""
        cells = self._batch.cells
        column_counts = (
            self._count_marks(name)[0]
            for name in cells.column_names
            if has_matching_majority(cells[name], _NUMBER_LIKE_PATTERN)
        )
        return sum(column_counts, Counter(self._inferred_marks.values()))

    def _count_marks(self, name: str) -> tuple[Counter[str], int | None]:
        """Count the cells that parse with one mark only; also return the first ambiguous index."""
        text = self._get_text_cells(name)
        has_mark = pc.match_substring_regex(text, r"[.,]\d").fill_null(False).to_numpy()
        indices = np.flatnonzero(has_mark)
        indices = indices[:: len(indices) // _MARK_SAMPLE_SIZE + 1]
        mark_counts, ambiguous_index = Counter[str](), None
        for index, cell in zip(indices.tolist(), text.take(indices).to_pylist(), strict=True):
            marks = [
                mark for mark in NUMBER_PATTERNS if NUMBER_PATTERNS[mark].fullmatch(cell.strip())
            ]
            if len(marks) == 1:
                mark_counts[marks[0]] += 1
            elif marks and ambiguous_index is None:
                ambiguous_index = index
        return mark_counts, ambiguous_index
