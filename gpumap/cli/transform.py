"""The `gpumap transform` command."""

import argparse
from pathlib import Path

from gpumap.cli.table_options import add_table_options, build_source


def add_command(subparsers: argparse._SubParsersAction) -> None:
    """Register the command and its options."""
    parser = subparsers.add_parser(
        "transform", help="compute the coordinates of a table's rows with a saved mapping"
    )
    parser.add_argument("mapping", type=Path, help="a mapping.json")
    parser.add_argument("file", type=Path, help="a table with the columns that the formulas use")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help=".csv, .tsv, .xlsx or .parquet"
    )
    add_table_options(parser)
    parser.set_defaults(command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    """Write the coordinates of the rows of `arguments.file` to `arguments.out`."""
    from gpumap.analysis.transforming import transform_file

    transform_file(arguments.mapping, build_source(arguments), arguments.out, arguments.overwrite)
