"""The Makefile's rules for the virtual environment, with stub interpreters."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Answers the Makefile's two queries, and logs `-m venv` and `-m pip`.
STUB = """#!/bin/sh
case "$2" in
*version_info*) echo {version};;
*_base_executable*) echo {path};;
venv) mkdir -p "$3/bin" "$3/lib/python{version}"; cp {path} "$3/bin/python"
    touch "$3/bin/pip" "$3/pyvenv.cfg"; echo venv {version} >>{log};;
pip) echo pip {version} >>{log};;
esac
"""


@pytest.fixture
def run_make(tmp_path):
    def run(version):
        path, log, venv = tmp_path / f"python{version}", tmp_path / "log", tmp_path / "venv"
        path.write_text(STUB.format(version=version, path=path, log=log))
        path.chmod(0o755)
        log.write_text("")
        command = ["make", f"PYTHON={path}", f"VENV={venv}", f"{venv}/.installed-dev"]
        result = subprocess.run(
            command, cwd=ROOT, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
        )
        return result, log.read_text().splitlines()

    return run


@pytest.mark.parametrize("version", ["2.7", "3.1", "3.10", "3.14"])
def test_an_unsupported_version_is_refused_before_building(version, run_make, tmp_path):
    result, calls = run_make(version)
    assert f"is {version}; the supported versions are 3.11 3.12 3.13." in result.stderr
    assert (result.returncode, calls, (tmp_path / "venv").exists()) == (2, [], False)


def test_only_another_interpreter_rebuilds_the_environment(run_make, tmp_path):
    assert run_make("3.11")[1] == ["venv 3.11", "pip 3.11", "pip 3.11"]
    (notes := tmp_path / "venv/notes.txt").write_text("text")
    assert run_make("3.11")[1] == run_make("3.14")[1] == []
    assert run_make("3.13")[1] == ["venv 3.13", "pip 3.13", "pip 3.13"]
    assert notes.exists()
    assert not (tmp_path / "venv/lib/python3.11").exists()


def test_a_directory_that_is_no_environment_is_refused(run_make, tmp_path):
    (directory := tmp_path / "venv/lib").mkdir(parents=True)
    result, calls = run_make("3.11")
    assert "neither empty nor a virtual environment" in result.stderr
    assert (result.returncode, calls, directory.exists()) == (2, [], True)
