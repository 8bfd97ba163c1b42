import re
import shutil
import subprocess
from pathlib import Path

import pytest

from gpumap.reporting.tables.latex import format_latex
from gpumap.reporting.tables.markup import Entry, Table

RESULTS = Path(__file__).parents[2] / "results"
LONG_LABEL = "ucost (population_size=1024, fitness=my_package.objectives.WeightedManifoldLoss)"


def build_table(row_count, column_count, label, heading, remark="", name="t"):
    row = [Entry(label), *[Entry("0.888", "+", True, remark)] * column_count]
    blocks = [[row] * row_count] * 2
    notes = [f"{label} " * 8]
    return Table(f"{label} & {heading}", ["Method", *[heading] * column_count], blocks, notes, name)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("options", ["10pt", "12pt", "twocolumn"])
def test_tables_compile_and_fit_the_page(options, tmp_path):
    tables = [
        build_table(8, 9, "NRMSE10", "MFEAT", " ±0.012 (n=29)", "std"),
        build_table(40, 2, LONG_LABEL, "Wine", name="tall"),
        build_table(2, 30, "W" * 60, "M" * 40, name="wide"),
        build_table(1, 3, r"* [a] \x_{1} ^~ 5% #$ <|>", "†", name="special"),
    ]
    sources = [format_latex(table, "my study") for table in tables]
    sources += [path.read_text("utf-8") for path in RESULTS.glob("*/table.tex")]
    body = "\\clearpage\n".join(sources)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[{options}]{{article}}\begin{{document}}Text.{body}\end{{document}}",
        "utf-8",
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    assert re.findall(r"Overfull.*|Float too large.*|.*multiply defined", result.stdout) == []
    labels = dict(re.findall(r"newlabel\{(.*?)\}\{\{(\d+)", (tmp_path / "paper.aux").read_text()))
    assert labels["tab:my-study-wide"] == "3"  # a continued table takes no number
    assert "tab:table3_light-comparison" in labels


def test_a_divided_table_keeps_every_cell():
    rows = [[Entry(f"r{i}"), *(Entry(f"c{i}.{j}") for j in range(25))] for i in range(70)]
    text = format_latex(Table("t", ["Method", *"x" * 25], [rows], []), "study")
    assert sorted(re.findall(r"c\d+\.\d+", text)) == sorted(e.text for row in rows for e in row[1:])
    assert all(line.startswith("r") for line in text.splitlines() if "& c" in line)
