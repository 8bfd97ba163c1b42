"""Time gpumap's paper methods against their baselines."""

import argparse
import os

from gpumap.harness.execution.worker import SINGLE_THREAD_VARIABLES

# One core, for the baselines too. The libraries read these on import.
os.environ.update(SINGLE_THREAD_VARIABLES)

from benchmarks import fits, kernels, scale
from benchmarks.common import describe_setup

SECTIONS = {
    "fits": fits.report_fits,
    "evaluation": kernels.report_evaluation,
    "related": kernels.report_related,
    "trees": kernels.report_trees,
    "cpus": kernels.report_cpus,
    "threads": scale.report_threads,
    "memory": scale.report_memory,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default all")
    parser.add_argument("--length", type=float, default=1, help="multiplies every fit's length")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}")
    print(describe_setup())
    for name in arguments.sections or SECTIONS:
        print(f"\n## {name}\n", flush=True)
        SECTIONS[name](arguments.length)
