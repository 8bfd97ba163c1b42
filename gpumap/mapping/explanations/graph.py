"""A mapping's formulas as a graph whose edges are linear forms, which explanations traverse."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpumap.mapping.evaluation import BATCH_SIZE, Evaluator
from gpumap.mapping.formula import renumber_features
from gpumap.mapping.linear_forms import LinearForm, combine_forms
from gpumap.mapping.nodes import CONSTANT, FEATURE, build_node_graph, decode_operator
from gpumap.mapping.program import Program, pack_columns
from gpumap.mapping.tile_functions import ARITY_MASK, CODE, INPUTS
from gpumap.mapping.view import MappingView


class Operation(NamedTuple):
    """A non-linear operator, and the indices of its input nodes."""

    name: str
    inputs: list[int]


class Combination(NamedTuple):
    """A linear function of features and of the nodes that are operations."""

    features: np.ndarray
    feature_weights: np.ndarray
    operation_weights: dict[int, float]
    constant: float


class FormulaGraph:
    """The axes, the operations and their inputs, by node index. Inputs precede their users.

    A feature index is a position in the mapping's `used_feature_indices`, and a column index is a
    position in its `used_indices`.
    """

    def __init__(self, mapping: MappingView) -> None:
        self.mapping, self.evaluator = mapping, Evaluator(mapping)
        features = mapping.used_feature_indices
        positions = {feature: position for position, feature in enumerate(features)}
        columns = [mapping.scaling.get_column(feature) for feature in features]
        self.feature_columns = np.searchsorted(mapping.used_indices, columns).astype(np.intp)
        self.nodes, roots = build_node_graph(
            renumber_features(mapping.axes, positions), renumber_features(mapping.terms, positions)
        )
        self.axes: list[int] = roots.tolist()
        self.operations: dict[int, Operation] = {}
        forms = self._linearize_nodes()
        inputs = (node for operation in self.operations.values() for node in operation.inputs)
        self.combinations = {
            node: self._split_form(forms[node])
            for node in sorted({*self.axes, *self.operations, *inputs})
        }

    def _linearize_nodes(self) -> list[LinearForm]:
        """Return each node as a form in the indices of nodes, and fill `operations`."""
        forms: list[LinearForm] = []
        for index, node in enumerate(self.nodes.tolist()):
            form, code = None, node[CODE]
            if code == CONSTANT:
                form = LinearForm(constant=float(np.int64(node[INPUTS]).view(np.float64)))
            elif code != FEATURE:
                name, inputs = decode_operator(code), node[INPUTS : INPUTS + (code & ARITY_MASK)]
                if (form := combine_forms(name, [forms[each] for each in inputs])) is None:
                    self.operations[index] = Operation(name, inputs)
            forms.append(form or LinearForm({index: 1.0}))
        return forms

    def _split_form(self, form: LinearForm) -> Combination:
        features = [node for node in form.weights if node not in self.operations]
        return Combination(
            self.nodes[features, INPUTS],
            np.array([form.weights[node] for node in features]),
            {node: weight for node, weight in form.weights.items() if node in self.operations},
            form.constant,
        )

    @cached_property
    def columns_by_node(self) -> dict[int, np.ndarray]:
        """The sorted indices of the columns on which each node depends."""
        columns: dict[int, np.ndarray] = {}
        for node, combination in self.combinations.items():
            operation = self.operations.get(node)
            inputs = operation.inputs if operation else combination.operation_weights
            own_columns = self.feature_columns[combination.features]
            columns[node] = np.unique(np.concatenate([own_columns, *map(columns.get, inputs)]))
        return columns

    def iter_features(self, values: Any) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the rows and the features of each batch of `values`, from `read_columns`."""
        for start in range(0, values.shape[0], BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            yield rows, self.evaluator.compute_features(values[rows])

    def evaluate_nodes(self, features: np.ndarray) -> dict[int, np.ndarray]:
        """Return the values of each node, with the same rounding as `transform`."""
        return dict(zip(self.combinations, self._program(features), strict=True))

    def compile_nodes(self, nodes: list[int]) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from features to the values (len(nodes), n_rows) of `nodes`."""
        program = Program(self.nodes, np.array(nodes, np.int64))
        return lambda features: program(pack_columns(features))[:, : len(features)]

    @cached_property
    def _program(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.compile_nodes(list(self.combinations))
