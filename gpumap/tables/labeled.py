"""Reading a labeled table into a data frame, with the rules of `gpumap fit`."""

from collections.abc import Sequence

import pandas as pd

from gpumap.tables.column_names import require_columns
from gpumap.tables.labels import parse_labels
from gpumap.tables.reading import open_table
from gpumap.tables.roles import Role, exclude_earlier_results, select_features
from gpumap.tables.source import Source
from gpumap.tables.summary_rows import check_no_summary_rows
from gpumap.tables.typed_columns import ColumnParser


def read_labeled_table(
    source: Source, label: str, ignore: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, Role]]:
    """Read the features and the label of a table file.

    Parameters
    ----------
    source : Source
        The path and the read options.
    label : str
        The name of the label column.
    ignore : sequence of str
        The names of the columns to exclude.

    Returns
    -------
    frame : DataFrame of shape (n_rows, n_features + 1)
        The features, then the label.
    passthrough_roles : dict of str to Role
        The role of each other column that is not in `ignore`.
    """
    with open_table(source) as table:
        batch, column_names = table.read_all_rows(), table.column_names
        [label] = require_columns(column_names, [label], "`label`")
        excluded_names = {label, *require_columns(column_names, ignore, "`ignore`")}
        parser = ColumnParser(batch, table.separator, source.decimal)
        columns = (parser.parse_column(name) for name in column_names if name not in excluded_names)
        features, passthrough_roles = select_features(columns, column_names, numeric_only=True)
        check_no_summary_rows(features, batch)
        exclude_earlier_results(features, passthrough_roles)
    frame = pd.DataFrame(features, range(len(batch.row_numbers)))
    frame[label] = [cell or None for cell in parse_labels(batch.cells[label])]
    return frame, passthrough_roles
