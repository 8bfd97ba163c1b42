from functools import cache

from hypothesis import strategies as st

from gpumap.mapping import Feature, Mapping, Scaling, Term
from gpumap.mapping.operators import OPERATORS

N_FEATURES = 4
UNIT_SCALING = Scaling((0.0,) * N_FEATURES, (1.0,) * N_FEATURES)


@cache  # building a recursive strategy is far slower than drawing from it
def generate_formulas(n_terms=0):
    references = [*map(Feature, range(N_FEATURES)), *map(Term, range(n_terms))]
    leaves = st.sampled_from([*references, 0.0]) | st.floats(-2, 2, allow_subnormal=False)

    def generate_operations(inputs):
        return st.one_of(
            st.tuples(*[inputs] * operator.arity).map(lambda parts, n=name: sum(parts, (n,)))
            for name, operator in OPERATORS.items()
        )

    return st.recursive(leaves.map(lambda leaf: (leaf,)), generate_operations, max_leaves=25)


@st.composite
def generate_mappings(draw, scaling=UNIT_SCALING, names=None):
    terms = tuple(draw(generate_formulas(index)) for index in range(draw(st.integers(0, 2))))
    axes = draw(st.lists(generate_formulas(len(terms)), min_size=1, max_size=3))
    return Mapping(tuple(axes), scaling, names, terms)
