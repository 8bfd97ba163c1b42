"""`gpumap report`."""

import argparse
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gpumap.cli.study_options import add_config_directory_option, list_trusted_targets


def add_command(subparsers: Any) -> None:
    parser = subparsers.add_parser("report", help="write a store's tables, figures and page")
    parser.add_argument("directory", type=Path, help="a store, such as runs/table3")
    add_config_directory_option(parser)
    parser.set_defaults(command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    print_report(arguments.directory, list_trusted_targets(arguments.config_dir))


def print_report(
    directory: Path, trusted_targets: Collection[str], show_trial: bool = False
) -> None:
    from gpumap.harness.storage.store import Store
    from gpumap.reporting.report import write_report

    print(write_report(Store(directory), show_trial, trusted_targets))
    print(f"The tables, runs.csv and report.html are in {directory}", file=sys.stderr)
