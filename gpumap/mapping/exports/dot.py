"""A mapping's trees in Graphviz's language."""

import html

from gpumap.mapping.formula import Feature, Leaf, Term, fold_formula
from gpumap.mapping.operators import list_definitions
from gpumap.mapping.primitives import get_operator
from gpumap.mapping.text import describe_preprocessing
from gpumap.mapping.view import MappingView
from gpumap.utils.escaping import replace_control_characters


def export_dot(mapping: MappingView) -> str:
    nodes: list[str] = []
    edges: list[str] = []

    def add_node(lines: list[str], style: str, inputs: list[int]) -> int:
        label = r"\n".join(map(_escape_label, lines))
        edges.extend(f"  n{len(nodes)} -> n{child};" for child in inputs)
        nodes.append(f'  n{len(nodes)} [label="{label}", {style}];')
        return len(nodes) - 1

    def visit_leaf(token: Leaf) -> int:
        if isinstance(token, Feature):
            scaling, index = mapping.scaling, token.index
            lines = [mapping.feature_names[scaling.get_column(index)]]
            if (category := scaling.get_category(index)) is None:
                lines.append(f"{scaling.minimum[index]:.15g} to {scaling.maximum[index]:.15g}")
            else:
                lines.append(f'== "{category}"')
            return add_node(lines, 'shape=box, fillcolor="#dbeafe"', [])
        if isinstance(token, Term):
            return add_node([f"term{token.index + 1}"], 'shape=box, fillcolor="#fde68a"', [])
        return add_node([repr(float(token))], "shape=box", [])

    def visit_operator(name: str, inputs: list[int]) -> int:
        return add_node([get_operator(name).symbol], "shape=ellipse", inputs)

    names = [f"term{index + 1}" for index in range(len(mapping.terms))] + mapping.axis_names
    for name, formula in zip(names, (*mapping.terms, *mapping.axes), strict=True):
        add_node(
            [name],
            'shape=box, fillcolor="#fde68a", penwidth=2',
            [fold_formula(formula, visit_leaf, visit_operator)],
        )
    sentences = [
        *describe_preprocessing(mapping),
        "A numeric feature's box shows its training range",
        *list_definitions(mapping.uses_operator),
    ]
    if mapping.medians is not None:
        sentences.append("Missing values are imputed")
    legend = r"\n".join(_escape_label(f"{sentence}.") for sentence in sentences)
    legend += " a / 0 is 1." * mapping.uses_operator("div")
    legend += " if(a, b, c) is b where a < 0, else c." * mapping.uses_operator("if_negative")
    header = [
        "digraph mapping {",
        f'  graph [ordering=out, fontname=Helvetica, label="{legend}"];',
        "  node [fontname=Helvetica, style=filled, fillcolor=white, height=0.35, width=0.4];",
        "  edge [arrowhead=none];",
    ]
    return "\n".join([*header, *nodes, *edges, "}\n"])


def _escape_label(text: str) -> str:
    # Graphviz reads both backslash escapes and HTML entities in a label.
    return html.escape(replace_control_characters(text).replace("\\", "\\\\"))
