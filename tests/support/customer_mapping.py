"""A piecewise-linear mapping with every kind of column, and its training rows."""

import numpy as np
import pandas as pd

from gpumap.mapping import (
    CategoricalTransform,
    Feature,
    Indicator,
    Mapping,
    NumericTransform,
    Scaling,
    Term,
)

LENGTH, INCOME, YEAR, TWO_YEAR = Feature(0), Feature(1), Feature(2), Feature(5)
CONTRACTS = ("Monthly", "Two year", "One year")
SCALING = Scaling(
    minimum=(32.1, 0.0, 2007.0, np.nan, 0.0),
    maximum=(59.6, 9000.0, 2019.0, np.nan, 1.0),
    transforms=(
        NumericTransform(32.1, 59.6 - 32.1),
        NumericTransform(0.0, float(np.log(9001)), True, upper_limit=1e5, replacement=100.0),
        NumericTransform(2007.0, 12.0),
        CategoricalTransform(CONTRACTS),
        None,
    ),
    indicators=(Indicator(3, 1),),
)
_TESTS = (
    ("sub", LENGTH, 0.46),
    ("sub", 0.5, TWO_YEAR),
    ("sub", "add", LENGTH, "mul", 0.71, YEAR, 1.1),
    ("sub", INCOME, 0.52),
)
_LEAVES = (
    (("add", "mul", 1.3, LENGTH, -20.0), ("add", "mul", 0.9, INCOME, 0.4)),
    (("add", "mul", -2.1, "sub", LENGTH, YEAR, 0.3), ("add", "mul", 1.7, INCOME, 20.0)),
    (("add", "mul", 1.1, YEAR, 20.0), ("sub", "mul", 2.2, LENGTH, 20.0)),
    (("add", "mul", 0.8, INCOME, 20.0), ("add", "mul", 1.2, LENGTH, 0.7)),
    (("add", "mul", 0.6, LENGTH, 20.0), ("add", "mul", 1.4, TWO_YEAR, 20.0)),
)
MAPPING = Mapping(
    axes=tuple(
        (
            *("if_negative", Term(0), "if_negative", Term(1), *a, *b),
            *("if_negative", Term(2), *c, "if_negative", Term(3), *d, *e),
        )
        for a, b, c, d, e in zip(*_LEAVES, strict=True)
    ),
    terms=_TESTS,
    scaling=SCALING,
    column_names=("length", "income ($)", "year", "contract", "unused"),
    medians=(44.0, 100.0, 2012.0, np.nan, np.nan),
)


def generate_customers(row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    columns = (
        rng.uniform(32.1, 59.6, row_count).round(1),
        np.expm1(rng.uniform(0, 9.1, row_count)).round(),
        rng.integers(2007, 2020, row_count),
        rng.choice(CONTRACTS, row_count),
        rng.random(row_count).round(3),
    )
    return pd.DataFrame(dict(zip(MAPPING.column_names, columns, strict=True)))
