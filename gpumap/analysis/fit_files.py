"""The files that `gpumap fit` writes."""

from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpumap.analysis.front_files import FRONT_DIRECTORY_NAME, get_front_file_name, list_front_files
from gpumap.analysis.output import append_passthrough_columns
from gpumap.analysis.overwrite import (
    check_inputs_preserved,
    check_replaceable,
    check_writable,
    is_mapping_file,
    is_report_file,
)
from gpumap.analysis.training_data import TrainingData
from gpumap.mapping import Mapping, json_format
from gpumap.tables.recognition import is_output_table
from gpumap.tables.writers import get_writer
from gpumap.utils.files import open_atomically


def check_outputs(input_paths: list[Path], output_paths: list[Path], overwrite: bool) -> None:
    """Raise if a file cannot be written, or if writing it would destroy the user's data."""
    mapping_path, table_path, report_path = output_paths
    front_directory = mapping_path.parent / FRONT_DIRECTORY_NAME
    front_paths = list_front_files(front_directory)
    check_inputs_preserved(input_paths, [*output_paths, *front_paths])
    check_writable(mapping_path.parent, output_paths)
    check_writable(front_directory, front_paths)
    if overwrite:
        return
    for path in (mapping_path, *front_paths):
        check_replaceable(path, is_mapping_file)
    check_replaceable(report_path, is_report_file)
    # An earlier fit may have had any columns.
    has_earlier_fit = mapping_path.exists() and report_path.exists()
    check_replaceable(table_path, lambda path: is_output_table(path, lambda _: has_earlier_fit))


def build_output_table(training: TrainingData, mapping: Mapping, embedding: np.ndarray) -> pa.Table:
    """Return the coordinates and the passthrough columns of every row of the file."""
    coordinates = np.full((len(training.row_mask), len(mapping.axes)), np.nan)
    coordinates[training.row_mask] = embedding
    return append_passthrough_columns(coordinates, mapping.axis_names, training.passthrough.cells)


def write_outputs(
    paths: list[Path], mapping: Mapping, table: pa.Table, html: str, front: list[Mapping]
) -> None:
    """Write every file before any existing one is replaced, and then remove an earlier front."""
    mapping_path, table_path, report_path = paths
    front_directory = mapping_path.parent / FRONT_DIRECTORY_NAME
    mappings = {front_directory / get_front_file_name(each): each for each in front}
    contents = {
        path: json_format.serialize_mapping(each)
        for path, each in (mappings | {mapping_path: mapping}).items()
    }
    front_directory.mkdir(parents=True, exist_ok=True)
    try:
        with ExitStack() as stack:
            for path, content in (contents | {report_path: html.encode()}).items():
                stream = stack.enter_context(open_atomically(path))
                stream.write(content)
                stream.flush()
            stream = stack.enter_context(open_atomically(table_path))
            get_writer(table_path)(iter([table]), stream)
            stream.flush()
        for path in set(list_front_files(front_directory)) - mappings.keys():
            path.unlink()
    finally:
        with suppress(OSError):  # unless it is empty
            front_directory.rmdir()
