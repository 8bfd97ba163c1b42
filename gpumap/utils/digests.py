"""Short, stable hashes."""

import hashlib
import json
from typing import Any


def compute_digest(value: Any) -> str:
    """Hash JSON values and NumPy arrays to 16 hexadecimal digits, ignoring the order of keys."""
    text = json.dumps(value, sort_keys=True, default=_describe_array)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _describe_array(array: Any) -> list[Any]:
    return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
