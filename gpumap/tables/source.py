"""The path and read options of a table file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """A table file and its read options. An option that is None is detected.

    Attributes
    ----------
    path : Path
        The file. Its suffix selects the reader.
    sep : str or None
        The field separator: one ASCII character, "tab" or "whitespace".
    encoding : str or None
        The name of a Python codec.
    sheet : str or None
        The name of a workbook's sheet.
    decimal : {".", ","} or None
        The decimal mark.
    header : bool or None
        Whether the first row holds the column names.
    transpose : bool or None
        Whether each row is a feature. None reads like False, but a fit checks the orientation.
    matrix_columns : sequence of str or None
        The variables to read from an .h5ad file, whose matrix is too wide for a table.
    """

    path: Path
    sep: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    header: bool | None = None
    transpose: bool | None = None
    matrix_columns: Sequence[str] | None = None
