"""`Mapping`: one formula per axis, with the scaling of the features that they read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gpumap.mapping import columns, deap_trees, inputs, json_format, text
from gpumap.mapping.active_nodes import count_active_nodes
from gpumap.mapping.evaluation import Evaluator
from gpumap.mapping.explanations.contributions import (
    Contributions,
    average_contributions,
    compute_contributions,
)
from gpumap.mapping.explanations.graph import FormulaGraph
from gpumap.mapping.exports import dot, python, sql, symbolic, typeset
from gpumap.mapping.formula import (
    Formula,
    Imputation,
    find_features,
    find_primitives,
    renumber_features,
)
from gpumap.mapping.scaling import Scaling, mask_values
from gpumap.mapping.transforms import UNSEEN_CODE, CategoricalTransform, NumericTransform
from gpumap.mapping.validation import check_mapping
from gpumap.utils.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd

    from gpumap.mapping.explanations.row import RowExplanation


@dataclass(frozen=True, repr=False, eq=False)
class Mapping:
    """A function from raw rows to coordinates, with one formula per axis.

    A mapping is immutable. Get one from a fitted estimator's `mapping_` or from `gpumap.load`.
    `print(mapping)` shows the formulas.

    Parameters
    ----------
    axes : tuple of Formula
        One formula per axis, each a tuple of tokens in prefix order.
    scaling : Scaling
        The transforms from raw columns to the features that the formulas read.
    column_names : tuple of str, default=None
        The names of the training columns; None after a fit on an array.
    terms : tuple of Formula, default=()
        Shared subformulas. An axis may use any term, and a term may use earlier terms.
    medians : tuple of float, default=None
        For each column, the value that replaces a missing one unless `imputations` has a formula;
        NaN for a column that is categorical or not read. If None, a row with a missing number gets
        NaN coordinates. A missing category is always imputed.
    imputations : tuple of Imputation, default=()
        Formulas for missing values and outliers. Their inputs count among `features_used`.
    input_steps : tuple of str, default=()
        The pipeline steps that preceded the estimator. The mapping takes their output.
    """

    axes: tuple[Formula, ...]
    scaling: Scaling
    column_names: tuple[str, ...] | None = None
    terms: tuple[Formula, ...] = ()
    medians: tuple[float, ...] | None = None
    imputations: tuple[Imputation, ...] = ()
    input_steps: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_mapping(self)
        if self.medians is not None:
            medians = mask_values(self.medians, self.scaling.numeric_indices)
            object.__setattr__(self, "medians", medians)

    @property
    def n_features(self) -> int:
        """The number of training columns."""
        return len(self.scaling.minimum)

    @property
    def n_nodes(self) -> int:
        """The number of operators, features and constants.

        A term counts once, plus one for each use.
        """
        return sum(map(len, (*self.terms, *self.axes)))

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the training columns: `column_names`, or else `x0`, `x1`, ..."""
        if self.column_names is None:
            return tuple(f"x{index}" for index in range(self.n_features))
        return self.column_names

    @property
    def axis_names(self) -> list[str]:
        """The names of the axes: `dim1`, `dim2`, ..."""
        return [f"dim{number}" for number in range(1, len(self.axes) + 1)]

    @cached_property
    def used_feature_indices(self) -> list[int]:
        """The sorted indices of each `Feature` in the axes, terms and imputations."""
        imputations = (each.formula for each in self.imputations)
        return find_features((*self.terms, *self.axes, *imputations))

    @cached_property
    def used_indices(self) -> list[int]:
        """The sorted indices of the columns that the formulas read."""
        return sorted(set(map(self.scaling.get_column, self.used_feature_indices)))

    @property
    def categorical_columns(self) -> list[str]:
        """The names in `features_used` of the columns that are read as text."""
        return [
            self.feature_names[index]
            for index in self.used_indices
            if isinstance(self.scaling.transforms[index], CategoricalTransform)
        ]

    @property
    def features_used(self) -> list[str]:
        """The names of the columns that the formulas read, in training order."""
        return [self.feature_names[index] for index in self.used_indices]

    def uses_operator(self, operator: str) -> bool:
        """Return whether any formula contains an operator.

        Parameters
        ----------
        operator : str
            The operator's name as saved, such as `"div"`.

        Returns
        -------
        bool
            True if an axis or a term contains it.
        """
        return any(operator in formula for formula in (*self.terms, *self.axes))

    def transform(self, X: Any) -> np.ndarray:
        """Compute the coordinates of raw, unscaled rows.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            A data frame is matched by column name and needs only `features_used`. An array needs
            all the training columns, in order.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            The coordinates, in float64. Each row's result is independent of the other rows. They
            are NaN for a row with an infinite value, or a missing number if `medians` is None.

        Raises
        ------
        ValueError
            If a used column is absent, or a numeric one has text. Also if the mapping has
            `input_steps` and most of at least 10 rows are outside the training range.

        Warns
        -----
        UserWarning
            If the mapping has `input_steps`; see `assume_preprocessed`.
        """
        return self._evaluator.compute_coordinates(inputs.read_used_columns(self, X))

    def compute_features(self, X: Any) -> np.ndarray:
        """Compute the values that the formulas read, after scaling and imputation.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows, as for `transform`.

        Returns
        -------
        ndarray of shape (n_rows, n_used_features)
            One column for each of `used_feature_indices`. A row is NaN if it has no coordinates.
        """
        return self._evaluator.compute_features(inputs.read_used_columns(self, X))

    def count_active_nodes(self, X: Any) -> np.ndarray:
        """Count the nodes that each row evaluates.

        They are counted as in `n_nodes`, but an `if` contributes only its condition and the branch
        that the row takes, and a term only if the row reaches one of its uses.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, AnnData} of shape (n_rows, n_features)
            Raw rows, as for `transform`.

        Returns
        -------
        ndarray of shape (n_rows,)
            Integers up to `n_nodes`; 0 for a row without coordinates because of its values.
        """
        features = self.compute_features(X)
        new_indices = {old: new for new, old in enumerate(self.used_feature_indices)}
        axes, terms = (renumber_features(each, new_indices) for each in (self.axes, self.terms))
        return count_active_nodes(axes, terms, features) * ~np.isnan(features).any(axis=1)

    def count_unseen_categories(self, X: Any) -> dict[str, int]:
        """Count the cells with a category that the training rows did not have.

        Every indicator of its column is 0 for such a cell.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            Raw rows, as for `transform`.

        Returns
        -------
        dict of str to int
            The count for each of `categorical_columns` that has such cells.
        """
        names = self.categorical_columns
        codes = inputs.read_columns(self, X, [self.feature_names.index(name) for name in names])
        counts = (columns.convert_to_dense(codes) == UNSEEN_CODE).sum(axis=0).tolist()
        return {name: count for name, count in zip(names, counts, strict=True) if count}

    def find_out_of_range_rows(self, X: Any) -> np.ndarray:
        """Find the rows with a used numeric value outside its training range.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows, as for `transform`.

        Returns
        -------
        ndarray of shape (n_rows,)
            A boolean mask. The training range excludes outliers, so their rows are included.
        """
        return inputs.find_out_of_range_rows(self, inputs.read_columns(self, X, self.used_indices))

    def drop_imputation(self) -> "Mapping":
        """Return a mapping that gives NaN coordinates to a row with a missing number.

        Returns
        -------
        Mapping
            A copy whose `medians` is None. It still imputes outliers and missing categories.
        """
        imputations = tuple(
            each
            for each in self.imputations
            if not isinstance(transform := self.scaling.transforms[each.column], NumericTransform)
            or transform.has_limits
        )
        return replace(self, medians=None, imputations=imputations).drop_unread_columns()

    def drop_unread_columns(self) -> "Mapping":
        """Return a mapping that holds only the names and order of its unread columns.

        Returns
        -------
        Mapping
            An equal mapping. Estimators, `save` and `pickle` apply this by themselves.
        """
        features = self.used_feature_indices
        indicators = [index for index in features if index >= self.n_features]
        new_indices = {index: index for index in features}
        new_indices |= {old: new for new, old in enumerate(indicators, start=self.n_features)}
        return replace(
            self,
            axes=renumber_features(self.axes, new_indices),
            terms=renumber_features(self.terms, new_indices),
            scaling=self.scaling.drop_other_features(features),
            imputations=tuple(
                Imputation(each.column, *renumber_features([each.formula], new_indices))
                for each in self.imputations
            ),
        )

    def assume_preprocessed(self) -> "Mapping":
        """Declare that the rows to be transformed are the output of `input_steps`.

        Returns
        -------
        Mapping
            A copy without `input_steps`, which transforms and exports without a check.
        """
        return replace(self, input_steps=()) if self.input_steps else self

    def importances(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Compute the permutation importance of each column.

        It is the mean distance that a row moves when the feature's value is taken from another row,
        over 4,096 fixed random pairs of rows. The values are normalized to sum to 1 over the
        features, and are all 0 if no row moves. A single row has no other to take values from, so
        the distances are the sizes of its contributions (see `compute_contributions`).

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows, as for `transform`.

        Returns
        -------
        feature_importances : ndarray of shape (n_features,)
            From the Euclidean distance over all axes.
        axis_importances : ndarray of shape (n_components, n_features)
            From the distance along each axis.
        """
        displacements = np.zeros((1 + len(self.axes), self.n_features))
        values = inputs.read_used_columns(self, X)
        if values.shape[0] > 1:
            displacements[:, self.used_indices] = self._evaluator.compute_displacements(values)
        else:
            shifts = np.abs(average_contributions(self._graph, values, "X")[0])
            displacements[:, self.used_indices] = np.vstack([np.hypot.reduce(shifts), shifts])
        totals = displacements.sum(axis=1, keepdims=True)
        fractions = displacements / np.where(totals > 0, totals, 1)
        return fractions[0], fractions[1:]

    def compute_contributions(self, X: Any) -> Contributions:
        """Split each coordinate into one contribution per column, and an intercept.

        Contributions are measured from a reference row: each column's training median (the middle
        of its range if `medians` is None) or most frequent category.

        - A linear term contributes its weight times the row's difference from the reference.
        - The reference value of `if(test, a, b)` is the mean of those of `a` and `b`. A row gets
          the contributions of its own branch, and the jump from that mean to the branch's reference
          value goes to the columns of the test. They share it in proportion to how far each moves
          the test toward the row's side, or equally if none does.
        - Any other operator splits its change among its inputs by their Shapley values, and each
          input passes its part to its columns in proportion to their contributions to that input.

        An imputed value contributes to its own column. A row's result is independent of the others.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows, as for `transform`.

        Returns
        -------
        Contributions
            `intercepts + values.sum(axis=2)` equals `transform(X)` up to rounding. Both are NaN for
            a row without finite coordinates.
        """
        return compute_contributions(self._graph, inputs.read_used_columns(self, X))

    def explain_row(self, row: Any) -> "RowExplanation":
        """Explain one row: its conditions, its contributions, and the nearest other region.

        A region is a set of rows with the same outcome in every `if` that they reach. The size of a
        change is the fraction of the column's training range that it covers, after log1p where that
        applies; another category counts as 1. Changes stay within the training range.

        Parameters
        ----------
        row : pandas.Series, dict, array-like of shape (n_features,) or table of one row
            Raw values, matched as in `transform`.

        Returns
        -------
        RowExplanation
            It prints as text, and as HTML in a notebook.

        Raises
        ------
        ValueError
            If `row` is several rows, or has no coordinates.
        """
        from gpumap.mapping.explanations.row import convert_to_table, explain_row

        return explain_row(self._graph, inputs.read_used_columns(self, convert_to_table(row)))

    def find_islands(self, X: Any) -> np.ndarray:
        """Find the groups of rows that a visible gap separates on the map.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows, as for `transform`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The island of each row, from 0 by decreasing size, or -1 for a row outside every island.
        """
        from gpumap.mapping.explanations.islands import find_islands

        return find_islands(self.transform(X))

    def explain_groups(self, X: Any, groups: Any = None) -> "pd.DataFrame":
        """Describe each group of rows by a short rule on the original columns.

        A rule joins up to four conditions with `and`, each on one of the training columns in X,
        and is selected for its F1 on X.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows, as for `transform`.
        groups : array-like of shape (n_rows,) or str, default=None
            A label for each row, a boolean mask that selects one group, or the name of a column of
            X with labels, which no rule then uses. A row with a missing label is in no group. The
            default is the islands of `find_islands`.

        Returns
        -------
        pandas.DataFrame
            One row per group: `group`, `row_count`, `rule`, the `precision` and `recall` of
            `X.query(rule)`, and a `note`, which is empty, "no short rule fits" or "all rows".
        """
        from gpumap.mapping.explanations.groups import explain_groups, read_groups

        if groups is None:
            codes = self.find_islands(X)
            labels = list(range(codes.max(initial=-1) + 1))
        else:
            codes, labels = read_groups(X, groups, inputs.read_columns(self, X, []).shape[0])
        return explain_groups(self, X, codes, labels, groups if isinstance(groups, str) else None)

    def compare_groups(self, X: Any, first: Any, second: Any = None) -> "pd.DataFrame":
        """Find the columns that move two groups of rows apart on the map.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows, as for `transform`.
        first : array-like of shape (n_rows,)
            A boolean mask.
        second : array-like of shape (n_rows,), default=None
            A boolean mask. The default is the rows outside `first`.

        Returns
        -------
        pandas.DataFrame
            One row per contributing `feature`, by decreasing `share`. `dim1`, `dim2`, ... are its
            mean contribution in `first` minus that in `second`, and sum to the vector between the
            groups' centroids. `share` is its fraction of that vector, and sums to 1. `first` and
            `second` are its median or most frequent category in each group.
        """
        from gpumap.mapping.explanations.groups import compare_groups, read_selection

        values = inputs.read_used_columns(self, X)
        first_rows = read_selection(X, first, row_count := values.shape[0], "first")
        if second is None:
            second_rows = np.delete(np.arange(row_count), first_rows)
        else:
            second_rows = read_selection(X, second, row_count, "second")
        return compare_groups(self._graph, values[first_rows], values[second_rows])

    def _check_exportable(self) -> None:
        if primitives := find_primitives((*self.terms, *self.axes)):
            raise ValueError(
                f"Python, SQL and SymPy exports cannot express the user's primitives {primitives}; "
                "use save() and gpumap.load(path, primitives=[...]), or only built-in primitives"
            )
        if self.input_steps:
            requirement = inputs.format_input_requirement(self)
            raise ValueError(f"{requirement} (gpumap export --preprocessed)")

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self)

    @cached_property
    def _graph(self) -> FormulaGraph:
        return FormulaGraph(self)

    def _get_state(self) -> tuple[Any, ...]:
        mapping = self.drop_unread_columns()
        return tuple(getattr(mapping, field.name) for field in fields(mapping))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and self._get_state() == other._get_state()

    def __hash__(self) -> int:
        return hash(self._get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        # Omits the cached evaluator, whose layout is not a stable format.
        return Mapping, self._get_state()

    def __repr__(self) -> str:
        return text.format_mapping(self)

    def _repr_html_(self) -> str:
        return typeset.export_mathml(self)

    def _repr_latex_(self) -> str:
        return typeset.export_latex(self)

    def to_python(self) -> str:
        """Export the mapping as a Python module that needs only NumPy.

        Returns
        -------
        str
            Source code that defines `transform(table)`.
        """
        self._check_exportable()
        return python.export_python(self)

    def to_sql(
        self, table: str = "data", keep: Sequence[str] = (), dialect: str | None = None
    ) -> str:
        """Export the mapping as a SQL query.

        Parameters
        ----------
        table : str, default="data"
            The table to read. Dots separate the parts of a qualified name.
        keep : sequence of str, default=()
            Passthrough columns, selected after the axes.
        dialect : str, default=None
            The name of a sqlglot dialect, such as `"postgres"` or `"bigquery"`. The default output
            runs on SQLite and DuckDB.

        Returns
        -------
        str
            One `WITH ... SELECT` statement.

        Raises
        ------
        ValueError
            If the name of a used column differs from another only in case, or `dialect` is unknown.
        """
        self._check_exportable()
        return sql.export_sql(self, table, [keep] if isinstance(keep, str) else keep, dialect)

    def to_latex(self) -> str:
        """Export the formulas as LaTeX.

        Returns
        -------
        str
            An amsmath `align*` block that allows page breaks.
        """
        return f"{{\\allowdisplaybreaks\n{typeset.export_latex(self)}}}\n"

    def to_dot(self) -> str:
        """Export the expression trees for Graphviz.

        Returns
        -------
        str
            DOT source with one tree per axis and per term.
        """
        return dot.export_dot(self)

    def to_sympy(self) -> list[Any]:
        """Export the formulas as SymPy expressions.

        Returns
        -------
        list of sympy.Expr
            One expression per axis, in `Symbol(name)` for each raw feature.
        """
        self._check_exportable()
        return symbolic.export_sympy(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the mapping as versioned JSON, which `gpumap.load` reads.

        Parameters
        ----------
        path : str or path-like
            The file to create or to replace atomically.
        """
        write_atomically(path, json_format.serialize_mapping(self))

    def primitive_set(self) -> Any:
        """Build the DEAP primitive set that compiles the trees of `to_deap`.

        Returns
        -------
        deap.gp.PrimitiveSet
            It has the default operators and those of this mapping. Its arguments are the columns of
            `scaling.apply(X)`.
        """
        return deap_trees.build_primitive_set(self.scaling.n_outputs, (*self.terms, *self.axes))

    def to_deap(self) -> list[Any]:
        """Convert the formulas to DEAP trees.

        Returns
        -------
        list of deap.gp.PrimitiveTree
            One tree per axis, with terms inlined.
        """
        return deap_trees.convert_to_trees(self.axes, self.terms, self.primitive_set())

    @classmethod
    def from_deap(
        cls, trees: Sequence[Any], scaling: Scaling, column_names: Sequence[str] | None = None
    ) -> "Mapping":
        """Build a mapping from DEAP trees.

        Parameters
        ----------
        trees : sequence of deap.gp.PrimitiveTree
            One tree per axis, over the operators of `primitive_set`.
        scaling : Scaling
            The scaling of the trees' arguments.
        column_names : sequence of str, default=None
            The names of the training columns.

        Returns
        -------
        Mapping
            A mapping without terms or imputation.
        """
        names = None if column_names is None else tuple(column_names)
        return cls(tuple(map(deap_trees.convert_from_tree, trees)), scaling, names)
