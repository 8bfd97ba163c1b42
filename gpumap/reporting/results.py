"""`load_results`: every run of a store in one data frame."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gpumap.harness.errors import HarnessError
from gpumap.harness.storage.records import RunView
from gpumap.harness.storage.selection import iter_remaining_runs, select_main_table
from gpumap.harness.storage.store import Store
from gpumap.harness.storage.variants import describe_variants
from gpumap.reporting.runs import convert_to_row, create_frame, list_reserved_names


def load_results(directory: str | os.PathLike[str]) -> pd.DataFrame:
    """Load every run of a store, including failed runs and those with other settings.

    It reads only the records and `study.json`, and writes nothing.

    Parameters
    ----------
    directory : str or path-like
        A store, such as `runs/table3`.

    Returns
    -------
    pandas.DataFrame
        A row for each run, with the columns of `runs.csv` and these:

        - `label`: the method with the settings in which its runs differ, as in
          `ucost (population_size=100)`.
        - A column for each setting that varies, missing where a method does not have it: a
          method's (`population_size`), a score's (`accuracy.n_trees`), a data set's
          (`dataset.last_rows`, `dataset.fingerprint`), and `scaling`. A list is text, as in
          the label.
        - `main_table`: whether the run is in the store's main table.

        A fit has several rows if it has several variants of one score, or is in several parts.

    Raises
    ------
    FileNotFoundError
        If `directory` has no run record.
    ValueError
        If the store has a later format, or a corrupt `study.json`.
    """
    store = Store(Path(directory).expanduser())
    try:
        records, manifest = store.load_records(), store.load_manifest()
    except HarnessError as error:
        raise ValueError(str(error)) from None
    if not records:
        raise FileNotFoundError(f"there are no run records in {store.directory}")
    _, main = select_main_table(records, manifest)
    views = [*main, *(view for group in iter_remaining_runs(records, main) for view in group)]
    methods = (view.record.settings.method for view in views)
    variants = describe_variants(methods, list_reserved_names(views), compare_like=True)
    rows = [
        convert_to_row(view, variants[view.record.settings.method.digest])
        | settings
        | {"main_table": index < len(main)}
        for index, (view, settings) in enumerate(zip(views, _list_settings(views), strict=True))
    ]
    frame = create_frame(rows).sort_values(
        ["dataset", "label", "dim", "seed"], kind="stable", ignore_index=True
    )
    return frame if frame["part"].any() else frame.drop(columns="part")


def _list_settings(views: Sequence[RunView]) -> list[dict[str, Any]]:
    """Return each run's values of the varying settings that are not its method's."""
    scores = describe_variants(score.settings for view in views for score in view.scores)
    values = defaultdict(set)
    for fit in (view.record.settings for view in views):
        values["scaling", ""].add(fit.scaling)
        for key, value in fit.dataset:
            values[key, fit.dataset.name].add(str(value))
    varying = {key for (key, _), distinct in values.items() if len(distinct) > 1}
    return [
        {
            **({"scaling": view.record.settings.scaling} if "scaling" in varying else {}),
            **{f"dataset.{k}": value for k, value in view.record.settings.dataset if k in varying},
            **{
                f"{variant.name}.{key}": value
                for variant in (scores[score.settings.digest] for score in view.scores)
                for key, value in variant.varied.items()
            },
        }
        for view in views
    ]
