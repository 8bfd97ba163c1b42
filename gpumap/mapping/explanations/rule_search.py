"""Beam search for the conjunction of conditions on binned columns that has the highest F1."""

from typing import NamedTuple

import numpy as np

from gpumap.compiled import compile_kernel

MAX_CONDITIONS = 4
MISSING_BIN = 255
# In a categorical column, the bin of the categories that no condition may name.
OTHER_BIN = MISSING_BIN - 1
# The F1 that a condition must gain, and that a rounder threshold may lose.
F1_TOLERANCE = 2e-4
_MAX_LISTED_CATEGORIES = 4
# The weight of recall in the F-measure, for each beam and depth. A condition can only lower the
# recall, so a beam that favors it at first finds rules that a greedy one misses.
_RECALL_WEIGHTS = ((0.5, 0.5, 0.5, 0.5), (0.9, 0.8, 0.65, 0.5), (0.98, 0.95, 0.8, 0.5))
_CELLS_PER_BEAM, _COLUMNS_PER_BEAM = 10_000_000, 100


class BinCondition(NamedTuple):
    """The bins of one column that a rule accepts, as a mask of length 256."""

    column: int
    accepted: np.ndarray


class _Rule(NamedTuple):
    conditions: tuple[BinCondition, ...]
    rows: np.ndarray
    rows_hash: int
    score: float


