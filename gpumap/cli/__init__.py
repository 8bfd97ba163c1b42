"""The command line: one module for each command. Slow imports are deferred, for a fast --help."""

import argparse
import gc
import io
import sys
import warnings
from collections.abc import Sequence

from gpumap.cli import data, explain, export, fit, merge, report, run, sweep, transform, verify
from gpumap.harness.errors import HarnessError
from gpumap.utils.escaping import replace_control_characters


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else list(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # the terminal may not encode a column's name
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv[:1] in (["report"], ["sweep"], ["merge"]):
        # At the default threshold, collections over thousands of records take 10% of the time.
        gc.set_threshold(100_000)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"gpumap: {text}", file=sys.stderr)
            if argv[:1] == ["run"]:  # Hydra parses its own flags
                run.run_command(argv[1:])
            else:
                arguments = _parse_arguments(argv)
                arguments.command(arguments)
    except HarnessError as error:
        sys.exit(f"gpumap: {error}")
    except (ValueError, OSError) as error:
        sys.exit(f"gpumap: {replace_control_characters(str(error))}")
    except KeyboardInterrupt:
        advice = "; the same command resumes" * (argv[:1] in (["run"], ["sweep"]))
        print(f"gpumap: interrupted{advice}", file=sys.stderr)
        sys.exit(130)


def _parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _create_parser()
    arguments, rest = parser.parse_known_args(argv)
    if rest and "overrides" in arguments and not any(each.startswith("-") for each in rest):
        arguments.overrides = [*arguments.overrides, *rest]  # argparse stops at a flag among them
        return arguments
    return parser.parse_args(argv)


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpumap", description="Readable embeddings: one formula per axis."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (fit, transform, explain, export, run, sweep, report, merge, verify, data):
        module.add_command(subparsers)
    return parser
