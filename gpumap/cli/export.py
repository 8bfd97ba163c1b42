"""The `gpumap export` command."""

import argparse
import sys
from pathlib import Path


def add_command(subparsers: argparse._SubParsersAction) -> None:
    """Register the command and its options."""
    parser = subparsers.add_parser("export", help="print a saved mapping in another language")
    parser.add_argument("mapping", type=Path, help="a mapping.json")
    parser.add_argument("--to", choices=["python", "sql", "latex", "dot"], required=True)
    parser.add_argument("--table", default="data", help="the table that SQL reads (default data)")
    parser.add_argument(
        "--keep", metavar="COLUMNS", action="append", default=[], help="passthrough columns in SQL"
    )
    parser.add_argument(
        "--dialect",
        help="a SQL dialect, such as postgres or bigquery (default: SQL for SQLite and DuckDB)",
    )
    parser.add_argument(
        "--preprocessed",
        action="store_true",
        help="for a mapping fitted in a pipeline: the rows will be the output of its earlier steps",
    )
    parser.set_defaults(command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    """Print `arguments.mapping` in the language `arguments.to`."""
    from gpumap.mapping import load

    if arguments.dialect is not None and arguments.to != "sql":
        raise ValueError(f"--dialect requires --to sql, got --to {arguments.to}")
    mapping = load(arguments.mapping)
    if arguments.preprocessed:
        mapping = mapping.assume_preprocessed()
    passthrough_names = [name for names in arguments.keep for name in names.split(",") if name]
    export_arguments = (
        (arguments.table, passthrough_names, arguments.dialect) if arguments.to == "sql" else ()
    )
    # Source files are UTF-8, regardless of the terminal's encoding.
    sys.stdout.buffer.write(getattr(mapping, f"to_{arguments.to}")(*export_arguments).encode())
