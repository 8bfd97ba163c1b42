"""The `gpumap fit` command."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gpumap.cli.table_options import add_table_options, build_source

# Those of objectives.reference, whose import would slow --help.
METRICS = (
    "braycurtis",
    "canberra",
    "chebyshev",
    "correlation",
    "cosine",
    "euclidean",
    "hamming",
    "manhattan",
)


def add_command(subparsers: argparse._SubParsersAction) -> None:
    """Register the command and its options."""
    parser = subparsers.add_parser("fit", help="map a table: formulas, coordinates and a report")
    parser.add_argument(
        "file", type=Path, help="delimited text, Excel, Parquet, ARFF, .npy or .h5ad"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the output directory"
    )
    parser.add_argument("--label", metavar="COLUMN", help="only colours and scores the map")
    parser.add_argument(
        "--features", metavar="COLUMNS", action="append", help="use only these, as in a,b,c"
    )
    parser.add_argument(
        "--ignore", metavar="COLUMNS", action="append", help="exclude these from the features"
    )
    parser.add_argument("--id", metavar="COLUMN", help="names the rows in the report")
    parser.add_argument(
        "--missing",
        choices=["skip", "impute", "median"],
        help="for rows with a missing number (default: skip up to a tenth, otherwise impute)",
    )
    parser.add_argument(
        "--scaling",
        choices=["auto", "minmax", "standard", "none"],
        default="auto",
        help="default auto",
    )
    parser.add_argument(
        "--metric", choices=METRICS, metavar="NAME", help="%(choices)s (default euclidean)"
    )
    parser.add_argument(
        "--n-neighbors", type=_make_integer_parser(2, 1000), metavar="N", help="default 15"
    )
    parser.add_argument(
        "--dim", type=_make_integer_parser(1, 100), metavar="N", help="axes (default 2)"
    )
    parser.add_argument(
        "--method", choices=["compact", "ucost", "nrmse"], default="compact", help="default compact"
    )
    parser.add_argument(
        "--max-nodes",
        type=_parse_max_nodes,
        metavar="N",
        help="per axis (default auto: as many as the data needs)",
    )
    parser.add_argument(
        "--max-features",
        type=_make_integer_parser(1, 1_000_000),
        metavar="N",
        help="the most columns that the formulas may read",
    )
    parser.add_argument(
        "--max-time",
        type=_parse_seconds,
        metavar="SECONDS",
        help="end the search early, with its best result so far",
    )
    parser.add_argument(
        "--embedding",
        type=Path,
        metavar="FILE",
        help="approximate these coordinates; for .h5ad also a key of obsm, such as X_umap",
    )
    parser.add_argument(
        "--seed", type=_make_integer_parser(0, 2**32 - 1), default=0, metavar="N", help="default 0"
    )
    add_table_options(parser)
    parser.set_defaults(command=run_command)


def run_command(arguments: argparse.Namespace) -> None:
    """Fit a mapping to `arguments.file`, and write the results in `arguments.out`."""
    from gpumap.analysis.fitting import fit_file
    from gpumap.analysis.options import ColumnOptions, SearchOptions

    column_options = ColumnOptions(
        label=arguments.label,
        features=arguments.features,
        ignore=arguments.ignore or (),
        missing=arguments.missing,
        identifier=arguments.id,
    )
    search_options = SearchOptions(
        method=arguments.method,
        seed=arguments.seed,
        axis_count=arguments.dim,
        max_nodes=arguments.max_nodes,
        embedding_path=arguments.embedding,
        scaling=arguments.scaling,
        metric=arguments.metric,
        neighbor_count=arguments.n_neighbors,
        max_features=arguments.max_features,
        max_time=arguments.max_time,
    )
    source = build_source(arguments)
    fit_file(source, column_options, search_options, arguments.out, arguments.overwrite)


def _parse_max_nodes(text: str) -> int | None:
    return None if text == "auto" else _make_integer_parser(5, 10_000)(text)


def _parse_seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number of seconds from 0, got {text!r}")


def _make_integer_parser(minimum: int, maximum: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        with suppress(ValueError):
            if minimum <= int(text) <= maximum:
                return int(text)
        raise argparse.ArgumentTypeError(
            f"expected an integer from {minimum} to {maximum}, got {text!r}"
        )

    return parse_integer
