"""Runs a documented command line: as written, unless SUBSTITUTE_CHECKS has an entry for it."""

import argparse
import contextlib
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest import mock

import pytest
from example_inputs import ROOT

from gpumap.cli import main

SHORT_RUN = ["gp.population_size=8", "gp.generations=2", "scoring.accuracy.n_trees=2"]
ONE_LOCAL_RUN = ["methods=[pca]", "dims=[2]", "seeds=1", "n_jobs=1", "scheduler=null"]
BUNDLED_DATASETS = {"wine", "iris", "digits"}
SHIPPED_DATASETS = {path.stem for path in ROOT.glob("conf/dataset/*.yaml")}


def run_gpumap(arguments):
    """Return the standard output of the command, run in this process; it must succeed."""
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with (
        contextlib.redirect_stdout(stdout),
        mock.patch.object(sys, "argv", ["gpumap", *arguments]),
        mock.patch.dict(os.environ),
        # `gpumap run` sets NUMBA_NUM_THREADS, and numba rejects a change once its threads run.
        mock.patch("numba.core.config.reload_config"),
    ):
        try:
            main(arguments)
        except SystemExit as error:
            assert not error.code, f"gpumap {shlex.join(arguments)} exited with: {error.code}"
    return stdout.buffer.getvalue().decode()


def run_short_fit(words):
    launcher = ["hydra.launcher.n_jobs=1"] if {"-m", "--multirun"} & set(words) else []
    if any(word.startswith("hydra/launcher=") for word in words):
        launcher = []
    run_gpumap([*words[1:], *SHORT_RUN, *launcher])


def run_short_sweep(words):
    """Do a dry run. If the command selects local data sets, also run PCA on them."""
    selection = "".join(word for word in words if word.startswith("datasets="))
    datasets = set(re.findall(r"\w+", selection)[1:])
    own_datasets = {path.stem for path in Path().glob("*/dataset/*.yaml")}
    assert datasets <= SHIPPED_DATASETS | own_datasets
    if datasets and datasets <= BUNDLED_DATASETS | own_datasets:
        run_gpumap([*words[1:], "dry_run=true"])
        run_gpumap([*words[1:], *SHORT_RUN, *ONE_LOCAL_RUN])
    else:
        run_gpumap([*words[1:], "dry_run=true", "datasets=[digits]"])


def fetch_bundled_dataset(words):
    """Check the arguments with `data list`, which takes the same ones, and fetch only Wine."""
    run_gpumap(["data", "list", *words[3:]])
    run_gpumap([*words[1:3], "wine"])


def run_make_dry_run(words):
    """Run `make -n` with this interpreter, and pass its sweeps and benchmarks to run_command."""
    words = [*(word for word in words if word != "..."), f"PYTHON={sys.executable}"]
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    recipe = subprocess.check_output(["make", "-n", *words[1:]], env=environment, text=True)
    for line in re.findall(r"^\S*/((?:gpumap sweep|python scripts/\w*bench).*)", recipe, re.M):
        run_command(line)


def check_pip_extras(words):
    extras = tomllib.loads(Path("pyproject.toml").read_text())["project"]["optional-dependencies"]
    match = re.fullmatch(r"(?:-e )?(?:\.|git\+URL)(?:\[(.*)\])?", " ".join(words[2:]))
    assert match, "expected the checkout or git+URL as the requirement"
    assert set(re.findall(r"[\w-]+", match[1] or "")) <= extras.keys()


def parse_dask_arguments(words):
    from distributed.cli import dask_scheduler, dask_worker

    command = {"scheduler": dask_scheduler, "worker": dask_worker}[words[1]].main
    command.make_context(words[1], words[2:])


def parse_script_arguments(words):
    class ArgumentsParsed(Exception):
        pass

    def parse_and_stop(parser):
        assert parser.parse_known_args(words[2:])[1] == []
        raise ArgumentsParsed

    with (
        mock.patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
        mock.patch.dict(os.environ),
        mock.patch("numba.core.config.reload_config"),
        pytest.raises(ArgumentsParsed),
    ):
        runpy.run_path(words[1], run_name="__main__")


def check_script_exists(words):
    assert (ROOT / words[1]).is_file()


def check_synopsis(words):
    """Check that the subcommand exists, and that its help has every option in words."""
    subcommand = re.match(r"gpumap((?: [a-z]+\b)+)", " ".join(words))[1].split()
    help_text = run_gpumap([*subcommand, "--help"])
    for option in re.findall(r"--[\w-]+", " ".join(words)):
        assert option in help_text, f"--help does not list {option}"


# Every command that is not run as written: (pattern, reason, check). The first match applies.
SUBSTITUTE_CHECKS = [
    (r"gpumap( [a-z]+)+ \[?[A-Z]{3}", "a synopsis with placeholders", check_synopsis),
    (r"gpumap run ", "a fit takes minutes", run_short_fit),
    (r"gpumap sweep ", "takes hours, and needs downloads or a cluster", run_short_sweep),
    (r"gpumap data fetch ", "needs downloads", fetch_bundled_dataset),
    (r"make ", "builds an environment", run_make_dry_run),
    (r"pip install ", "needs a package index", check_pip_extras),
    (r"dask ", "starts a server", parse_dask_arguments),
    (
        r"python scripts/\w*(bench|scores)\.py",
        "takes minutes, on real data",
        parse_script_arguments,
    ),
    (r"python tests/golden/", "rewrites a fixture; tests/golden runs it", check_script_exists),
]


def run_command(line, inline=False):
    """Run one line. An inline one may be only the name of a subcommand, as in `gpumap fit`."""
    line = re.sub(r"(?<!\S)#.*", "", line)
    command, redirection = re.fullmatch(r"(.*?)(?: ([|>] .*))?", line).groups()
    words = shlex.split(command)
    variables = {}
    while re.match(r"[A-Z_]+=", words[0]):
        name, value = words.pop(0).split("=", 1)
        variables[name] = value
    words[0] = words[0].removeprefix(".venv/bin/")
    command = " ".join(words)
    # A documented server address never replaces the closed loopback port.
    variables = {name: value for name, value in variables.items() if name not in os.environ}
    with mock.patch.dict(os.environ, variables):
        if inline and re.fullmatch(r"gpumap (data )?[a-z]+( -[-\w]+)*", command):
            return check_synopsis(words)
        for pattern, _, check in SUBSTITUTE_CHECKS:
            if re.match(pattern, command):
                return check(words)
        if words[0] == "python":
            output = subprocess.check_output([sys.executable, *words[1:]], text=True)
        else:
            assert words[0] == "gpumap", f"unclassified program: add {line!r} to SUBSTITUTE_CHECKS"
            output = run_gpumap(words[1:])
    if "--out" in words:
        assert Path(words[words.index("--out") + 1]).exists()
    if redirection and ("| dot" not in redirection or shutil.which("dot")):  # Graphviz is optional
        subprocess.run(f"cat {redirection}", shell=True, input=output, text=True, check=True)
        assert Path(redirection.split()[-1]).stat().st_size > 0
