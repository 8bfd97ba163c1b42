"""The input of the report of `gpumap fit`."""

from typing import Any

import numpy as np

from gpumap.analysis.options import SearchOptions
from gpumap.analysis.quality import find_flattened_features
from gpumap.analysis.report_input import (
    FrontPoint,
    ReportInput,
    ScoringSetup,
    get_fidelity,
    read_identifiers,
)
from gpumap.analysis.training_data import TrainingData
from gpumap.mapping import Mapping
from gpumap.tables.labels import parse_labels
from gpumap.tables.roles import Role
from gpumap.tables.table import Batch

# The page holds no column that the user ignored, and no identifier but that of --id.
_SHOWN_ROLES = (Role.LABEL_COPY, Role.EARLIER_RESULT, Role.ANNOTATION, Role.UNSELECTED)


def build_report_input(
    title: str,
    training: TrainingData,
    X: Any,
    mapping: Mapping,
    front: list[FrontPoint],
    embedding: np.ndarray,
    options: SearchOptions,
) -> ReportInput:
    """Select the passthrough columns for the rows `X` of `training`."""
    cells, identifier_name = training.passthrough.cells, training.identifier_name
    cells = cells.filter(training.row_mask) if cells.num_columns else cells
    shown_names = [
        name
        for name in cells.column_names
        if training.passthrough_roles[name] in _SHOWN_ROLES and name != identifier_name
    ]
    label_name = training.find_column(Role.LABEL)
    return ReportInput(
        title,
        mapping,
        front,
        X,
        embedding,
        Batch(cells.select(shown_names), training.passthrough.row_numbers[training.row_mask]),
        (label_name, parse_labels(cells[label_name])) if label_name else None,
        (identifier_name, read_identifiers(cells[identifier_name])) if identifier_name else None,
        [*training.messages, f"Method {options.method}, seed {options.seed}."],
    )


def build_scoring_setup(
    training: TrainingData,
    estimator: Any,
    target: np.ndarray | None,
    representation: np.ndarray | None,
    options: SearchOptions,
) -> ScoringSetup:
    """Score the map in `representation`, or if that is None in the preprocessed features."""

    def compute_matrix(row_indices: np.ndarray) -> Any:
        if representation is not None:
            return representation[row_indices]
        return estimator.preprocess(training.select_rows(row_indices))

    return ScoringSetup(
        compute_matrix,
        options.seed,
        options.metric or "euclidean",
        estimator.n_neighbors,
        target,
        get_fidelity(estimator),
        find_flattened_features(training, options.scaling),
    )
