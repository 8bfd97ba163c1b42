"""The options that the harness's commands have in common."""

import argparse
from pathlib import Path


def add_config_directory_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-dir",
        type=Path,
        metavar="DIR",
        help="a directory with your studies and your method/, dataset/ and scoring/ files",
    )


def list_trusted_targets(config_directory: Path | None) -> set[str]:
    """Return the code that the user's own files name. A store alone must not choose what runs."""
    from gpumap.harness.config.registry import Registry

    return Registry(config_directory).list_targets() if config_directory else set()
