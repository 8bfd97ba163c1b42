import errno
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import caching

from gpumap.compiled import compile_kernel

SOURCE = "def increment(x):\n    return x + 1\n"


@pytest.fixture
def create_kernel(tmp_path, monkeypatch):
    """Each call returns a new dispatcher, which shares only the disk cache with earlier ones."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "example.py").write_text(SOURCE)
    return lambda: compile_kernel(
        runpy.run_path(tmp_path / "example.py", run_name="os")["increment"]
    )


def is_cache_hit(increment, value=1):
    assert increment(value) == value + 1
    return bool(increment.stats.cache_hits)


def flip_object_code_byte(content):
    index = content.index(b"\x7fELF") + 70 if b"\x7fELF" in content else len(content) // 2
    return content[:index] + bytes([content[index] ^ 255]) + content[index + 1 :]


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "corrupt", [lambda _: b"", lambda b: b[:-50], lambda _: b"garbage" * 20, flip_object_code_byte]
)
def test_a_corrupt_file_is_rebuilt(create_kernel, tmp_path, pattern, corrupt):
    assert not is_cache_hit(create_kernel())
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))
    assert not is_cache_hit(create_kernel())
    assert is_cache_hit(create_kernel())


def test_the_data_file_of_another_signature_is_a_miss(create_kernel, tmp_path):
    create_kernel()(1)
    create_kernel()(1.5)
    integer_path, float_path = sorted(tmp_path.rglob("*.nbc"))
    float_path.write_bytes(integer_path.read_bytes())
    assert not is_cache_hit(create_kernel(), 1.5)


def test_a_full_disk_neither_fails_nor_loads_stale_code(create_kernel, tmp_path, monkeypatch):
    (tmp_path / "example.py").write_text(SOURCE.replace("1", "100"))
    assert create_kernel()(1) == 101
    (tmp_path / "example.py").write_text(SOURCE)
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", raise_disk_full)
    assert not is_cache_hit(create_kernel())
    assert not is_cache_hit(create_kernel())


def test_a_prefilled_read_only_cache_is_used(create_kernel, monkeypatch):
    create_kernel()(1)
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", raise_disk_full)
    assert is_cache_hit(create_kernel())
    assert not is_cache_hit(create_kernel(), 1.5)


SCRIPT = """
import gpumap, gpumap.objectives.reference, numba, pytest
from gpumap.mapping import Feature, Mapping, Scaling
Mapping(axes=((Feature(0),),), scaling=Scaling((0.0,), (2.0,))).save("m.json")
assert gpumap.load("m.json").transform([[1.0]]).tolist() == [[0.5]]
import umap, pynndescent
assert umap.increment(1) == pynndescent.increment(1) == 2
with pytest.raises(RuntimeError, match="no locator"):
    import unrelated
"""


def test_works_where_no_cache_directory_can_be_created(tmp_path):
    # Stubs, because the real packages compile for a minute without a cache.
    for name, decorator in {
        "umap": "njit",
        "pynndescent": "vectorize",
        "unrelated": "njit",
    }.items():
        source = f"import numba\n@numba.{decorator}(cache=True)\n{SOURCE}"
        (tmp_path / f"{name}.py").write_text(source)
    package = Path(sys.modules["gpumap"].__file__).parent
    for path in package.rglob("*.py"):
        copy = tmp_path / path.relative_to(package.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
        (copy.parent / "__pycache__").touch()
    # A regular file blocks directory creation, even for root.
    (tmp_path / "__pycache__").touch()
    blocked_path = str(tmp_path / "__pycache__" / "directory")
    variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked_path)
    environment = os.environ | variables | {"PYTHONPATH": str(tmp_path), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, check=True)
    assert not list(tmp_path.rglob("*.nb[ic]"))
