"""The text of a condition that a row met."""

from gpumap.mapping import text
from gpumap.mapping.explanations.graph import FormulaGraph
from gpumap.mapping.formula import Feature
from gpumap.mapping.nodes import SIZE, extract_formula
from gpumap.mapping.notation import define_formulas
from gpumap.mapping.original_units import Comparison, convert_test

_MAX_CONDITION_NODES = 2000


def format_condition(graph: FormulaGraph, test: int, is_low: bool) -> str:
    """Format the node `test` as a comparison that is true if its sign is that of `is_low`."""
    mapping = graph.mapping
    # With its terms inlined, a test can be exponentially long.
    if not 0 < graph.nodes[test, SIZE] <= _MAX_CONDITION_NODES:
        return f"(a formula of over {_MAX_CONDITION_NODES:,} nodes) {'<' if is_low else '>='} 0"
    formula = tuple(
        Feature(mapping.used_feature_indices[token.index]) if isinstance(token, Feature) else token
        for token in extract_formula(graph.nodes, test)
    )
    comparison = convert_test(mapping.scaling, formula) or Comparison(formula, "<", 0.0)
    condition = (comparison if is_low else comparison.negate(),)
    return define_formulas([condition], (), text.build_notation(mapping))[-1][1].text
