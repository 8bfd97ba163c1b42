"""Fitting a method, with the graphs and embeddings that runs share. It receives no labels."""

import inspect
import io
import json
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from filelock import FileLock
from numba.core.event import install_timer
from scipy import sparse

from gpumap.harness.config.fields import Arguments, ScalingName
from gpumap.harness.config.models.method import DEFAULT_DIM_ARGUMENT, MethodConfig
from gpumap.harness.errors import HarnessError
from gpumap.harness.methods.building import build_estimator, build_function, import_target
from gpumap.harness.methods.results import collect_results
from gpumap.harness.methods.warm_up import warm_up_once
from gpumap.harness.storage.provenance import get_platform
from gpumap.preprocessing.scaling import fit_minmax_scaling
from gpumap.utils.digests import compute_digest
from gpumap.utils.files import write_atomically

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Fit:
    embedding: np.ndarray  # (n_rows, dim)
    seconds: float
    cpu_seconds: float  # unlike `seconds`, unaffected by a busy or suspended machine
    results: dict[str, float]
    estimator: Any = None  # None for a shared embedding


@dataclass(frozen=True)
class Fitter:
    """Fits one method to one table, for one dimension and seed."""

    method: MethodConfig
    table: pd.DataFrame  # unscaled
    scaling: ScalingName
    dim: int
    seed: int
    cache_directory: Path

    def fit(self) -> Fit:
        method = self.method
        if method.shared:
            return self._load_shared_fit(method.spec, method.dim_argument)
        short_spec = method.spec | method.warm_up.estimator
        self._warm_up_estimator(short_spec, method.dim_argument, method.inputs, method.warm_up.rows)
        inputs = {
            name: self._load_graph(spec)
            if name == "graph"
            else self._load_shared_fit(spec).embedding
            for name, spec in method.inputs.items()
        }
        X = self.table if method.raw_data else self.scale_rows()
        return self._time_fit(method.spec, method.dim_argument, X, inputs)

    def embed_split(
        self, train_indices: np.ndarray, test_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit the training rows alone, and return their coordinates and those of the test rows."""
        method = self.method.model_copy(update={"shared": False})
        fit = replace(self, method=method, table=self.table.iloc[train_indices]).fit()
        if not hasattr(fit.estimator, "transform"):
            raise HarnessError(f"{method.name} has no `transform`, so it cannot embed new rows")
        X = self.table if method.raw_data else self.scale_rows(train_indices)
        return fit.embedding, fit.estimator.transform(X.take(test_indices, axis=0))

    def scale_rows(self, train_indices: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return all rows, with the scaling fitted on the training rows."""
        X = np.array(self.table, order="C")
        return X if self.scaling == "none" else fit_minmax_scaling(X[train_indices]).apply(X)

    def _time_fit(self, spec: Arguments, dim_argument: str | None, X: Any, inputs: Any) -> Fit:
        estimator = build_estimator(spec, self.dim, self.seed, dim_argument)
        compile_seconds: list[float] = []  # of the kernels that the warm-up did not reach
        with (
            warnings.catch_warnings(),
            install_timer("numba:compiler_lock", compile_seconds.append),
        ):
            warnings.filterwarnings("ignore", "Graph is not fully connected")
            start = _read_clocks()
            output = estimator.fit_transform(X, **inputs)
            elapsed = _read_clocks() - start
        seconds, cpu_seconds = elapsed * (1 - sum(compile_seconds) / elapsed[0])
        embedding = np.asarray(output.toarray() if sparse.issparse(output) else output, float)
        if dim_argument and embedding.shape != (len(X), self.dim):
            raise ValueError(
                f"the embedding has shape {embedding.shape}, expected {len(X), self.dim}"
            )
        return Fit(
            embedding, float(seconds), float(cpu_seconds), collect_results(estimator), estimator
        )

    def _warm_up_estimator(
        self, spec: Arguments, dim_argument: str | None, input_names: Iterable[str], row_count: int
    ) -> None:
        def fit_sample(X: np.ndarray) -> None:
            # Synthetic inputs, so that one worker compiles the method while another compiles UMAP.
            path_graph = sparse.csr_matrix(np.eye(len(X), k=1, dtype=np.float32) / 2)
            inputs = {"graph": path_graph + path_graph.T, "embedding": X[:, : self.dim].copy()}
            # A method may refuse so small a table; a real error recurs in the real fit.
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                self._time_fit(spec, dim_argument, X, {name: inputs[name] for name in input_names})

        warm_up_once(spec, fit_sample, self.dim, row_count if row_count <= len(self.table) else 0)

    def _load_graph(self, spec: Arguments) -> sparse.csr_matrix:
        def write_graph(stream: io.BytesIO) -> None:
            warm_up_once(spec, build_graph := build_function(spec))
            sparse.save_npz(stream, build_graph(self.scale_rows()))

        return self._load_cached(spec, write_graph, sparse.load_npz)

    def _load_shared_fit(
        self, spec: Arguments, dim_argument: str | None = DEFAULT_DIM_ARGUMENT
    ) -> Fit:
        def write_fit(stream: io.BytesIO) -> None:
            self._warm_up_estimator(spec, dim_argument, [], 0)
            fit = self._time_fit(spec, dim_argument, self.scale_rows(), {})
            seconds, results = [fit.seconds, fit.cpu_seconds], json.dumps(fit.results)
            np.savez(stream, embedding=fit.embedding, seconds=seconds, results=results)

        def read_fit(stream: io.BytesIO) -> Fit:
            arrays = np.load(stream)
            seconds, cpu_seconds = arrays["seconds"].tolist()
            results = json.loads(arrays["results"].item())
            return Fit(arrays["embedding"], seconds, cpu_seconds, results)

        return self._load_cached(spec, write_fit, read_fit, self.dim, self.seed, dim_argument)

    def _load_cached(
        self,
        spec: Arguments,
        write_value: Callable[[io.BytesIO], None],
        read_value: Callable[[io.BytesIO], _Value],
        *arguments: Any,
    ) -> _Value:
        """Read a file named by all that determines its content; write it if absent or corrupt."""
        code = Path(inspect.getfile(import_target(spec))).read_text(encoding="utf-8")
        key = [self.scale_rows(), spec, arguments, self.method.revision, code, get_platform()]
        path = self.cache_directory / f"{compute_digest(key)}.npz"
        with FileLock(path.with_suffix(".lock")):
            # The zip format has checksums, but corruption can raise almost any exception type.
            with suppress(Exception):
                return read_value(io.BytesIO(path.read_bytes()))
            write_value(stream := io.BytesIO())
            write_atomically(path, stream.getvalue())
        return read_value(io.BytesIO(stream.getvalue()))


def _read_clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])
