"""A table with hostile names, handwritten mappings for it, and the page's data as Python."""

import base64
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gpumap.analysis.groups import find_map_groups
from gpumap.analysis.page.columns import read_label
from gpumap.analysis.page.rendering import render_page, sample_rows
from gpumap.analysis.report_input import FrontPoint, ReportInput
from gpumap.mapping import (
    CategoricalTransform,
    Feature,
    Indicator,
    Mapping,
    NumericTransform,
    Scaling,
    Term,
)
from gpumap.tables.table import Batch

LENGTH, MASS, SITE = "<b>length</b> & $x$", "=mass", "</script><img src=x>"
SITES = ["<!--<script>", '=1+1, "a" and b', "__proto__"]
CLASS_COUNT, UNLABELED_COUNT = 40, 7


def build_table(row_count):
    rng = np.random.default_rng(0)
    site = np.arange(row_count) % 3
    frame = pd.DataFrame(
        {
            LENGTH: (rng.uniform(30, 40, row_count) + 20 * (site == 1)).round(1),
            MASS: rng.uniform(3000, 5000, row_count),
            SITE: np.array(SITES)[site],
            "age": rng.integers(18, 80, row_count).astype(float),
        }
    )
    frame.loc[:1, "age"], frame.loc[2:4, "age"] = 9999, np.nan
    return frame


def build_mappings(frame, axis_count=2):
    """Return a linear mapping, and one with an island for each site."""
    transforms = (
        NumericTransform(30.0, 30.0),
        NumericTransform(3000.0, 2000.0),
        CategoricalTransform(tuple(SITES)),
        None,
    )
    minimum, maximum = (30.0, 3000.0, np.nan, np.nan), (60.0, 5000.0, np.nan, np.nan)
    scaling = Scaling(minimum, maximum, transforms, (Indicator(2, 2),))
    length, mass, is_last_site = Feature(0), Feature(1), Feature(4)
    jump = ("if_negative", "sub", length, 0.5, "mul", -19.36, is_last_site, 12.5)
    axes = (
        ("add", Term(0), "mul", 14.25, length),
        ("add", "mul", 4.5, mass, "mul", 0.5, Term(0)),
        ("mul", 3.0, "add", length, mass),
    )
    small = Mapping(((length,), (mass,), (length,))[:axis_count], scaling, tuple(frame))
    return small, replace(small, axes=axes[:axis_count], terms=(jump,))


def build_identifiers(row_count):
    return [f"@bird<{index}>" for index in range(row_count)]


def render_test_page(frame, axis_count=2):
    """Render the page without quality metrics, which take a UMAP fit."""
    small, mapping = build_mappings(frame, axis_count)
    labels = [f"<i>{index % CLASS_COUNT}" for index in range(len(frame) - UNLABELED_COUNT)]
    labels += [""] * UNLABELED_COUNT
    report = ReportInput(
        "<t>.csv",
        mapping,
        [FrontPoint(small.n_nodes, 2.0, small), FrontPoint(mapping.n_nodes, 1.0, mapping)],
        frame,
        mapping.transform(frame),
        Batch(pa.table({}), np.arange(len(frame))),
        ("kind", labels),
        ("id", build_identifiers(len(frame))),
        [],
    )
    indices = sample_rows(report, 0)
    label = read_label("kind", [labels[index] for index in indices])
    return render_page(report, indices, label, find_map_groups(report), None, [])


def read_page_data(html):
    return json.loads(re.search(r'<script id="data".*?>(.*?)</script>', html)[1])


def decode_array(array):
    stored = np.frombuffer(base64.b64decode(array["base64"]), f"<{array['type']}")
    values = (stored.astype(float) + array["offset"]) / array["divisor"]
    if stored.dtype.kind == "u":
        values[stored == np.iinfo(stored.dtype).max] = np.nan
    return values
