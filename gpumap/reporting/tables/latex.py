"""A table as LaTeX floats that need no package and fit the page of a plain `article`.

Widths are estimated here, from those of Computer Modern. A table that is too wide gets its
remarks on lines of their own, then a smaller font, and then several groups of columns.
"""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from gpumap.reporting.tables.markup import Entry, Table
from gpumap.utils.escaping import escape_latex

# In points. The text of a 10-point `article` is 345 by 550; a `table*` in two columns is wider.
_PAGE_WIDTH, _PAGE_HEIGHT, _LINE_HEIGHT, _CAPTION_HEIGHT = 345, 530, 10, 45
_MAX_COLUMN_WIDTH, _MIN_COLUMN_GAP, _DEFAULT_COLUMN_GAP = 130, 4, 12
_EM_BY_FONT_SIZE = {8: 8.5, 7: 8.0}  # small sizes have wider letters
_MAX_PENDING_FLOAT_COUNT = 12  # LaTeX fails once it holds 52 unplaced floats
_BOLD_FACTOR = 1.16
# Upper bounds, in em; any other character counts as 1.03.
_CHARACTERS_BY_WIDTH = {
    0.28: ".,:;il'!",
    0.39: " -()[]Ifjrst_",
    0.5: "0123456789/*acegoz",
    0.56: "JSbdhknpquvxy†",
    0.69: "EFLPZ",
    0.79: "ABCDGHKNOQRTUVXYw+=±<>",
    0.92: "Mm",
}
_WIDTHS = {character: width for width, text in _CHARACTERS_BY_WIDTH.items() for character in text}
_MAX_WORD_LENGTH = 16  # a longer one may be broken, so that it fits the widest column

_Row = list[Entry]


@dataclass(frozen=True)
class _Layout:
    header: _Row
    rows: list[list[_Row]]  # each row's lines: one, or two if its remarks are below it
    font_size: int

    def measure_columns(self) -> list[float]:
        lines = [self.header, *(line for row in self.rows for line in row)]
        return [
            min(_MAX_COLUMN_WIDTH, max(map(self.measure_entry, column)))
            for column in zip(*lines, strict=True)
        ]

    def measure_entry(self, entry: Entry) -> float:
        width = _measure_text(entry.text) * (_BOLD_FACTOR if entry.bold else 1)
        width += _measure_text("+" * len(entry.mark) + entry.remark)
        return width * _EM_BY_FONT_SIZE[self.font_size]

    def measure_height(self, lines: Sequence[_Row]) -> float:
        widths = (max(map(self.measure_entry, line)) for line in lines)
        return sum(_count_lines(width, _MAX_COLUMN_WIDTH) for width in widths) * _LINE_HEIGHT

    def format_line(self, line: _Row) -> str:
        cells = []
        for entry in line:
            wraps = self.measure_entry(entry) > _MAX_COLUMN_WIDTH
            text = _escape_text(entry.text, wraps)
            text = rf"\textbf{{{text}}}" if entry.bold else text
            text += (f"${entry.mark}$" if entry.mark else "") + _escape_text(entry.remark, wraps)
            box = rf"\parbox[t]{{{_MAX_COLUMN_WIDTH}pt}}{{\raggedright {text}\strut}}"
            cells.append(box if wraps else text)
        # The \\ of the line before would take a leading * as its own.
        return re.sub(r"^ *\*", "{*}", " & ".join(cells)) + r" \\"


def format_latex(table: Table, study_name: str) -> str:
    """Format one float, labeled tab:STUDY-TABLE, and more if the table is taller than a page."""
    layout = _choose_layout(table)
    notes = [_escape_text(note, True) for note in table.notes]
    note_width = _measure_text(" ".join(table.notes)) * _EM_BY_FONT_SIZE[8]
    note_height = _count_lines(note_width, _PAGE_WIDTH) * _LINE_HEIGHT
    capacity = max(_PAGE_HEIGHT - _CAPTION_HEIGHT - note_height, _PAGE_HEIGHT / 4)
    floats: list[list[str]] = [[]]
    used_height = 0.0
    for lines, height in _iter_tabulars(table, layout, capacity):
        if floats[-1] and used_height + height > capacity:
            floats.append([])
            used_height = 0
        floats[-1] += lines
        used_height += height
    floats[-1] += [r"\raggedright", *notes, r"\par"]
    caption = _escape_text(table.title, True)
    label = re.sub(r"[^A-Za-z0-9_.-]", "-", f"{study_name}-{table.name}")
    output = []
    for index, body in enumerate(floats):
        heading = rf"\caption{{{caption}}}\label{{tab:{label}}}"
        if index:
            heading = rf"\addtocounter{{table}}{{-1}}\caption[]{{{caption} (continued)}}"
        font = rf"\fontsize{{{layout.font_size}}}{{{_LINE_HEIGHT}}}\selectfont"
        output += [r"\begin{table*}[tp]", r"\sloppy", heading, rf"\smallskip\centering{font}"]
        output += [*body, r"\end{table*}"]
        output += [r"\clearpage"] * ((index + 1) % _MAX_PENDING_FLOAT_COUNT == 0)
    return "\n".join([*output, ""])