class RuleSearch:
    """The search for one group.

    `bins` is uint8 of shape (n_columns, n_rows). A row stands for `weights` rows of the table.
    """

    def __init__(
        self, bins: np.ndarray, is_categorical: np.ndarray, weights: np.ndarray, mask: np.ndarray
    ) -> None:
        self._bins, self._is_categorical, self._weights = bins, is_categorical, weights
        self._member_weights = weights * mask
        self._member_count = float(self._member_weights.sum())
        all_rows = np.arange(len(weights), dtype=np.uint32)
        self._root = self._score_rule((), all_rows, weights.sum(), self._member_count)
        self._rules: dict[tuple[tuple[int, bytes], ...], _Rule] = {(): self._root}
        self._column_scores: dict[tuple[int, int, float], tuple[np.ndarray, np.ndarray]] = {}

    def find_rules(self) -> list[tuple[BinCondition, ...]]:
        """Return the best few rules, best first. A rule may have no condition."""
        width = int(np.clip(_CELLS_PER_BEAM // max(self._bins.size, 1), 3, 10))
        rules, columns = [self._root], self._screen_columns()
        for recall_weights in _RECALL_WEIGHTS:
            beam, visited = [self._root], []
            for recall_weight in recall_weights:
                beam = self._extend_rules(beam, columns, recall_weight, width)
                visited += beam
                if beam and self._is_perfect(beam[0]):
                    return [self._improve_rule(beam[0], columns).conditions]
            rules += [self._improve_rule(r, columns) for r in _sort_rules(visited)[: width // 2]]
        rules = _sort_rules(rules)[:3]
        if len(columns) < len(self._bins):
            rules[0] = self._improve_rule(rules[0], np.arange(len(self._bins)))
        return [rule.conditions for rule in rules]

    def _screen_columns(self) -> np.ndarray:
        """Return the indices of the columns with the best first conditions, for any beam."""
        columns = np.arange(len(self._bins))
        if len(columns) <= len(_RECALL_WEIGHTS) * _COLUMNS_PER_BEAM:
            return columns
        scores = [self._score_columns(self._root, columns, each[0])[0] for each in _RECALL_WEIGHTS]
        return np.unique(np.argsort(np.negative(scores), kind="stable")[:, :_COLUMNS_PER_BEAM])

    def _is_perfect(self, rule: _Rule) -> bool:
        return rule.score + F1_TOLERANCE * len(rule.conditions) > 1 - 1e-12

    def _build_rule(self, conditions: tuple[BinCondition, ...]) -> _Rule:
        """Return the rule, from the rows of the cached rule without its last condition."""
        key = tuple((column, accepted.tobytes()) for column, accepted in conditions)
        if key not in self._rules:
            (column, accepted), parent = conditions[-1], self._build_rule(conditions[:-1])
            rows, count, hits = _select_rows(
                self._bins[column], accepted, parent.rows, self._weights, self._member_weights
            )
            self._rules[key] = self._score_rule(conditions, rows, count, hits)
        return self._rules[key]

    def _score_rule(
        self, conditions: tuple[BinCondition, ...], rows: np.ndarray, count: float, hits: float
    ) -> _Rule:
        f1 = 2 * hits / (count + self._member_count)
        return _Rule(conditions, rows, hash(rows.tobytes()), f1 - F1_TOLERANCE * len(conditions))

    def _score_columns(
        self, rule: _Rule, columns: np.ndarray, recall_weight: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and the accepted bins of the best next condition on each column."""
        key = (rule.rows_hash, len(columns), recall_weight)
        if key not in self._column_scores:
            self._column_scores[key] = _find_best_conditions(
                self._bins,
                self._is_categorical,
                columns,
                rule.rows,
                self._weights[rule.rows],
                self._member_weights[rule.rows],
                self._member_count * recall_weight / (1 - recall_weight),
            )
        return self._column_scores[key]

    def _extend_rules(
        self, rules: list[_Rule], columns: np.ndarray, recall_weight: float, width: int
    ) -> list[_Rule]:
        """Return the best `width` rules with one more condition that select distinct rows."""
        candidates = []
        for rule in rules:
            scores, accepted = self._score_columns(rule, columns, recall_weight)
            candidates += [
                (scores[i], (*rule.conditions, BinCondition(int(columns[i]), accepted[i])))
                for i in np.argsort(-scores, kind="stable")[:width].tolist()
                if scores[i] > 0
            ]
        extended: dict[int, _Rule] = {}
        for _, conditions in sorted(candidates, key=lambda candidate: -candidate[0]):
            rule = self._build_rule(conditions)
            extended.setdefault(rule.rows_hash, rule)
            if len(extended) == width:
                break
        return list(extended.values())

    def _improve_rule(self, rule: _Rule, columns: np.ndarray) -> _Rule:
        """Remove, replace or add one condition at a time, until none raises the score."""
        while True:
            conditions = rule.conditions
            shorter = [
                self._build_rule(conditions[:index] + conditions[index + 1 :])
                for index in range(min(len(conditions) + 1, MAX_CONDITIONS))
            ]
            best = _sort_rules(shorter + self._extend_rules(shorter, columns, 0.5, 1))[0]
            if best.score <= rule.score + 1e-12:
                return rule
            rule = best


def _sort_rules(rules: list[_Rule]) -> list[_Rule]:
    """Return the best rule for each set of rows, by decreasing score."""
    distinct: dict[int, _Rule] = {}
    for rule in sorted(rules, key=lambda rule: -rule.score):
        distinct.setdefault(rule.rows_hash, rule)
    return list(distinct.values())


@compile_kernel
def _select_rows(
    bins: np.ndarray,
    accepted: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    member_weights: np.ndarray,
) -> tuple[np.ndarray, float, float]:
    """Return the `rows` whose bin is accepted, and their sums of both weights."""
    selected, count = np.empty_like(rows), 0
    for row in rows:
        selected[count] = row
        count += accepted[bins[row]]
    total, member_total = 0.0, 0.0
    for row in selected[:count]:
        total += weights[row]
        member_total += member_weights[row]
    return selected[:count], total, member_total


@compile_kernel
def _find_best_conditions(
    bins: np.ndarray,
    is_categorical: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    member_weights: np.ndarray,
    offset: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the maximum of `members / (selected + offset)` and its bins, for each of `columns`.

    The score is 0 for a column in which no condition excludes a row.
    """
    scores = np.zeros(len(columns))
    accepted = np.zeros((len(columns), MISSING_BIN + 1), np.bool_)
    totals, members = np.zeros(MISSING_BIN + 1), np.zeros(MISSING_BIN + 1)
    order = np.zeros(MISSING_BIN + 1, np.int64)
    total, member_total = weights.sum(), member_weights.sum()
    for output, column in enumerate(columns):
        totals[:], members[:] = 0.0, 0.0
        column_bins = bins[column]
        for index in range(len(rows)):
            code = column_bins[rows[index]]
            totals[code] += weights[index]
            members[code] += member_weights[index]
        count = 0
        for code in range(OTHER_BIN if is_categorical[column] else MISSING_BIN):
            if totals[code] > 0:
                position = count
                # Categories are sorted by precision, so that the best subset is a prefix.
                while is_categorical[column] and position:
                    previous = order[position - 1]
                    if members[previous] * totals[code] >= members[code] * totals[previous]:
                        break
                    order[position] = previous
                    position -= 1
                order[position] = code
                count += 1
        # The accepted bins are those before a cut or those after it. The rest (missing values and
        # other categories) go with either.
        rest, rest_members = total, member_total
        for index in range(count):
            rest -= totals[order[index]]
            rest_members -= members[order[index]]
        has_rest = rest > 0.5
        best_cut, best_is_prefix, best_takes_rest = -1, True, False
        prefix, prefix_members = 0.0, 0.0
        for cut in range(count + 1):
            for variant in range(4 if has_rest or is_categorical[column] else 2):
                is_prefix, takes_rest = variant % 2 == 0, variant >= 2
                listed_count = count - cut if takes_rest else cut
                if is_categorical[column] and (
                    not is_prefix or listed_count > _MAX_LISTED_CATEGORIES
                ):
                    continue
                selected = prefix if is_prefix else total - rest - prefix
                hits = prefix_members if is_prefix else member_total - rest_members - prefix_members
                if takes_rest:
                    selected, hits = selected + rest, hits + rest_members
                if selected < total - 0.5 and hits > scores[output] * (selected + offset) + 1e-9:
                    scores[output] = hits / (selected + offset)
                    best_cut, best_is_prefix, best_takes_rest = cut, is_prefix, takes_rest
            if cut < count:
                prefix += totals[order[cut]]
                prefix_members += members[order[cut]]
        if is_categorical[column]:
            accepted[output, :] = best_takes_rest
            for index in range(count):
                accepted[output, order[index]] = index < best_cut
        elif best_cut >= 0:
            boundary = order[best_cut] if best_cut < count else MISSING_BIN
            boundary = boundary if best_cut else 0
            accepted[output, :boundary] = best_is_prefix
            accepted[output, boundary:] = not best_is_prefix
            accepted[output, MISSING_BIN] = best_takes_rest
    return scores, accepted
