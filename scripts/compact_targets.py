"""Print the score differences between UMAP and CompactGPUMAP, from a store's runs.csv."""

import argparse
from pathlib import Path

import pandas as pd

from gpumap.harness.config.paths import EXPERIMENTS_DIRECTORY

DEVELOPMENT = ["coil20", "dermatology", "ionosphere", "mfeat", "segmentation"]
SCORES = ["accuracy", "held_out_accuracy", "trustworthiness", "neighbour_recall"]


def report_differences(directory: Path) -> None:
    runs = pd.read_csv(directory / "runs.csv").query("status == 'ok'")
    cells = (
        runs.set_index(["method", "dim", "dataset"]).filter(SCORES).groupby(level=[0, 1, 2]).mean()
    )
    differences = cells.loc["umap"] - cells.loc["compact"]
    is_development = differences.index.get_level_values("dataset").isin(DEVELOPMENT)
    groups = {
        "all": differences,
        "development": differences[is_development],
        "held back": differences[~is_development],
    }
    means = pd.concat({name: group.groupby("dim").mean() for name, group in groups.items()})
    print("UMAP minus compact", means.round(3), sep="\n")

    published = pd.read_csv(EXPERIMENTS_DIRECTORY / "table3/published.csv")
    published_accuracy = published.pivot(
        index=["dim", "dataset"], columns="method", values="accuracy"
    )
    published_accuracy["gp"] = published_accuracy[["ucost", "nrmse"]].max(axis=1)
    umap_leads = published_accuracy.query("umap > gp")[["gp"]].join(
        cells.loc["compact", "accuracy"]
    )
    umap_leads = umap_leads.dropna()
    not_ahead = umap_leads[umap_leads["accuracy"] <= umap_leads["gp"]]
    n_ahead = len(umap_leads) - len(not_ahead)
    print(f"\nAhead of the better printed GP value in {n_ahead} of {len(umap_leads)} cells")
    print(not_ahead.round(3) if len(not_ahead) else "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    report_differences(parser.parse_args().store)
