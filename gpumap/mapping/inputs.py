"""Reading the columns that a mapping uses from a user's table."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpumap.mapping import columns
from gpumap.mapping.evaluation import BATCH_SIZE
from gpumap.mapping.view import MappingView

# Fewer rows outside the training range can be a legitimate extrapolation.
_MIN_ROWS_FOR_RANGE_CHECK = 10


def read_columns(mapping: MappingView, X: Any, indices: Sequence[int]) -> Any:
    """Return the numbers and category codes of the training columns `indices`."""
    transforms = mapping.scaling.transforms
    return columns.read_columns(X, mapping.column_names, indices, mapping.feature_names, transforms)


def read_used_columns(mapping: MappingView, X: Any) -> Any:
    """Read the used columns. Values alone cannot prove that `input_steps` were applied."""
    values = read_columns(mapping, X, mapping.used_indices)
    if mapping.input_steps:
        is_outside = find_out_of_range_rows(mapping, values)
        if len(is_outside) >= _MIN_ROWS_FOR_RANGE_CHECK and is_outside.mean() > 0.5:
            raise ValueError(
                f"{is_outside.sum():,} of {len(is_outside):,} rows are outside the training "
                f"range; {format_input_requirement(mapping)}"
            )
        warnings.warn(format_input_requirement(mapping), stacklevel=3)
    return values


def format_input_requirement(mapping: MappingView) -> str:
    """Return the message for a mapping that has `input_steps`."""
    return (
        f"this mapping was fitted in a pipeline, and takes the output of "
        f"{', '.join(mapping.input_steps)}, not raw rows. Use the whole pipeline, or apply those "
        "steps and use mapping.assume_preprocessed()"
    )


def find_out_of_range_rows(mapping: MappingView, values: Any) -> np.ndarray:
    """Return the mask of the rows of the used columns `values` outside the training range."""
    scaling = mapping.scaling.select_features(mapping.used_feature_indices)
    minimum, maximum = np.array(scaling.minimum), np.array(scaling.maximum)
    is_outside = np.empty(values.shape[0], bool)
    for start in range(0, len(is_outside), BATCH_SIZE):
        batch = columns.convert_to_dense(values[start : start + BATCH_SIZE])
        is_outside[start : start + BATCH_SIZE] = ((batch < minimum) | (batch > maximum)).any(1)
    return is_outside
