"""`gpumap data`: filling and listing the cache of data sets. Slow imports are in the handlers."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gpumap.cli.study_options import add_config_directory_option
from gpumap.harness.errors import HarnessError
from gpumap.utils.escaping import replace_control_characters

if TYPE_CHECKING:
    from gpumap.harness.config.models.dataset import DatasetConfig

_AVAILABLE_STATES = ("local", "cached")


def add_command(subparsers: Any) -> None:
    parser = subparsers.add_parser("data", help="download or list the data sets of studies")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for name, handler, nargs, summary in (
        ("fetch", _fetch_datasets, "+", "download and check data sets, for work offline"),
        ("list", _list_datasets, "*", "show each data set's source and state, with no network"),
    ):
        action = actions.add_parser(name, help=summary, description=summary)
        action.add_argument(
            "names",
            nargs=nargs,
            default=[],
            metavar="STUDY_OR_DATASET",
            help="such as table3 or mnist; or your own study's FILE.yaml",
        )
        add_config_directory_option(action)
        action.set_defaults(command=handler)


def _fetch_datasets(arguments: argparse.Namespace) -> None:
    from gpumap.harness.config.study import select_datasets

    configs = select_datasets(arguments.names, arguments.config_dir)
    from gpumap.harness.config.paths import get_cache_directory
    from gpumap.harness.datasets.loading import load_datasets

    for data in load_datasets(configs, suggest_override=False):
        if data.description.differs:
            print(f"This copy of {data.identity.name} is not the reference one.")
    if uncached := _print_states(configs):
        raise HarnessError(
            f"cannot write {', '.join(uncached)} to {get_cache_directory('data')}; "
            "set GPUMAP_CACHE to a writable directory"
        )


def _list_datasets(arguments: argparse.Namespace) -> None:
    from gpumap.harness.config.study import select_datasets

    _print_states(select_datasets(arguments.names, arguments.config_dir))


def _print_states(configs: Sequence["DatasetConfig"]) -> list[str]:
    """Prints each set's first source that is available offline; returns the sets without one."""
    from gpumap.harness.config.paths import get_cache_directory
    from gpumap.harness.datasets.sources.resolution import list_sources

    rows, unavailable = [("DATA SET", "STATE", "SOURCE")], []
    for config in configs:
        options = [
            (each.get_state(), f"{each.name} ({each.location})") for each in list_sources(config)
        ] or [("missing", "none")]
        available = [option for option in options if option[0] in _AVAILABLE_STATES]
        rows.append((config.name, *(available or options)[0]))
        if not available:
            unavailable.append(config.name)
    width = max(len(row[0]) for row in rows)
    for name, state, source in rows:
        print(replace_control_characters(f"{name:<{width}}  {state:<10}  {source}"))
    print(f"Cache: {get_cache_directory('data')}")
    return unavailable
