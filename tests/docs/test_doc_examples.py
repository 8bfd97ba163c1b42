"""Runs every code block and inline command of the docs, in page order, in one directory a page.

A block that is not a command, Python, YAML or JSON fails until NON_EXECUTABLE_BLOCKS lists it.
The commands that are shortened or only parsed are in command_runner.SUBSTITUTE_CHECKS.
"""

import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import yaml
from command_runner import run_command
from example_inputs import ROOT, build_namespace, write_input_files
from markdown_snippets import COMMAND, Snippet, parse_snippets

import gpumap

PAGE_PATTERNS = ["README.md", "docs/**/*.md", "results/README.md", "experiments/*/README.md"]
PAGES = {
    path.relative_to(ROOT).as_posix(): snippets
    for pattern in PAGE_PATTERNS
    for path in sorted(ROOT.glob(pattern))
    if (snippets := parse_snippets(path.read_text("utf-8")))
}
NON_EXECUTABLE_BLOCKS = {
    "printed formulas, which depend on the CPU": r"(term|dim)1 = ",
    "a directory listing": r"\w+/\n +\S",
    "an equation": r"cost / 2 = ",
}
# tests/harness/test_extending.py runs these pages' sh blocks, on a copy installed from a wheel.
WHEEL_TESTED_PAGES = ("extending.md", "new-fitness.md")


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUMAP_DATA", raising=False)
    for name in ("GPUMAP_CACHE", "OPENML_CACHE_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:  # bound but not listening, so it refuses connections
        closed.bind(("127.0.0.1", 0))
        for name in ("GPUMAP_DATA_MIRROR", "GPUMAP_OPENML_SERVER"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


def get_closed_address():
    return os.environ["GPUMAP_DATA_MIRROR"].replace("http", "tcp")


def run_python(source, namespace):
    if "dask_jobqueue" not in source:
        exec(source, namespace)
        return
    # Without SLURM, the cluster is a stub and the subprocess goes through run_command.
    jobqueue = mock.MagicMock()
    jobqueue.SLURMCluster().__enter__().scheduler_address = get_closed_address()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "dask_jobqueue", jobqueue)
        patch.setattr(subprocess, "run", run := mock.Mock())
        exec(source, namespace)
    run_command(shlex.join(run.call_args.args[0]))


def run_yaml(text):
    """Write a block that starts with `# PATH` to that path; check any other as part of a study."""
    assert isinstance(yaml.safe_load(text), dict)
    if match := re.match(r"# (mine/\S+\.yaml)\n", text):
        Path(match[1]).parent.mkdir(parents=True, exist_ok=True)
        Path(match[1]).write_text(text)
    else:
        Path("mine/fragment.yaml").write_text(f"defaults: [/table3/study, _self_]\n{text}")
        run_command("gpumap sweep mine/fragment.yaml")


def run_json(text):
    Path("example.json").write_text(text)
    assert gpumap.load("example.json").n_nodes > 0


def run_snippet(snippet, namespace):
    _, language, text = snippet
    if language == "python":
        run_python(text, namespace)
    elif language == "yaml":
        run_yaml(text)
    elif language == "json":
        run_json(text)
    elif not any(re.match(pattern, text) for pattern in NON_EXECUTABLE_BLOCKS.values()):
        text = re.sub(r"tcp://HOST:\w+", get_closed_address(), text.replace("\\\n", " "))
        for line in re.findall(r"^ *([^#\s].*)", text, re.MULTILINE):
            assert re.match(COMMAND, line), f"unclassified block: {line!r}"
            run_command(line, inline=language == "inline")


@pytest.mark.parametrize("page", PAGES)
def test_page_examples_run(page):
    write_input_files()
    namespace = build_namespace()
    for snippet in PAGES[page]:
        if Path(page).name in WHEEL_TESTED_PAGES and snippet.language == "sh":
            continue
        try:
            run_snippet(snippet, namespace)
        except Exception as error:
            error.add_note(f"in {page}:{snippet.line_number}\n{snippet.text}")
            raise


def test_parser_finds_every_form_of_snippet():
    markdown = (
        "Run `make\ndemo`, not `x`.\n\n    gpumap a\n\n    gpumap b\n\n"
        "- Item\n    continued\n\n  ```python\n  a = 1\n\n      `make b`\n  ```\n"
    )
    assert parse_snippets(markdown) == [
        Snippet(1, "inline", "make demo"),
        Snippet(4, "", "gpumap a\n\ngpumap b"),
        Snippet(11, "python", "a = 1\n\n    `make b`"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("some new output", "unclassified block"),
        ("gpumap export mapping.json --to fortran", "exited with: 2"),
        ("gpumap sweep table3 seds=5", "seds"),
        ('make table3 ARGS="seds=5"', "seds"),
        ("gpumap verify DIR [--no-such-option 1]", "--no-such-option"),
    ],
)
def test_wrong_snippet_fails(text, message):
    write_input_files()
    with pytest.raises(AssertionError, match=message):
        run_snippet(Snippet(1, "", text), {})
