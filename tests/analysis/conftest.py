import numpy as np
import pandas as pd
import pytest

from gpumap.cli import main


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def birds():
    """Three groups, with an id, a date and a text column beside three measurements."""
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
def refused(tmp_path):
    """Runs a command that must fail in one line and change no file; gives that line."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(*arguments):
        before = files()
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert files() == before
        assert stop.value.code.startswith("gpumap: ")
        assert "\n" not in stop.value.code
        return stop.value.code

    return run
