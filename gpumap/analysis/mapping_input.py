"""Reading a file's columns as a saved mapping expects them."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gpumap.mapping import Mapping
from gpumap.tables.arrow_types import cast_to_text
from gpumap.tables.number_syntax import MISSING_MARKERS, has_number
from gpumap.tables.source import Source


def adapt_source(source: Source, mapping: Mapping) -> Source:
    """Return `source` with the read options that follow from `mapping`."""
    # A numeric header, such as years, cannot be detected from a few rows.
    if source.header is None and has_number(mapping.feature_names):
        source = replace(source, header=True)
    return replace(source, matrix_columns=mapping.features_used)


def parse_categories(cells: pa.ChunkedArray, categories: Sequence[str]) -> pa.ChunkedArray:
    """Return trimmed text. A marker such as "NA" is null unless it is one of `categories`."""
    text = pc.utf8_trim_whitespace(cast_to_text(cells))
    return pc.if_else(pc.is_in(text, pa.array(MISSING_MARKERS.difference(categories))), None, text)
