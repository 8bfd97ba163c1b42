"""More threads, more generations and more rows."""

import math
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.common import (
    build_fit_inputs,
    generate_clusters,
    get_dataset_shape,
    load_features,
    print_header,
    print_row,
    time_fit,
)
from gpumap import GPUMAP


def report_threads(length: float) -> None:
    print_header(
        "MFEAT, 2 axes", "generations", "n_jobs=1 (s)", "n_jobs=2 (s)", "ratio", "same mapping"
    )
    for fitness, generations in ("ucost", 60), ("nrmse", 300):
        settings = {"fitness": fitness, "generations": math.ceil(generations * length)}
        inputs = build_fit_inputs("mfeat", fitness, 2)
        (serial_model, serial_seconds), (parallel_model, parallel_seconds) = (
            time_fit(load_features("mfeat"), inputs, n_jobs=n_jobs, **settings) for n_jobs in (1, 2)
        )
        print_row(
            fitness,
            settings["generations"],
            serial_seconds,
            parallel_seconds,
            serial_seconds / parallel_seconds,
            serial_model.mapping_ == parallel_model.mapping_,
        )


def report_memory(length: float) -> None:
    """Whole processes, imports and UMAP's own work included, on synthetic rows."""
    print_header("fitness", "rows x features", "axes", "population", "generations", "peak (MB)")
    for fitness, size, n_axes, population, generations in [
        ("ucost", get_dataset_shape("segmentation"), 10, 1024, 2),
        ("ucost", get_dataset_shape("segmentation"), 10, 1024, 20),
        ("nrmse", get_dataset_shape("mnist"), 10, 1024, 20),
        ("nrmse", get_dataset_shape("mnist"), 10, 1024, 400),
        *(("ucost", (n_rows, 20), 2, 64, 1) for n_rows in (5_000, 10_000, 20_000)),
    ]:
        generations = math.ceil(generations * length)
        model = GPUMAP(n_axes, fitness, population, generations, random_state=0, verbose=False)
        with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as process:
            peak = process.submit(_measure_peak_megabytes, model, size).result()
        print_row(fitness, "{} x {}".format(*size), n_axes, population, generations, peak)


def _measure_peak_megabytes(model: GPUMAP, size: tuple[int, int]) -> float:
    model.fit(generate_clusters(*size))
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
