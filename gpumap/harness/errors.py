"""The error that the command line prints without a traceback."""

from collections.abc import Iterable


class HarnessError(Exception):
    """An error that the user can correct; the message names the cause."""


def check_choice(description: str, value: object, choices: Iterable[str]) -> None:
    """Raise a `HarnessError` that lists `choices`, unless `value` is one of them."""
    if value not in (names := sorted(choices)):
        raise HarnessError(f"unknown {description} {value!r}; choose from {', '.join(names)}")
