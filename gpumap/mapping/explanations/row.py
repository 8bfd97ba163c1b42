"""The explanation of one row, and its text and HTML."""

import html
import math
import re
from collections.abc import Mapping as AbstractMapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpumap.mapping import columns, text
from gpumap.mapping.explanations.conditions import format_condition
from gpumap.mapping.explanations.contributions import compute_contributions
from gpumap.mapping.explanations.graph import FormulaGraph
from gpumap.mapping.explanations.regions import ExitSearch, find_outcomes, read_effective_values
from gpumap.mapping.transforms import CategoricalTransform
from gpumap.mapping.wrapping import LINE_WIDTH, wrap_formula
from gpumap.utils.formatting import format_count, quote_name

_MAX_LISTED_CONTRIBUTIONS, _MAX_LISTED_VALUES, _MAX_LISTED_CONDITIONS = 8, 24, 20


class MetCondition(NamedTuple):
    """A condition that a row met.

    Attributes
    ----------
    text : str
        The condition, in the notation of `print(mapping)`.
    values : dict
        The row's value, after imputation, in each column that the condition reads.
    """

    text: str
    values: dict[str, Any]


class Change(NamedTuple):
    """A change in one column that moves a row to another region.

    Attributes
    ----------
    column : str
        The column's name.
    old_value : float or str
        The row's value, after imputation.
    new_value : float or str
        A short value just past the boundary, or a category.
    boundary : float or None
        The value at which the region changes; None for a category.
    coordinates : ndarray of shape (n_components,)
        The row's coordinates with `new_value`.
    """

    column: str
    old_value: Any
    new_value: Any
    boundary: float | None
    coordinates: np.ndarray


@dataclass(frozen=True, repr=False, eq=False)
class RowExplanation:
    """Why one row lies where it does. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    coordinates : ndarray of shape (n_components,)
        The row's position.
    conditions : list of MetCondition
        The tests that the row reached, outermost first, each stated so that it is true.
    contributions : pandas.DataFrame
        The `feature`, its `value` and its contribution to `dim1`, `dim2`, ..., largest first.
    intercepts : ndarray of shape (n_components,)
        The coordinates minus the sum of the contributions.
    change : Change or None
        The smallest change in one column that moves the row to another region, if there is one.
    imputed_columns : list of str
        The columns in which the row has a missing value or an outlier.
    """

    coordinates: np.ndarray
    conditions: list[MetCondition]
    contributions: pd.DataFrame
    intercepts: np.ndarray
    change: Change | None
    imputed_columns: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Convert the explanation to values that JSON can hold.

        Returns
        -------
        dict
            The attributes, by name.
        """
        change = self.change
        return {
            "coordinates": self.coordinates.tolist(),
            "conditions": [condition._asdict() for condition in self.conditions],
            "contributions": self.contributions.to_dict("records"),
            "intercepts": self.intercepts.tolist(),
            "change": change and change._asdict() | {"coordinates": change.coordinates.tolist()},
            "imputed_columns": self.imputed_columns,
        }

    def __repr__(self) -> str:
        lines = [self._format_position(), "", self._format_conditions_title()]
        for condition in self.conditions[:_MAX_LISTED_CONDITIONS]:
            lines.append(f"  {wrap_formula(condition.text, 2)}")
            lines += _wrap_cells(self._format_values(condition), "      with ")
        rows = self._build_contribution_rows()
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        lines += ["", "Largest contributions:"]
        for name, *cells in rows:
            lines.append("  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
        if self.conditions:
            lines += ["", self._format_change()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        items = "".join(
            f"<li><code>{html.escape(each.text)}</code> "
            f"with {html.escape(', '.join(self._format_values(each)))}</li>"
            for each in self.conditions[:_MAX_LISTED_CONDITIONS]
        )
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
            for index, cells in enumerate(self._build_contribution_rows())
            for tag in ["td" if index else "th"]
        )
        change = f"<p>{html.escape(self._format_change())}</p>" * bool(self.conditions)
        return (
            f'<div class="mathjax_ignore tex2jax_ignore"><p>{self._format_position()}</p>'
            f"<p>{self._format_conditions_title()}</p><ul>{items}</ul>"
            f"<p>Largest contributions:</p><table>{rows}</table>{change}</div>"
        )

    def _format_position(self) -> str:
        return f"Position: {_format_point(self.coordinates)}"

    def _format_conditions_title(self) -> str:
        if len(self.conditions) > _MAX_LISTED_CONDITIONS:
            return f"The first {_MAX_LISTED_CONDITIONS} of {len(self.conditions):,} conditions met:"
        if any(re.search(r"""[\w"]'""", condition.text) for condition in self.conditions):
            return "Conditions met (a prime marks a scaled column, as in the printed formulas):"
        return "Conditions met:" if self.conditions else "The formulas have no conditions."

    def _format_cell(self, name: str, value: Any) -> str:
        if name in self.imputed_columns:
            shown = value if isinstance(value, str) else float(f"{value:.4g}")
            return f"{text.format_value(shown)} (imputed)"
        if value is None:
            return "an unseen category"
        if isinstance(value, float) and value % 1:
            # A float32 has spurious digits as a float64, and so has a result of arithmetic.
            is_single = float(np.float32(value)) == value
            value = float(str(np.float32(value)) if is_single else f"{value:.15g}")
        return text.format_value(value)

    def _format_values(self, condition: MetCondition) -> list[str]:
        cells = [
            f"{quote_name(k)} = {self._format_cell(k, v)}" for k, v in condition.values.items()
        ]
        hidden_count = len(cells) - _MAX_LISTED_VALUES
        return cells[:_MAX_LISTED_VALUES] + [f"and {hidden_count:,} more"] * (hidden_count > 0)

    def _build_contribution_rows(self) -> list[list[str]]:
        table, count = self.contributions, _MAX_LISTED_CONTRIBUTIONS
        shifts = table.iloc[:, 2:].to_numpy(float)
        rows = [
            (quote_name(name), self._format_cell(name, value), shift)
            for name, value, shift in zip(
                table["feature"], table["value"], shifts[:count], strict=False
            )
        ]
        if len(table) > count:
            rows.append(
                (format_count(len(table) - count, "other column"), "", shifts[count:].sum(0))
            )
        rows.append(("(intercept)", "", self.intercepts))
        largest = max(np.abs(shifts).max(initial=0), 1e-9) if len(table) else 1
        decimals = max(0, 2 - math.floor(math.log10(largest)))
        return [
            ["column", "value", *table.columns[2:]],
            *(
                [name, value, *(f"{x:+z.{decimals}f}" for x in shift)]
                for name, value, shift in rows
            ),
        ]

    def _format_change(self) -> str:
        if (change := self.change) is None:
            return "No change in one column, within its training range, leads to another region."
        old_value = self._format_cell(change.column, change.old_value)
        return (
            f"Smallest change to another region: {quote_name(change.column)} from {old_value} to "
            f"{text.format_value(change.new_value)}.\n"
            f"It moves the row to {_format_point(change.coordinates)}."
        )


