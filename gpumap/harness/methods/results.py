"""The numbers that a fitted estimator reports in addition to its embedding."""

import math
import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import gpumap.mapping
from gpumap.harness.config.fields import RESERVED_COLUMNS


def collect_results(estimator: Any) -> dict[str, float]:
    """Read `mapping_`, `cost_` and the dictionary `results_`. Non-finite values are omitted."""
    results: dict[str, Any] = {}
    if isinstance(mapping := getattr(estimator, "mapping_", None), gpumap.mapping.Mapping):
        results |= {"nodes": mapping.n_nodes, "features_used": len(mapping.features_used)}
    if isinstance(cost := getattr(estimator, "cost_", None), Real):
        results["cost"] = float(cost)
    if isinstance(reported := getattr(estimator, "results_", None), Mapping):
        results |= reported
    for name, value in results.items():
        if not (isinstance(name, str) and re.fullmatch(r"\w+", name)) or name in RESERVED_COLUMNS:
            raise ValueError(
                "a key of results_ must be a name of letters, digits and _ other than "
                f"{', '.join(RESERVED_COLUMNS)}; got {name!r}"
            )
        if not isinstance(value, Real):
            raise ValueError(f"results_[{name!r}] must be a number, got {type(value).__name__}")
    return {
        name: int(value) if isinstance(value, Integral) else float(value)
        for name, value in results.items()
        if math.isfinite(value)
    }
