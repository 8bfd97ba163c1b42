"""`gpumap sweep`."""

import argparse
import sys
from typing import Any

from gpumap.cli.report import print_report
from gpumap.cli.study_options import add_config_directory_option, list_trusted_targets
from gpumap.harness.errors import HarnessError


def add_command(subparsers: Any) -> None:
    parser = subparsers.add_parser("sweep", help="execute a study's missing runs, then its report")
    parser.add_argument("study", help="such as demo, table3 or umap_report; or your own FILE.yaml")
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        metavar="KEY=VALUE",
        help="such as out=DIR n_jobs=2 'datasets=[wine]' 'dims=[1,2]' seeds=5 gp.generations=50 "
        "gp.population_size=100,1024 shard=1/4 time_limit=SECONDS "
        "dry_run=true scheduler=tcp://HOST:PORT",
    )
    add_config_directory_option(parser)
    parser.set_defaults(command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    from gpumap.harness.config.study import load_study

    # An invalid study fails before the slow imports.
    study = load_study(arguments.study, arguments.overrides, arguments.config_dir)
    from gpumap.harness.execution.estimation import format_dry_run
    from gpumap.harness.execution.sweep import run_sweep
    from gpumap.harness.storage.store import Store

    store = Store(study.output_directory)
    if study.config.dry_run:
        print(format_dry_run(study, store))
        return
    result = run_sweep(study, store)
    if result.remaining_count:
        print(
            f"Runs left for other shards: {result.remaining_count}. In a shared store, the last "
            "shard writes the report; `gpumap merge` joins separate stores.",
            file=sys.stderr,
        )
    else:
        targets = {spec["_target_"] for spec in study.config.report.list_functions()}
        targets |= list_trusted_targets(arguments.config_dir)
        print_report(store.directory, targets, show_trial=result.is_trial)
    if result.is_trial:
        print(
            "This study or its settings differ from those of the store's main table, which is "
            "kept; replace_main=true would replace it",
            file=sys.stderr,
        )
    if result.failure_count:
        raise HarnessError(f"failed runs: {result.failure_count}; the same command retries them")
