import numpy as np
import pytest

from gpumap import GPUMAP
from gpumap.mapping import Mapping, Scaling
from gpumap.mapping.formula import Feature, Term
from gpumap.mapping.operators import OPERATORS

A, B = Feature(0), Feature(1)
SCALING = Scaling((0.0, 0.0), (1.0, 1.0))


def test_only_the_taken_branch_and_its_terms_count():
    terms = (("sub", A, 0.5), ("add", B, Term(0)))
    axes = (
        ("if_negative", Term(0), 1.0, "mul", 2.0, Term(1)),
        ("if_negative", Term(0), B, Term(1)),
    )
    mapping = Mapping(axes, SCALING, terms=terms)
    counts = mapping.count_active_nodes([[0.2, 0.0], [0.7, 0.0], [np.nan, 0.0]])
    assert counts.tolist() == [3 + 3 + 3, 3 + 3 + 5 + 3, 0]


@pytest.mark.parametrize("formula", [("add", A, "mul", 2.0, A), (1.5,)])
def test_every_node_counts_without_a_condition(formula):
    counts = Mapping((formula,), SCALING).count_active_nodes(np.ones((5000, 2)))
    assert counts.tolist() == [len(formula)] * 5000


def interpret_formula(tokens, row):
    """Consume one expression of `tokens`, and return its value and active node count."""
    token = next(tokens)
    if not isinstance(token, str):
        return (row[token.index] if isinstance(token, Feature) else token), 1
    operator = OPERATORS[token]
    values, counts = zip(
        *[interpret_formula(tokens, row) for _ in range(operator.arity)], strict=True
    )
    if token == "if_negative":
        counts = counts[0], counts[1 if values[0] < 0 else 2]
    return operator.function(*values), 1 + sum(counts)


def test_counts_of_the_papers_trees_match_an_interpreter(wine):
    model = GPUMAP(30, population_size=2, generations=0, init_depth=(4, 4), random_state=0)
    mapping = model.fit(wine).mapping_
    expected = [
        sum(interpret_formula(iter(axis), row)[1] for axis in mapping.axes)
        for row in model.preprocess(wine)[:30]
    ]
    assert len(set(expected)) > 1
    assert mapping.count_active_nodes(wine[:30]).tolist() == expected
