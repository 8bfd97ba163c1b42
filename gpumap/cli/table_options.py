"""The options that the commands for table files share."""

import argparse

from gpumap.tables.source import Source


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add --overwrite and the read options to `parser`."""
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that gpumap did not write"
    )
    group = parser.add_argument_group("read options (detected by default)")
    group.add_argument("--sep", help="the field separator, such as ';', tab or whitespace")
    group.add_argument("--encoding", help="needed unless Unicode or cp1252; such as cp1250")
    group.add_argument("--sheet", help="a sheet's name")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    group.add_argument("--header", choices=["yes", "no"], help="whether the first row has names")
    group.add_argument(
        "--transpose",
        action=argparse.BooleanOptionalAction,
        help="whether each row is a feature, as in genes by cells",
    )


def build_source(arguments: argparse.Namespace) -> Source:
    """Return the `Source` for `arguments.file` and the parsed read options."""
    return Source(
        path=arguments.file,
        sep=arguments.sep,
        encoding=arguments.encoding,
        sheet=arguments.sheet,
        decimal=arguments.decimal,
        header=None if arguments.header is None else arguments.header == "yes",
        transpose=arguments.transpose,
    )
