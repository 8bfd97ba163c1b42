"""The `gpumap explain` command."""

import argparse
from pathlib import Path

from gpumap.cli.table_options import add_table_options, build_source


def add_command(subparsers: argparse._SubParsersAction) -> None:
    """Register the command and its options."""
    parser = subparsers.add_parser(
        "explain",
        help="explain a table's groups, or one row, in its own units",
        description="Without --row or --by, describe each island of the map by a short rule.",
    )
    parser.add_argument("mapping", type=Path, help="a mapping.json")
    parser.add_argument("file", type=Path, help="a table with the columns that the formulas use")
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "--row",
        type=int,
        metavar="N",
        help="explain the row with this number in a spreadsheet: below a header, the first is 2",
    )
    subject.add_argument("--by", metavar="COLUMN", help="describe the groups in this column")
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write JSON to this file")
    add_table_options(parser)
    parser.set_defaults(command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    """Print the explanation that `arguments` select."""
    from gpumap.analysis.explaining import explain_file

    explain_file(
        arguments.mapping,
        build_source(arguments),
        row_number=arguments.row,
        group_column=arguments.by,
        prints_json=arguments.json,
        output_path=arguments.out,
        overwrite=arguments.overwrite,
    )
