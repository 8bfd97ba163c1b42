"""A mapping's trees, drawn without Graphviz: roots at the left, a line for each leaf."""

from dataclasses import dataclass
from itertools import count

import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from gpumap.harness.config.models.report import FigureConfig
from gpumap.harness.storage.artifacts import MAPPING_FILE
from gpumap.mapping import Feature, Mapping, Term
from gpumap.mapping.formula import Leaf, fold_formula
from gpumap.mapping.operators import list_definitions
from gpumap.mapping.primitives import get_operator
from gpumap.reporting.entries import NoDataError
from gpumap.reporting.figures.panels import wrap_text
from gpumap.reporting.figures.representatives import (
    FigureData,
    describe_fallbacks,
    select_successful_runs,
)
from gpumap.reporting.runs import ReportRuns

_MAX_NODES = 2000
_LEVEL_INCHES, _LINE_INCHES = 0.85, 0.125
_MAX_NAME_LENGTH = 24


@dataclass
class _Node:
    text: str
    color: str
    inputs: list["_Node"]


def draw_smallest_tree(
    runs: pd.DataFrame, config: FigureConfig, context: ReportRuns, artifacts: FigureData
) -> tuple[Figure, str]:
    """The smallest mapping among the figure's runs."""
    selected = select_successful_runs(runs, "nodes").sort_values(["nodes", "seed"])
    if not (found := artifacts.load_first_artifact(selected, MAPPING_FILE)):
        raise NoDataError("the store has none of its runs' mappings")
    run, mapping, _ = found
    if mapping.n_nodes > _MAX_NODES:
        raise NoDataError(f"the smallest mapping has {mapping.n_nodes:,} nodes")
    score = config.score
    summary = (
        f"{mapping.n_nodes} nodes, {len(mapping.features_used)} of {mapping.n_features} features"
    )
    if score in selected:
        summary += (
            f", {score} {selected.loc[run.Index, score]:.3f} (mean {selected[score].mean():.3f})"
        )
    name = f"{context.get_dataset_title(run.dataset)}: {context.get_method_title(run.label)}"
    caption = (
        f"The smallest mapping of {len(selected)}: {summary}. A node's inputs run from top to "
        "bottom, features are scaled to [0, 1], a / 0 is 1, and if(a, b, c) is b where a < 0, "
        "else c."
    )
    caption += "".join(f" {each}." for each in list_definitions(mapping.uses_operator))
    figure = _draw_trees(
        _build_trees(mapping), f"{name}, seed {run.seed}{found.label_suffix}\n{summary}"
    )
    return figure, caption + describe_fallbacks([found])


def _build_trees(mapping: Mapping) -> list[_Node]:
    def create_leaf(token: Leaf) -> _Node:
        if isinstance(token, Feature):
            return _Node(mapping.feature_names[token.index][:_MAX_NAME_LENGTH], "#dbeafe", [])
        if isinstance(token, Term):
            return _Node(f"term{token.index + 1}", "#fde68a", [])
        return _Node(f"{token:.3g}", "#eceff3", [])

    def create_operator(name: str, inputs: list[_Node]) -> _Node:
        return _Node(get_operator(name).symbol.replace("-", "\N{MINUS SIGN}"), "white", inputs)

    names = [f"term{index + 1}" for index in range(len(mapping.terms))] + mapping.axis_names
    formulas = zip(names, (*mapping.terms, *mapping.axes), strict=True)
    return [
        _Node(name, "#fde68a", [fold_formula(formula, create_leaf, create_operator)])
        for name, formula in formulas
    ]


def _draw_trees(roots: list[_Node], title: str) -> Figure:
    line_counter, positions = count(), []
    edges: list[list[tuple[float, float]]] = []

    def position_node(node: _Node, level: int) -> float:
        heights = [position_node(each, level + 1) for each in node.inputs]
        height = (heights[0] + heights[-1]) / 2 if heights else next(line_counter)
        branch_x = level + 0.7
        edges.extend(
            [(level, height), (branch_x, height), (branch_x, y), (level + 1, y)] for y in heights
        )
        positions.append((node, level, height))
        return height

    for root in roots:
        position_node(root, 0)
    line_count, level_count = next(line_counter), max(level for _, level, _ in positions) + 2
    width, height = max(level_count * _LEVEL_INCHES, 5), (line_count + 1) * _LINE_INCHES
    title = wrap_text(title, width)
    total_height = height + 0.6 + 0.16 * (title.count("\n") - 1)
    figure = Figure((width, total_height))
    figure.text(0.5, 1 - 0.1 / total_height, title, ha="center", va="top")
    axes = figure.add_axes((0, 0, 1, height / total_height))
    axes.set(xlim=(-0.2, level_count), ylim=(line_count, -1))
    axes.set_axis_off()
    axes.add_collection(LineCollection(edges, colors="#8a94a3", linewidths=0.6), autolim=False)
    for node, level, y in positions:
        edge = "#5b6575" if node.inputs else "none"
        box = {"boxstyle": "round,pad=0.12", "fc": node.color, "ec": edge, "lw": 0.5}
        axes.text(level, y, node.text, size=8 if node.inputs else 6.5, va="center", bbox=box)
    return figure
