"""`gpumap verify`."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

from gpumap.cli.study_options import add_config_directory_option
from gpumap.harness.errors import HarnessError
from gpumap.utils.escaping import replace_control_characters


def add_command(subparsers: Any) -> None:
    parser = subparsers.add_parser("verify", help="repeat a sample of a store's runs and compare")
    parser.add_argument("directory", type=Path, help="a store, such as runs/table3")
    parser.add_argument("--sample", type=int, default=6, help="the number of runs (default: 6)")
    parser.add_argument("--seed", type=int, default=0, help="selects the sample (default: 0)")
    parser.add_argument("--n-jobs", type=int, default=-1, help="workers (default: all cores)")
    add_config_directory_option(parser)
    parser.set_defaults(command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    if arguments.sample < 1:
        raise HarnessError(f"--sample must be at least 1, got {arguments.sample}")
    if arguments.n_jobs == 0 or arguments.n_jobs < -1:
        raise HarnessError(
            f"--n-jobs must be a positive integer, or -1 for all cores, got {arguments.n_jobs}"
        )
    from gpumap.harness.config.registry import Registry
    from gpumap.harness.execution.verification import verify_store
    from gpumap.harness.storage.store import Store

    store, registry = Store(arguments.directory), Registry(arguments.config_dir)
    counts = Counter[str]()
    for verdict, detail in verify_store(
        store, registry, arguments.sample, arguments.seed, arguments.n_jobs
    ):
        counts[verdict] += verdict != "skipped"
        print(f"{verdict:<10}{replace_control_characters(detail)}", flush=True)
    if counts["differs"]:
        raise HarnessError(f"{counts['differs']} of {counts.total()} repeated runs disagree")
    print(f"All {counts.total()} repeated runs agree ({counts['identical']} identical).")
