"""Fitting a mapping to a table file, and writing the mapping, the coordinates and the report."""

import warnings
from pathlib import Path
from typing import Any

import gpumap
from gpumap.analysis.fit_files import build_output_table, check_outputs, write_outputs
from gpumap.analysis.fit_summary import format_formulas, format_importances, format_outliers
from gpumap.analysis.front_files import FRONT_DIRECTORY_NAME
from gpumap.analysis.options import ColumnOptions, SearchOptions
from gpumap.analysis.report_input import list_front_points
from gpumap.analysis.sampling import attach_stored_graph, sample_search_rows
from gpumap.analysis.target_embedding import read_target_embedding
from gpumap.analysis.training import read_training_data
from gpumap.mapping import Mapping
from gpumap.tables.source import Source
from gpumap.utils.formatting import format_count

OUTPUT_FILE_NAMES = ("mapping.json", "embedding.csv", "report.html")
_MAX_AXES = 100


def fit_file(
    source: Source,
    column_options: ColumnOptions,
    search_options: SearchOptions,
    output_directory: Path,
    overwrite: bool = False,
) -> None:
    """Fit a mapping to a table file, and print the progress and the results to stdout.

    Parameters
    ----------
    source : Source
        The path and the read options.
    column_options : ColumnOptions
        The column selection and the handling of missing values.
    search_options : SearchOptions
        The estimator and its parameters.
    output_directory : Path
        Receives the files in `OUTPUT_FILE_NAMES`, and the front's directory. It is created if
        necessary.
    overwrite : bool, default=False
        Whether to replace files that gpumap did not write.
    """
    output_paths = [output_directory / name for name in OUTPUT_FILE_NAMES]
    embedding_path, seed = search_options.embedding_path, search_options.seed
    # This check precedes the search, so that its result is not lost.
    check_outputs([source.path, *filter(None, [embedding_path])], output_paths, overwrite)

    training = read_training_data(source, column_options)
    target, axis_count = None, search_options.axis_count or 2
    if embedding_path is not None:
        embedding_source = Source(embedding_path, decimal=source.decimal)
        target, message = read_target_embedding(embedding_source, training)
        axis_count = target.shape[1]
        if search_options.axis_count not in (None, axis_count):
            raise ValueError(
                f"--dim is {search_options.axis_count}, but {embedding_path} has {axis_count}"
            )
        if axis_count > _MAX_AXES:
            raise ValueError(f"{embedding_path} has {axis_count} axes; the limit is {_MAX_AXES}")
        training.messages.append(message)
    row_indices = sample_search_rows(training, seed)
    if len(row_indices) < training.row_count:
        training.messages.append(
            f"The formulas are fitted to {len(row_indices):,} rows, and transform all rows."
        )
    search_rows, representation = training.select_rows(row_indices), None
    if search_options.metric is None and search_options.neighbor_count is None:
        representation = training.stored.representation if training.stored else None
        if target is None and search_options.method != "nrmse":
            attach_stored_graph(search_rows, training, row_indices)
    print(*training.messages, sep="\n")

    print(f"Searching for formulas ({search_options.method}, seed {seed}) ...", flush=True)
    estimator = build_estimator(search_options, axis_count)
    estimator.set_params(missing="median" if training.missing == "median" else "auto")
    # Imported here so that invalid input is rejected before scikit-learn is loaded.
    from gpumap.analysis.fit_report import build_report_input, build_scoring_setup
    from gpumap.analysis.groups import find_map_groups
    from gpumap.analysis.report import render_report
    from gpumap.estimators.base import OutlierWarning
    from gpumap.mapping.explanations.groups import format_groups

    # The warning has positions in the sample, not the file's row numbers.
    with warnings.catch_warnings(action="ignore", category=OutlierWarning):
        estimator.fit(search_rows, embedding=None if target is None else target[row_indices])
    all_rows = training.select_rows()
    if len(estimator.outliers_):
        training.messages.append(format_outliers(estimator.find_outliers(all_rows), training))
        print(training.messages[-1])

    def convert_mapping(mapping: Mapping) -> Mapping:
        return mapping.drop_imputation() if training.missing == "skip" else mapping

    mapping = convert_mapping(estimator.mapping_)
    front = list_front_points(estimator, convert_mapping)
    embedding = mapping.transform(all_rows)
    report = build_report_input(
        source.path.name, training, all_rows, mapping, front, embedding, search_options
    )
    groups = find_map_groups(report)
    importances = format_importances(estimator.feature_importances_, training.feature_names)
    print(f"\n{format_groups(groups.table)}")
    print(f"\n{format_formulas(mapping)}")
    print(f"\n{format_count(mapping.n_nodes, 'node')}. {importances}")

    print("Computing quality metrics ...", flush=True)
    scoring = build_scoring_setup(training, estimator, target, representation, search_options)
    html, summary_lines = render_report(report, scoring, groups)
    print(*summary_lines, sep="\n", flush=True)
    saved_front = [each.mapping for each in front if each.mapping and hasattr(estimator, "front_")]
    table = build_output_table(training, mapping, embedding)
    write_outputs(output_paths, mapping, table, html, saved_front)
    print(f"Wrote {', '.join(OUTPUT_FILE_NAMES)} in {output_directory}.")
    if len(saved_front) > 1:
        print(
            f"{output_directory / FRONT_DIRECTORY_NAME} has a mapping for each of "
            f"{len(saved_front)} sizes, from {saved_front[0].n_nodes:,} to "
            f"{saved_front[-1].n_nodes:,} nodes."
        )


def build_estimator(options: SearchOptions, axis_count: int) -> Any:
    """Return the unfitted `GPUMAP` or `CompactGPUMAP` that `options` selects."""
    parameters = {
        "random_state": options.seed,
        "scaling": options.scaling,
        "n_neighbors": options.neighbor_count,
        "max_time": options.max_time,
    }
    if options.method == "compact":
        parameters |= {
            "max_nodes": options.max_nodes,
            "max_features": options.max_features,
            "metric": options.metric,
        }
    else:
        parameters |= {"fitness": options.method, "n_jobs": -1}
    estimator_class: Any = gpumap.CompactGPUMAP if options.method == "compact" else gpumap.GPUMAP
    return estimator_class(axis_count, **{k: v for k, v in parameters.items() if v is not None})
