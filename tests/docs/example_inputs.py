"""Synthetic versions of the files and variables that the docs' examples assume."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import gpumap

ROOT = Path(__file__).parents[2]
CHECKOUT_FILES = ["Makefile", "pyproject.toml", "constraints.txt", "results/compact/runs.csv"]
MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


def build_penguins(row_count, seed):
    means = np.array([[39, 18, 190, 3700], [49, 18, 196, 3700], [47, 15, 217, 5100]])
    classes = np.arange(row_count) % 3
    values = np.random.default_rng(seed).normal(means[classes], [2, 1, 5, 300]).round(1)
    species = np.array(["Adelie", "Chinstrap", "Gentoo"])[classes]
    return pd.DataFrame(values, columns=MEASUREMENTS).assign(species=species)


def write_input_files():
    """Write the input files into the working directory."""
    for name in CHECKOUT_FILES:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, name)
    Path("scripts").symlink_to(ROOT / "scripts")
    Path("mine").mkdir()
    build_penguins(60, seed=0).to_csv("penguins.csv", index=False)
    build_penguins(12, seed=1).to_excel("next_month.xlsx", index=False)
    ionosphere = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a03", "a04"])
    ionosphere = ionosphere.assign(**{"a01": [0, 1] * 30, "class": ["g", "g", "b"] * 20})
    ionosphere.to_parquet("ionosphere.parquet")
    mapping = {
        "format": "gpumap-mapping",
        "version": 1,
        "column_names": MEASUREMENTS,
        "minimum": [32, 13, 172, 2700],
        "maximum": [60, 22, 231, 6300],
        "terms": [],
        "axes": [["add", "x0", "mul", 2.5, "x3"], ["div", "x1", "x2"]],
    }
    Path("mapping.json").write_text(json.dumps(mapping))


def build_namespace():
    """Return the globals that Python fragments use without defining them."""
    X = build_penguins(60, seed=0)[MEASUREMENTS].to_numpy()
    return {"X": X, "E": X[:, :2], "mapping": gpumap.load("mapping.json")}
