"""Writing a store's tables, figures and page. The tables need only its records."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from gpumap.harness.config.models.report import ReportConfig
from gpumap.harness.config.registry import load_default_report
from gpumap.harness.errors import HarnessError
from gpumap.harness.storage.manifest import Manifest
from gpumap.harness.storage.records import Record
from gpumap.harness.storage.selection import (
    iter_remaining_runs,
    list_result_keys,
    select_main_table,
    select_trial_runs,
)
from gpumap.harness.storage.store import TABLE_FILES, Store
from gpumap.reporting.entries import EntryCaller
from gpumap.reporting.figures.drawing import draw_figures
from gpumap.reporting.outputs import ReportOutputs
from gpumap.reporting.page.rendering import render_page
from gpumap.reporting.runs import ReportRuns
from gpumap.reporting.tables.configured import build_configured_tables
from gpumap.reporting.tables.latex import format_latex
from gpumap.reporting.tables.markup import Table, format_csv, format_markdown
from gpumap.reporting.tables.paper import build_paper_tables

_OTHER_SETTINGS = "other_settings"


def write_report(
    store: Store, show_trial: bool = False, trusted_targets: Collection[str] = ()
) -> str:
    """Write the report into the store, and return the main tables as Markdown.

    With `show_trial`, return the tables of the latest trial instead. A user's function for a
    table or figure is called only if it is among `trusted_targets`.
    """
    if not any(store.directory.glob("records/*")):
        raise HarnessError(f"there are no run records in {store.directory}")
    with store.acquire_lock("report"):
        if not (records := store.load_records()):
            raise HarnessError(f"there are no run records in {store.directory}")
        manifest = store.load_manifest()
        sweep, views = select_main_table(records, manifest)
        main = ReportRuns(views, sweep.report if sweep else load_default_report(), sweep)
        others = _list_other_runs(records, main, manifest, main.report)
        _delete_other_tables(store.directory / _OTHER_SETTINGS)
        outputs, caller = ReportOutputs(store), EntryCaller(trusted_targets)
        trial_text, notes = "", []
        if other_run_count := _count_other_runs(main, others):
            notes.append(
                f"Runs with other settings or data, tabled in {_OTHER_SETTINGS}/: "
                f"{other_run_count}."
            )
        for number, runs in enumerate(others, start=1):
            tables = _write_tables(runs, outputs, caller, prefix := f"{_OTHER_SETTINGS}/{number}/")
            if runs.has_grid:
                figures = draw_figures(runs, store, outputs, caller, prefix)
                outputs.write_file(f"{prefix}report.html", render_page(runs, tables, figures))
                notes.append(f"A grid over parameters has its own report in {prefix}.")
            if show_trial and manifest.trials and runs.sweep is manifest.trials[-1]:
                location = f"This trial's tables are in {store.directory / prefix}"
                trial_text = "\n".join([*map(format_markdown, tables), location])
        tables = _write_tables(main, outputs, caller, notes=notes)
        figures = draw_figures(main, store, outputs, caller)
        outputs.write_file("report.html", render_page(main, tables, figures))
        outputs.save_index()
    if caller.failures:
        lines = [f"the rest of the report is in {store.directory}, but", *caller.failures]
        raise HarnessError("\n  ".join(dict.fromkeys(lines)))
    return trial_text or "\n".join(map(format_markdown, tables))


def _list_other_runs(
    records: Sequence[Record], main: ReportRuns, manifest: Manifest, report: ReportConfig
) -> list[ReportRuns]:
    """Return the trials, then the groups of runs that neither they nor the main table have."""
    trials = (
        ReportRuns(select_trial_runs(records, trial), trial.report, trial)
        for trial in (*manifest.trials, *manifest.multiruns)
        if trial is not main.sweep
    )
    others = [
        trial
        for trial in trials
        if _count_other_runs(main, [trial]) or (trial.views and _is_other_study(trial, main))
    ]
    reported = (view for runs in (main, *others) for view in runs.views)
    return others + [ReportRuns(views, report) for views in iter_remaining_runs(records, reported)]


def _is_other_study(trial: ReportRuns, main: ReportRuns) -> bool:
    return bool(trial.sweep and main.sweep and trial.sweep.name != main.sweep.name)


def _count_other_runs(main: ReportRuns, others: Sequence[ReportRuns]) -> int:
    """Count the runs of `others` that have a fit or a score which `main` lacks."""
    main_keys = {key for view in main.views for key in list_result_keys(view)} if others else set()
    return sum(not main_keys >= list_result_keys(view) for runs in others for view in runs.views)


def _delete_other_tables(directory: Path) -> None:
    """Delete the tables that an earlier report wrote in `directory`, and nothing else."""
    numbered = [path for path in directory.glob("*") if path.name.isdecimal() and path.is_dir()]
    for path, name in product(numbered, TABLE_FILES):
        (path / name).unlink(missing_ok=True)
    for path in (*numbered, directory):
        with suppress(OSError):
            path.rmdir()


def _write_tables(
    runs: ReportRuns,
    outputs: ReportOutputs,
    caller: EntryCaller,
    prefix: str = "",
    notes: Sequence[str] = (),
) -> list[Table]:
    """Write the tables into the store's subdirectory `prefix`. `notes` go under the first."""
    tables, frames = build_paper_tables(runs) if runs.report.paper_layout else ([], {})
    configured = build_configured_tables(runs, caller, outputs.directory / prefix / "tables")
    frames |= {f"tables/{each.name}.csv": each.frame for each in configured if each.blocks}
    if tables := tables + configured:
        tables[0].notes.extend(notes)
    frame = runs.prepare_export(runs.frame)
    frames["runs.csv"] = frame if frame["part"].any() else frame.drop(columns="part")
    files = {name: format_csv(frame) for name, frame in frames.items()}
    files["table.md"] = "\n".join(map(format_markdown, tables))
    files["table.tex"] = "\n".join(format_latex(table, runs.name) for table in tables)
    for name, text in files.items():
        outputs.write_file(prefix + name, text)
    for name in set(TABLE_FILES) - files.keys():  # of an earlier report with other tables
        (outputs.directory / prefix / name).unlink(missing_ok=True)
    return tables
