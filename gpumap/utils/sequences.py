"""Operations on sequences."""

from collections import Counter
from collections.abc import Sequence


def find_duplicates(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
