"""The large files that a fit produces in addition to its record."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpumap.harness.storage.records import Record
from gpumap.mapping import Mapping, json_format
from gpumap.mapping.loading import load_for_display
from gpumap.utils.digests import compute_digest

EMBEDDING_FILE, MAPPING_FILE = "embedding.npy", "mapping.json"
HISTORY_FILE, INVERSE_FILE = "history.csv", "inverse.npz"
ARTIFACT_FILES = (EMBEDDING_FILE, MAPPING_FILE, HISTORY_FILE, INVERSE_FILE)


def serialize_artifacts(
    estimator: Any, embedding: np.ndarray, inverse_grid: int | None
) -> dict[str, bytes]:
    """Return the content of each artifact, by file name."""
    np.save(stream := io.BytesIO(), embedding)
    files = {EMBEDDING_FILE: stream.getvalue()}
    if isinstance(getattr(estimator, "mapping_", None), Mapping):
        files[MAPPING_FILE] = json_format.serialize_mapping(estimator.mapping_)
    if hasattr(estimator, "history_"):
        files[HISTORY_FILE] = pd.DataFrame(list(estimator.history_)).to_csv(index=False).encode()
    if inverse_grid:
        files[INVERSE_FILE] = _serialize_inverse_grid(estimator, embedding, inverse_grid)
    return files


def load_artifact(path: Path, record: Record) -> Any:
    """Parse an artifact of `record`; return None if the file is absent or corrupt."""
    try:
        content = io.BytesIO(path.read_bytes())
        if path.name == EMBEDDING_FILE:
            embedding = np.load(content)
            is_valid = embedding.ndim == 2 and len(embedding) == record.data.rows
            is_valid &= record.embedding_digest in (None, compute_digest(embedding))
            return embedding if is_valid else None
        if path.name == HISTORY_FILE:
            history = pd.read_csv(content)
            return history if content.getvalue().endswith(b"\n") and len(history) else None
        if path.name == INVERSE_FILE:
            arrays = np.load(content)
            return arrays["points"], arrays["rows"]
        return load_for_display(path)
    except Exception:  # corruption can raise almost any exception type
        return None


def _serialize_inverse_grid(estimator: Any, embedding: np.ndarray, side: int) -> bytes:
    """Serialize a square grid over a 2-D embedding, top row first, and its inverse transform."""
    (left, bottom), (right, top) = embedding.min(axis=0), embedding.max(axis=0)
    x, y = np.meshgrid(np.linspace(left, right, side), np.linspace(top, bottom, side))
    points = np.column_stack([x.ravel(), y.ravel()])
    with warnings.catch_warnings(action="ignore"):  # the corners are outside the convex hull
        rows = estimator.inverse_transform(points)
    np.savez_compressed(stream := io.BytesIO(), points=points, rows=rows.astype(np.float16))
    return stream.getvalue()
