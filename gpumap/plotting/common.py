"""What the plots share: their model, their Axes, and users' text."""

from typing import Any

from matplotlib.axes import Axes

from gpumap.mapping import Mapping
from gpumap.utils.escaping import replace_control_characters

_MAX_LABEL_LENGTH = 40


def get_mapping(model: Any) -> Mapping:
    """Return the mapping of a fitted estimator, or `model` if it is a mapping."""
    if isinstance(model, Mapping):
        return model
    if not isinstance(mapping := getattr(model, "mapping_", None), Mapping):
        raise ValueError(f"model must be a fitted estimator or a Mapping, got {model!r:.80}")
    return mapping


def create_axes(height: float = 4.8) -> Axes:
    from matplotlib import pyplot  # it selects a backend, which a caller's own Axes does not need

    ax = pyplot.subplots(figsize=(7, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def format_label(value: Any) -> str:
    """Shorten a user's text, and keep Matplotlib from reading it as mathematics."""
    text = replace_control_characters(str(value))
    if len(text) > _MAX_LABEL_LENGTH:
        text = f"{text[: _MAX_LABEL_LENGTH - 1]}…"
    return text.replace("$", r"\$")
