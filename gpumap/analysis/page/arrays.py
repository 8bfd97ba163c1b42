"""Encoding arrays for scripts/data.js, which decodes a value as `(stored + offset) / divisor`."""

import base64
import json
from typing import Any

import numpy as np

EncodedArray = dict[str, Any]

_MAX_DECIMALS, _PROBE_SIZE = 6, 50
_MAX_FLOAT16, _MAX_FLOAT32 = 60_000, 3e38
# A range excludes the values beyond its central 96% by over twice that part's length.
_TAIL_FRACTION, _MAX_TAIL_LENGTH = 0.02, 2


def encode_array(values: np.ndarray, allow_rounding: bool = False) -> EncodedArray:
    """Encode `values` in the smallest exact type, or if `allow_rounding` in at most 4 bytes."""
    values = np.asarray(values, np.float64)
    is_finite = np.isfinite(values)
    finite_values = values[is_finite]
    if not len(finite_values):
        return _pack_array(np.full(len(values), 255), "u1")
    if (divisor := _find_divisor(finite_values)) is not None:
        integers = np.round(finite_values * divisor)
        for type_name, missing_code in (("u1", 2**8 - 1), ("u2", 2**16 - 1), ("u4", 2**32 - 1)):
            if np.ptp(integers) < missing_code:
                codes = np.full(len(values), missing_code)
                codes[is_finite] = integers - integers.min()
                return _pack_array(codes, type_name, integers.min(), divisor)
    values, magnitudes = np.where(is_finite, values, np.nan), np.abs(finite_values)
    if magnitudes.max() < _MAX_FLOAT32 and (finite_values.astype("f4") == finite_values).all():
        return _pack_array(values, "f4")
    if not allow_rounding or not 1 / _MAX_FLOAT32 < magnitudes.max() < _MAX_FLOAT32:
        return _pack_array(values, "f8")
    # Without an offset, float32 would lose the differences between values such as timestamps.
    offset = finite_values.min() if magnitudes.min() > 100 * np.ptp(finite_values) else 0.0
    return _pack_array(values - offset, "f4", offset)


def encode_float16(values: np.ndarray) -> EncodedArray:
    """Encode `values` with 3 significant digits."""
    values = np.where(np.isfinite(values), values, np.nan)
    divisor = _MAX_FLOAT16 / max(np.fmax.reduce(np.abs(values), initial=0), 1e-300)
    return _pack_array(values * divisor, "f2", divisor=divisor)


def encode_embedding(embedding: np.ndarray, allow_rounding: bool = True) -> list[EncodedArray]:
    """Encode each axis with its `range` and `extent`. A single axis is followed by a jitter."""
    axes = [(axis, allow_rounding) for axis in embedding.T]
    if len(axes) == 1:
        axes.append((_compute_jitter(embedding[:, 0]), True))
    return [
        encode_array(axis, is_rounded)
        | {"range": compute_range(axis), "extent": compute_range(axis, tail_fraction=0)}
        for axis, is_rounded in axes
    ]


def compute_range(values: np.ndarray, tail_fraction: float = _TAIL_FRACTION) -> list[float]:
    """Return the minimum and maximum of the finite `values`, without distant outliers."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return [0.0, 0.0]
    tail_count = int(tail_fraction * len(ordered))
    low, high = float(ordered[tail_count]), float(ordered[-1 - tail_count])
    margin = _MAX_TAIL_LENGTH * (high - low) or np.inf
    return ordered[(ordered >= low - margin) & (ordered <= high + margin)][[0, -1]].tolist()


def measure_size(value: Any) -> int:
    """Return the number of bytes that `value` takes in the page."""
    return len(serialize_data(value).encode())


def serialize_data(value: Any) -> str:
    """Return JSON for a script element, which no text in `value` can close."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")


def _find_divisor(values: np.ndarray) -> int | None:
    """Return the lowest power of ten by which integers can be divided to give `values`."""
    if np.abs(values).max() > 2**53 / 10**_MAX_DECIMALS:
        return None
    for divisor in (10**decimals for decimals in range(_MAX_DECIMALS + 1)):
        parts = (values[:_PROBE_SIZE], values)
        if all((np.round(part * divisor) / divisor == part).all() for part in parts):
            return divisor
    return None


def _compute_jitter(values: np.ndarray) -> np.ndarray:
    """Return heights from -1 to 1 whose spread is proportional to the density, as in a violin."""
    low, high = compute_range(values)
    counts, edges = np.histogram(values[np.isfinite(values)], 80, (low, high))
    density = np.convolve(counts, [1, 2, 3, 2, 1], "same")
    widths = np.interp(values, (edges[1:] + edges[:-1]) / 2, density / max(density.max(), 1))
    # Multiples of the golden ratio are evenly spread modulo 1.
    positions = np.argsort(np.argsort(values, kind="stable")) * 0.618034 % 1
    return (np.maximum(widths, 0.05) * (2 * positions - 1)).round(4)


def _pack_array(
    stored: np.ndarray, type_name: str, offset: float = 0.0, divisor: float = 1.0
) -> EncodedArray:
    content = base64.b64encode(stored.astype(f"<{type_name}").tobytes()).decode()
    return {"type": type_name, "offset": float(offset), "divisor": divisor, "base64": content}
