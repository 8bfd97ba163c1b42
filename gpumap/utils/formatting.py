"""Formatting of names, lists and counts in messages and formulas."""

import json
import re
from collections.abc import Sequence

_RESERVED_NAME = re.compile(r"(dim|term)\d+")


def quote_name(name: str) -> str:
    """Quote a column name, unless it is an identifier that no axis or term can have."""
    if name.isidentifier() and not _RESERVED_NAME.fullmatch(name):
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable())


def format_list(names: Sequence[str], limit: int = 20) -> str:
    """Join the first `limit` names, and count the rest."""
    suffix = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(quote_name(name[:80]) for name in names[:limit]) + suffix


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
