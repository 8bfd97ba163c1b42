"""The text that `gpumap fit` prints about its mapping."""

import re
from typing import Any

import numpy as np

from gpumap.analysis.training_data import TrainingData
from gpumap.mapping import Mapping
from gpumap.utils.formatting import format_count, format_list, quote_name

_MAX_LISTED_OUTLIERS, _MAX_LISTED_IMPORTANCES = 10, 8
# Longer formulas would scroll the groups out of the terminal.
_MAX_FORMULA_LINES, _MAX_EXCERPT_LINES = 100, 30
_TERM_NAME = re.compile(r"\bterm\d+\b")


def format_formulas(mapping: Mapping) -> str:
    """Return the formulas or, if they are long, the start of the first axis with its terms."""
    text = str(mapping)
    if (line_count := text.count("\n") + 1) <= _MAX_FORMULA_LINES:
        return text
    definitions = {each.partition(" ")[0]: each.split("\n") for each in re.split(r"\n(?! )", text)}
    axis_lines, excerpt = definitions[mapping.axis_names[0]], []
    for count in range(1, len(axis_lines) + 1):
        names = set(_TERM_NAME.findall("\n".join(axis_lines[:count])))
        lines = [line for name in definitions if name in names for line in definitions[name]]
        if len(lines) + count > _MAX_EXCERPT_LINES:
            break
        excerpt = lines + axis_lines[:count]
    excerpt = excerpt or axis_lines[:_MAX_EXCERPT_LINES]
    omitted_count = line_count - len(excerpt)
    return "\n".join([*excerpt, f"... and {omitted_count:,} more lines, which report.html has."])


def format_importances(importances: np.ndarray, feature_names: list[str]) -> str:
    """List the features with the largest importances."""
    ranking = ", ".join(
        f"{format_list([feature_names[index]])} {importances[index]:.0%}"
        for index in np.argsort(-importances, kind="stable")[:_MAX_LISTED_IMPORTANCES]
        if importances[index]
    )
    return f"Most important: {ranking or 'none'}."


def format_outliers(outliers: Any, training: TrainingData) -> str:
    """List the cells of `find_outliers` by the file's row numbers."""
    row_numbers = training.passthrough.row_numbers[training.row_mask]
    cells = [
        f"row {row_numbers[row]}, column {quote_name(column)}: {value:.12g}"
        for row, column, value in outliers.head(_MAX_LISTED_OUTLIERS).itertuples(index=False)
    ]
    return (
        f"{format_count(len(outliers), 'cell')} far outside the rest of the column, replaced by an "
        f"estimate: {'; '.join(cells)}{'; ...' * (len(outliers) > len(cells))}."
    )
