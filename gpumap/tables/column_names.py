"""Normalizing and matching column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from gpumap.utils.formatting import format_list
from gpumap.utils.sequences import find_duplicates


def get_default_name(column_index: int) -> str:
    """Return the name of the unnamed column at the 0-based `column_index`."""
    return f"column{column_index + 1}"


def normalize_names(header: Sequence[str]) -> list[str]:
    """Collapse whitespace, apply NFC, and give unnamed columns their default names.

    Raises
    ------
    ValueError
        If two normalized names are equal.
    """
    names = [
        unicodedata.normalize("NFC", " ".join(name.split())) or get_default_name(index)
        for index, name in enumerate(header)
    ]
    if duplicates := find_duplicates(names):
        raise ValueError(f"duplicate column names: {format_list(duplicates)}")
    return names


def match_columns(column_names: Sequence[str], requested_names: Sequence[str]) -> dict[str, str]:
    """Match names, ignoring case, whitespace and underscores unless that is ambiguous.

    Returns
    -------
    dict of str to str
        The element of `column_names` for each of `requested_names` that has a match.
    """
    exact_names, names_by_key = set(column_names), dict[str, list[str]]()
    for name in exact_names.difference(requested_names):
        names_by_key.setdefault(_get_match_key(name), []).append(name)
    key_counts = Counter(
        _get_match_key(name) for name in requested_names if name not in exact_names
    )
    matches = {}
    for name in requested_names:
        if name in exact_names:
            matches[name] = name
        elif len(names_by_key.get(key := _get_match_key(name), ())) == key_counts[key] == 1:
            matches[name] = names_by_key[key][0]
    return matches


def require_columns(
    column_names: Sequence[str], requested_names: Sequence[str], required_by: str
) -> list[str]:
    """Return the `match_columns` result for each distinct element of `requested_names`.

    Raises
    ------
    ValueError
        If a name has no match. The message includes `required_by`, such as "--label".
    """
    requested_names = list(dict.fromkeys(requested_names))
    matches = match_columns(column_names, requested_names)
    if missing_names := [name for name in requested_names if name not in matches]:
        raise ValueError(
            f"missing columns, needed by {required_by}: {format_list(missing_names)}; "
            f"the file has {format_list(column_names)}"
        )
    return [matches[name] for name in requested_names]


def separate_words(name: str) -> str:
    """Convert "storeId" or "Store_ID" to "store id"."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _get_match_key(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())