def _format_point(point: np.ndarray) -> str:
    return ", ".join(f"dim{number} = {value:.4g}" for number, value in enumerate(point, start=1))


def _wrap_cells(cells: list[str], prefix: str) -> list[str]:
    """Join `cells` with commas, and break lines only between them."""
    lines = [prefix + cells[0]]
    for cell in cells[1:]:
        if len(lines[-1]) + len(cell) + 2 < LINE_WIDTH:
            lines[-1] += f", {cell}"
        else:
            lines[-1:] = f"{lines[-1]},", " " * len(prefix) + cell
    return lines


def convert_to_table(row: Any) -> Any:
    """Convert a Series, a dict or a 1-dimensional array-like to a table of one row."""
    if isinstance(row, pd.Series | AbstractMapping):
        return pd.DataFrame([[value for _, value in row.items()]], columns=list(row.keys()))
    if columns.is_frame(row) or columns.is_anndata(row):
        return row
    row = row if columns.is_sparse(row) else columns.convert_to_array(row)
    return row.reshape(1, -1) if row.ndim == 1 else row


def explain_row(graph: FormulaGraph, values: Any) -> RowExplanation:
    """Explain the single row of `values`, from `read_columns`."""
    if values.shape[0] != 1:
        raise ValueError(f"row must be 1 row, got {values.shape[0]:,}; see compute_contributions")
    mapping, row = graph.mapping, columns.convert_to_dense(values)[0]
    names, coordinates = mapping.features_used, graph.evaluator.compute_coordinates(values)[0]
    if not np.isfinite(coordinates).all():
        is_required = ~np.isin(names, mapping.categorical_columns) & (mapping.medians is None)
        is_invalid = np.isinf(row) | (np.isnan(row) & is_required)
        cause = (
            f"{quote_name(names[is_invalid.argmax()])} is missing or infinite"
            if is_invalid.any()
            else "a value overflows"
        )
        raise ValueError(f"the row has no coordinates, because {cause}")
    effective_values, is_imputed = read_effective_values(graph, row)
    cells = [_decode_value(graph, *each) for each in enumerate(effective_values)]
    outcomes = find_outcomes(graph, row)
    conditions = [
        MetCondition(
            format_condition(graph, test, is_low),
            {names[column]: cells[column] for column in graph.columns_by_node[test]},
        )
        for test, is_low in outcomes.items()
    ]
    change = None
    if outcomes and (found := ExitSearch(graph, row, outcomes).find_smallest_exit()):
        changed_row = np.where(np.arange(len(row)) == found.column, found.value, row)
        change = Change(
            names[found.column],
            cells[found.column],
            _decode_value(graph, found.column, found.value),
            None if math.isnan(found.boundary) else found.boundary,
            graph.evaluator.compute_coordinates(changed_row[None])[0],
        )
    contributions = compute_contributions(graph, values)
    shifts = contributions.values[0][:, mapping.used_indices]
    table = pd.DataFrame(shifts.T, columns=mapping.axis_names)
    table.insert(0, "feature", names)
    table.insert(1, "value", pd.Series(cells, dtype=object))
    sizes = np.hypot.reduce(shifts, initial=0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return RowExplanation(
        coordinates,
        list({condition.text: condition for condition in conditions}.values()),
        table.iloc[order].reset_index(drop=True),
        contributions.intercepts[0],
        change,
        [names[column] for column in np.flatnonzero(is_imputed)],
    )


def _decode_value(graph: FormulaGraph, column: int, value: float) -> float | str | None:
    """Return a number, the category with the code `value`, or None for an unseen category."""
    if isinstance(transform := graph.evaluator.scaling.transforms[column], CategoricalTransform):
        return (
            transform.categories[int(value)] if value in range(len(transform.categories)) else None
        )
    return float(value)
