"""The fixtures and helpers that tests/tables and tests/analysis share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpumap.analysis.options import ColumnOptions
from gpumap.analysis.training import read_training_data
from gpumap.cli import main
from gpumap.tables.reading import open_table
from gpumap.tables.source import Source

FEATURES = ["Größe", "wing span", "mass"]


def format_csv(frame, lineterminator="\n", **options):
    return frame.to_csv(index=False, lineterminator=lineterminator, **options)


def write_file(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def read_file(name, columns=None, **read_options):
    """By default the column `kind`, if there is one, is the label."""
    source = Source(Path(name), **read_options)
    if columns is None:
        with open_table(source) as table:
            columns = ColumnOptions(label="kind" if "kind" in table.column_names else None)
    return read_training_data(source, columns)


def read_csv_content(content, columns=None, **read_options):
    write_file("t.csv", content)
    return read_file("t.csv", columns, **read_options)


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def bird_frame():
    """Three groups, with an id, a date and a text column and three features."""
    rng = np.random.default_rng(0)
    group = np.arange(60) % 3
    values = rng.normal(size=(60, 3)) + 6 * np.eye(3)[group]
    return pd.DataFrame(
        {
            "id": [f"{number:05}" for number in rng.permutation(900)[:60]],
            "Größe": values[:, 0].round(2),
            "wing span": (values[:, 1] + 20).round(1),
            "mass": (400 * values[:, 2] + 2000).round().astype(int),
            "seen": pd.date_range("2024-01-01", periods=60).strftime("%Y-%m-%d"),
            "kind": np.array(["Möwe", "Ente", "Gans"])[group],
        }
    )


@pytest.fixture
def run_failing_command(tmp_path):
    """Run a command that must fail and change no file, and return its one-line message."""

    def snapshot_files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run_command(*arguments):
        initial_files = snapshot_files()
        with pytest.raises(SystemExit) as exit_info:
            main(arguments)
        assert snapshot_files() == initial_files
        assert exit_info.value.code.startswith("gpumap: ")
        assert "\n" not in exit_info.value.code
        return exit_info.value.code

    return run_command
