"""A numba disk cache in which a corrupt file or an unwritable directory is only a cache miss."""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numba
from numba.core import caching, dispatcher
from numba.np.ufunc import ufuncbuilder

_DIGEST_SIZE = hashlib.sha256().digest_size


def create_cache(function: Callable[..., Any], dependency_digest: str = "") -> Any:
    """The cache for `function`; a new `dependency_digest` invalidates its entries."""
    try:
        return _VerifiedCache(function, dependency_digest)
    except (RuntimeError, OSError):  # numba raises RuntimeError if no locator applies
        return caching.NullCache()


def install_cache(*package_names: str) -> None:
    """Use `create_cache` for the `cache=True` functions that these packages define from now on.

    numba has no hook for this. The replacement is permanent, because a package may import its
    modules lazily; functions of other packages keep numba's own cache.
    """

    def select_cache(default_factory: Callable[..., Any]) -> Callable[..., Any]:
        def create_function_cache(function: Callable[..., Any]) -> Any:
            is_selected = (function.__module__ or "").partition(".")[0] in package_names
            return create_cache(function) if is_selected else default_factory(function)

        return create_function_cache

    for module in (dispatcher, ufuncbuilder):  # `njit` and `vectorize`
        vars(module)["FunctionCache"] = select_cache(vars(module)["FunctionCache"])


class _Locator:
    @staticmethod
    def from_function(function: Callable[..., Any], source_path: str) -> Any:
        """The first writable one of numba's directories, or else the first prefilled one."""
        classes: list[Any] = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        if vars(numba.config)["CACHE_DIR"]:
            classes.insert(0, caching.UserProvidedCacheLocator)
        locators = [locator_class(function, source_path) for locator_class in classes]
        # Without a home directory "~" stays unexpanded, a path in the working directory.
        if not Path(locators[-1].get_cache_path()).is_absolute():
            locators.pop()
        for locator in locators:
            with suppress(OSError):
                locator.ensure_cache_path()
                return locator
        for locator in locators:
            with suppress(OSError):
                if any(Path(locator.get_cache_path()).glob("verified-*.nbi")):
                    return locator
        return None


class _VerifiedCacheImpl(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class _VerifiedCacheFile(caching.IndexDataCacheFile):
    """Each file ends in its SHA-256, verified before unpickling: corrupt object code can crash."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (self._identify_entry(key), data))

    def load(self, key: Any) -> Any:
        # After concurrent writes or a failed one, the index can name another entry's data file.
        identity, data = super().load(key) or (None, None)
        return data if identity == self._identify_entry(key) else None

    def _identify_entry(self, key: Any) -> tuple[Any, ...]:
        return self._version, self._source_stamp, key

    def _load_index(self) -> Any:
        return super()._load_index() if _has_valid_checksum(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _has_valid_checksum(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[BinaryIO]:
        buffer = io.BytesIO()
        yield buffer
        content = buffer.getvalue()
        with super()._open_for_write(filepath) as stream:
            stream.write(content + hashlib.sha256(content).digest())  # pickle ignores a suffix


def _has_valid_checksum(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_DIGEST_SIZE]).digest() == content[-_DIGEST_SIZE:]


class _VerifiedCache(caching.FunctionCache):
    _impl_class: Any = _VerifiedCacheImpl

    def __init__(self, function: Callable[..., Any], dependency_digest: str) -> None:
        super().__init__(function)
        # The prefix separates these files from those of a process that uses numba's own format.
        self._cache_file = _VerifiedCacheFile(
            self.cache_path,
            f"verified-{self._impl.filename_base}",
            (self._impl.locator.get_source_stamp(), dependency_digest),
        )

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # the directory is read-only or full
            super().save_overload(sig, data)
