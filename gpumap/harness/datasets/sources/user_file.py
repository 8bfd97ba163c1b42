"""A user's table as a data set, read as `gpumap fit` reads it."""

import re
import sys
from pathlib import Path

import pandas as pd

from gpumap.harness.config.models.dataset import DatasetConfig
from gpumap.harness.errors import HarnessError
from gpumap.tables.labeled import read_labeled_table
from gpumap.tables.source import Source
from gpumap.utils.formatting import format_list

# The readers' messages name command-line options, which are YAML keys here.
_OPTION_PATTERN = re.compile(r"(?<= )--(sep|encoding|sheet|decimal|header|ignore)\b")


def read_table(path: Path, config: DatasetConfig) -> pd.DataFrame:
    """Return the numeric features, then the label."""
    try:
        source = Source(
            path, config.sep, config.encoding, config.sheet, config.decimal, config.header
        )
        table, reasons = read_labeled_table(source, config.label_column, config.ignore)
    except ValueError as error:
        raise HarnessError(_OPTION_PATTERN.sub(r"`\1`", str(error))) from None
    excluded = "".join(f"; not {format_list([name])} ({why})" for name, why in reasons.items())
    print(f"{config.name}: features {format_list(list(table)[:-1])}{excluded}", file=sys.stderr)
    return table
