"""Building the backend that a study selects."""

from pathlib import Path

from gpumap.harness.config.models.study import StudyConfig
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.backends import Backend
from gpumap.harness.methods.building import (
    build_function,
    check_argument_names,
    get_parameters,
    import_target,
)


def check_backend(config: StudyConfig) -> None:
    if config.backend is None:
        return
    if config.scheduler:
        raise HarnessError("`scheduler` selects the Dask backend; set it or `backend`, not both")
    check_argument_names(config.backend)
    target = import_target(config.backend)
    if isinstance(target, type) and not hasattr(target, "submit"):
        raise HarnessError(f"backend {config.backend['_target_']} has no method submit(runs)")


def build_backend(config: StudyConfig, cache_directory: Path) -> Backend:
    """Build the backend, with `cache_directory` and `n_jobs` if it has such parameters."""
    spec = config.backend or {"_target_": "gpumap.LocalBackend"}
    if config.scheduler:
        spec = {"_target_": "gpumap.DaskBackend", "address": config.scheduler}
    available = {"cache_directory": cache_directory, "n_jobs": config.n_jobs}
    names = available.keys() & get_parameters(spec).keys() - spec.keys()
    try:
        return build_function(spec)(**{name: available[name] for name in names})
    except TypeError as error:
        raise HarnessError(f"backend {spec['_target_']}: {error}") from None
