"""`gpumap merge`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from gpumap.cli.report import print_report
from gpumap.cli.study_options import add_config_directory_option, list_trusted_targets


def add_command(subparsers: Any) -> None:
    parser = subparsers.add_parser("merge", help="join stores, then write the report")
    parser.add_argument("directories", nargs="+", type=Path, metavar="DIR", help="the stores")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new or existing store"
    )
    add_config_directory_option(parser)
    parser.set_defaults(command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    from gpumap.harness.storage.merging import merge_stores
    from gpumap.harness.storage.store import Store
    from gpumap.utils.formatting import format_count

    targets = list_trusted_targets(arguments.config_dir)
    fit_count = merge_stores(list(map(Store, arguments.directories)), Store(arguments.out))
    print(f"{arguments.out} has {format_count(fit_count, 'run')}", file=sys.stderr)
    print_report(arguments.out, targets)
