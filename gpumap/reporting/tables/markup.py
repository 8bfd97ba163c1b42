"""A table of text, written as Markdown or CSV."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from gpumap.tables.escaping import escape_spreadsheet_formula

Details = tuple[tuple[str, str], ...]  # terms and their values
Tag = tuple[str, str | int]  # "dataset", "method" or "dim", and a name, label or number


class Entry(NamedTuple):
    text: str
    mark: str = ""  # + or -
    bold: bool = False
    remark: str = ""
    # Only the page uses these.
    details: Details = ()
    flags: tuple[str, ...] = ()  # what disagrees with the paper: "mark" or "value"
    tags: tuple[Tag, ...] = ()  # those of a row's first entry filter the row


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    blocks: list[list[list[Entry]]]  # rows, in groups that a rule divides
    notes: list[str]
    name: str = ""  # for its LaTeX label and its files
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)  # its values, unrounded
    key_column_count: int = 1  # the leading columns that identify a row
    column_tags: Mapping[int, Tag] = field(default_factory=dict)


def format_markdown(table: Table) -> str:
    def format_entry(entry: Entry) -> str:
        text = _escape_markdown(entry.text)
        return (f"**{text}**" if entry.bold else text) + entry.mark + _escape_markdown(entry.remark)

    rows = [[_escape_markdown(name) for name in table.header]]
    rows += [[format_entry(entry) for entry in row] for block in table.blocks for row in block]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows if row]
    notes = [f"- {_escape_markdown(note)}" for note in table.notes]
    return "\n".join([f"## {_escape_markdown(table.title)}", "", *lines, "", *notes, ""])


def format_csv(frame: pd.DataFrame) -> str:
    def escape_cells(cells: pd.Series | pd.Index) -> list[str | None]:
        column = pa.array(cells.astype("string"), pa.string(), from_pandas=True)
        return escape_spreadsheet_formula(pa.chunked_array([column])).to_pylist()

    escaped = frame.copy()
    for index, (_, cells) in enumerate(frame.items()):  # a user's table may repeat a name
        if any(isinstance(cell, str) for cell in cells.tolist()):
            escaped.isetitem(index, escape_cells(cells))
    # Twelve digits, so that rebuilding on another CPU gives the same file.
    return escaped.to_csv(
        header=escape_cells(frame.columns), index=False, float_format="%.12g", lineterminator="\n"
    )


def _escape_markdown(text: str) -> str:
    # An underscore inside a word is plain text already, and the table is also read in a terminal.
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", text.replace("\n", " "))
