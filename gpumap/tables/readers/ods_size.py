"""Measuring the sheets of an .ods file, whose XML repeats rows and cells by a count."""

from typing import IO
from xml.parsers import expat

from gpumap.tables.limits import check_sheet_size


def check_sheet_sizes(stream: IO[bytes]) -> None:
    """Apply `check_sheet_size` to each sheet in the XML of `content.xml`."""
    extents: dict[str, list[int]] = {}
    extent, row_end, column_end, row_repeats = [0, 0, 0], 0, 0, 1

    # calamine too matches these names by their conventional prefixes.
    def visit_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal extent, row_end, column_end, row_repeats
        if tag in ("table:table-cell", "table:covered-table-cell"):
            column_end += (repeats := int(attributes.get("table:number-columns-repeated", 1)))
            if "office:value-type" in attributes:
                extent[:] = row_end, max(extent[1], column_end), extent[2] + repeats * row_repeats
        elif tag == "table:table-row":
            row_repeats = int(attributes.get("table:number-rows-repeated", 1))
            row_end, column_end = row_end + row_repeats, 0
        elif tag == "table:table":
            extent, row_end = extents.setdefault(attributes.get("table:name", ""), [0, 0, 0]), 0

    parser = expat.ParserCreate()
    parser.StartElementHandler = visit_element
    parser.ParseFile(stream)
    for sheet_name, (row_count, column_count, value_count) in extents.items():
        check_sheet_size(sheet_name, row_count, column_count, value_count)
