"""Tables from OpenML, put in the reference order and cached.

The client's requests have no timeout, so it only parses the files that `download_file` gets.
"""

import io
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.parsers.expat import ExpatError

import pandas as pd

from gpumap.harness.config.models.dataset import OpenMLConfig
from gpumap.harness.config.paths import CONF_DIRECTORY
from gpumap.harness.datasets.cache import CacheEntry
from gpumap.harness.errors import HarnessError, check_choice
from gpumap.utils.digests import compute_digest

_DEFAULT_SERVER = "https://www.openml.org/api/v1/xml"


def get_cache_entry(config: OpenMLConfig, label: str | None) -> CacheEntry:
    key = compute_digest([_get_server(), config.model_dump(exclude_none=True), label])
    return CacheEntry(f"openml-{key}.parquet")


def read_table(config: OpenMLConfig, label: str | None) -> pd.DataFrame:
    """The table that the `openml` key describes, with `label` or the default target last."""
    entry = get_cache_entry(config, label)
    content = entry.load(lambda: _assemble_table(config, label).to_parquet(index=False))
    return pd.read_parquet(io.BytesIO(content))


def _get_server() -> str:
    return (os.environ.get("GPUMAP_OPENML_SERVER") or _DEFAULT_SERVER).rstrip("/")


def _assemble_table(config: OpenMLConfig, label: str | None) -> pd.DataFrame:
    if config.views:
        views = []
        for prefix, dataset_id in config.views.items():
            view, classes = _download_dataset(dataset_id)
            views.append(view.set_axis([f"{prefix}_{i + 1}" for i in range(view.shape[1])], axis=1))
        features = pd.concat(views, axis=1)
    else:
        features, classes = _download_dataset(config.id, label)
    table = pd.concat([features, classes], axis=1)
    if config.rows:
        rows = pd.read_csv(CONF_DIRECTORY / config.rows).iloc[:, 0]
        if rows.max() >= len(table):
            raise HarnessError(f"it has {len(table)} rows, expected at least {rows.max() + 1}")
        table = table.iloc[rows]
    return table.tail(config.last_rows or len(table))


def _download_dataset(
    dataset_id: int | None, label: str | None = None
) -> tuple[pd.DataFrame, pd.Series]:
    import openml
    import xmltodict

    from gpumap.harness.datasets.download import download_file

    query = {"api_key": openml.config.apikey or None}  # for a private data set
    url = f"{_get_server()}/data/{dataset_id}"
    try:
        fields = xmltodict.parse(download_file(url, query=query))["oml:data_set_description"]
        description = {key.removeprefix("oml:"): value for key, value in fields.items()}
    except (ExpatError, KeyError, AttributeError):
        raise HarnessError(f"{url}: the response is not a data set description") from None
    md5, causes = description.get("md5_checksum"), []
    # ARFF is first because only it has a checksum.
    for key, suffix, options in (
        ("url", ".arff", (md5 and f"md5:{md5}", query)),
        ("parquet_url", ".pq", ()),
    ):
        if not description.get(key):
            continue
        try:
            table = _parse_file(download_file(description[key], *options), suffix, description)
        except HarnessError as error:
            causes.append(str(error))
            continue
        target = label or description.get("default_target_attribute") or table.columns[-1]
        check_choice("label", target, table.columns)
        return table.drop(columns=target), table[target]
    raise HarnessError("; ".join(causes) or f"{url}: the description has no file URL")


def _parse_file(content: bytes, suffix: str, description: dict[str, Any]) -> pd.DataFrame:
    """The table without the row id and the columns that OpenML marks as ignored."""
    from openml import OpenMLDataset

    with TemporaryDirectory(prefix="gpumap-") as directory:
        (path := Path(directory, f"dataset{suffix}")).write_bytes(content)
        try:
            dataset = OpenMLDataset(
                "dataset",
                None,
                data_format=description["format"],
                row_id_attribute=description.get("row_id_attribute"),
                ignore_attribute=description.get("ignore_attribute"),
                data_file=str(path) if suffix == ".arff" else None,
                parquet_file=str(path) if suffix == ".pq" else None,
            )
            return pd.DataFrame(dataset.get_data()[0])
        except Exception as error:  # the client passes on whatever its parsers raise
            cause = error.__cause__ or error
            raise HarnessError(f"cannot parse the {suffix} file: {cause!r}") from error