def _choose_layout(table: Table) -> _Layout:
    """Return the first layout that fits, or else that of the fewest groups of columns."""
    header = list(map(Entry, table.header))
    rows = [row for block in table.blocks for row in block]
    arrangements = [[row] for row in rows], list(map(_stack_remarks, rows))
    layouts = [_Layout(header, lines, size) for size, lines in product((8, 7), arrangements)]
    return min(layouts, key=lambda each: len(_group_columns(each.measure_columns(), table)))


def _stack_remarks(row: _Row) -> list[_Row]:
    remarks = [Entry(entry.remark.strip()) for entry in row]
    values = [entry._replace(remark="") for entry in row]
    return [values, remarks] if any(entry.text for entry in remarks) else [row]


def _group_columns(widths: Sequence[float], table: Table) -> list[list[int]]:
    """Divide the columns into groups that fit, each of which repeats the key columns."""
    keys = list(range(min(table.key_column_count, len(widths))))
    while (
        _sum_widths(widths, keys, _MIN_COLUMN_GAP)
        + _MIN_COLUMN_GAP
        + max(widths[len(keys) :], default=0)
        > _PAGE_WIDTH
    ):
        keys.pop()
    groups = [list(keys)]
    for index in range(len(keys), len(widths)):
        if _sum_widths(widths, [*groups[-1], index], _MIN_COLUMN_GAP) > _PAGE_WIDTH:
            groups.append(list(keys))
        groups[-1].append(index)
    return groups


def _iter_tabulars(
    table: Table, layout: _Layout, capacity: float
) -> Iterator[tuple[list[str], float]]:
    """Yield the lines and height of each tabular; none is taller than `capacity`."""
    if not layout.rows:
        return
    widths = layout.measure_columns()
    ends_block = [row is block[-1] for block in table.blocks for row in block]
    for columns in _group_columns(widths, table):
        header = [layout.header[index] for index in columns]
        begin, end = rf"\begin{{tabular}}{{@{{}}{'l' * len(columns)}@{{}}}}", r"\end{tabular}"
        if _sum_widths(widths, columns, _DEFAULT_COLUMN_GAP) > _PAGE_WIDTH:
            specification = rf"@{{\extracolsep{{\fill}}}}{'l' * len(columns)}"
            begin = rf"{{\tabcolsep=0pt\begin{{tabular*}}{{\linewidth}}{{{specification}}}"
            end = r"\end{tabular*}}"
        opening = [begin, r"\hline", layout.format_line(header), r"\hline"]
        closing = [end + r"\par\medskip"]
        body: list[str] = []
        height = opening_height = layout.measure_height([header]) + _LINE_HEIGHT
        for row, is_last in zip(layout.rows, ends_block, strict=True):
            lines = [[line[index] for index in columns] for line in row]
            row_height = layout.measure_height(lines) + 0.4 * is_last
            if body and height + row_height > capacity:
                yield [*opening, *body, *closing], height
                body, height = [], opening_height
            body += [*map(layout.format_line, lines), *[r"\hline"] * is_last]
            height += row_height
        yield [*opening, *body, *closing], height


def _sum_widths(widths: Sequence[float], columns: Sequence[int], gap: float) -> float:
    return sum(widths[index] for index in columns) + gap * (len(columns) - 1)


def _measure_text(text: str) -> float:
    return sum(_WIDTHS.get(character, 1.03) for character in text)


def _count_lines(width: float, line_width: float) -> int:
    """Ragged lines are assumed to be two thirds full."""
    return 1 if width <= line_width else math.ceil(1.5 * width / line_width)


def _escape_text(text: str, wraps: bool) -> str:
    """Escape `text`. If it `wraps`, allow breaks in its long words, preferably after _ = or ,"""
    words = []
    for word in text.split(" "):
        pieces = [word]
        if wraps and len(word) > _MAX_WORD_LENGTH:
            parts = re.findall(r"[^_=,]*[_=,]?", word)
            pieces = [each for part in parts for each in textwrap.wrap(part, _MAX_WORD_LENGTH - 4)]
        words.append(r"\allowbreak{}".join(map(escape_latex, pieces)))
    return " ".join(words).replace("±", r"$\pm$")
