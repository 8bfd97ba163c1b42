"""`gpumap run`."""

import os
from collections.abc import Sequence
from typing import Any


def add_command(subparsers: Any) -> None:
    subparsers.add_parser(
        "run",
        help="execute one run, as in: dataset=wine method=ucost dim=2 seed=0 (-m for several)",
    )


def run_command(argv: Sequence[str]) -> None:
    from gpumap.harness.execution.worker import SINGLE_THREAD_VARIABLES

    os.environ.update(SINGLE_THREAD_VARIABLES)
    from gpumap.cli.hydra_app import run_hydra

    run_hydra(argv)
