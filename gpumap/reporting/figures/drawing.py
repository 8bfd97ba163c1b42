"""Drawing a study's figures. matplotlib is imported only if one of them has changed."""

import io
import re
from contextlib import suppress
from importlib import metadata
from typing import Any, NamedTuple

from gpumap.harness.config.models.report import FigureConfig
from gpumap.harness.storage.provenance import compute_source_digest
from gpumap.harness.storage.store import Store
from gpumap.reporting.entries import EntryCaller, FunctionError, NoDataError, list_figures
from gpumap.reporting.figures.representatives import FigureData
from gpumap.reporting.notes import describe_missing_runs
from gpumap.reporting.outputs import CachedFigure, ReportOutputs
from gpumap.reporting.runs import ReportRuns
from gpumap.utils.digests import compute_digest

_KINDS = {
    kind: f"gpumap.reporting.figures.{path}"
    for kind, path in {
        "embeddings": "embeddings.draw_embeddings",
        "inverse": "embeddings.draw_inverse_grid",
        "tree": "trees.draw_smallest_tree",
        "by_dimension": "curves.draw_score_by_dimension",
        "by_size": "curves.draw_score_by_size",
        "fit_time": "curves.draw_fit_time",
        "convergence": "convergence.draw_convergence",
        "sensitivity": "sensitivity.draw_sensitivity",
        "critical_difference": "critical_difference.draw_critical_difference",
    }.items()
}
_TRIAL_KINDS = ("sensitivity", "critical_difference")
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a name with a $ stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "gpumap",  # instead of random element IDs
}
# Without dates and versions, equal figures are equal files. `dpi` is that of rasterized layers.
_OPTIONS_BY_FORMAT: dict[str, dict[str, Any]] = {
    "png": {"dpi": 130, "metadata": {"Software": None}},
    "pdf": {"dpi": 300, "metadata": {"Creator": None, "Producer": None, "CreationDate": None}},
    "svg": {"dpi": 300, "metadata": {"Creator": None, "Date": None}},
}


class RenderedFigure(NamedTuple):
    title: str
    location: str
    png: bytes | None
    caption: str


def draw_figures(
    runs: ReportRuns, store: Store, outputs: ReportOutputs, caller: EntryCaller, prefix: str = ""
) -> list[RenderedFigure]:
    """Write the figures into the store, with the artifacts needed to redraw them.

    A trial, whose subdirectory is `prefix`, gets only the figures that compare its variants.
    """
    configs = list_figures(runs)
    configs = {n: each for n, each in configs.items() if not prefix or each.kind in _TRIAL_KINDS}
    data, figures = FigureData(runs, store), []
    runs_key = _compute_runs_key(runs) if configs else ""
    artifacts_key = data.compute_artifacts_key() if configs and not prefix else None
    for name, config in configs.items():
        stem = f"{prefix}figures/{name}"
        key = compute_digest([runs_key, config.model_dump(exclude_unset=True)])
        files, entry = _load_cached_figure(stem, key, artifacts_key, outputs)
        if entry and not config.function:  # a user's code may have changed
            caption = entry.caption
            outputs.current.figures[stem] = entry
        else:
            files, caption = _draw_figure(stem, key, config, data, outputs, caller)
        for suffix, content in files.items():
            outputs.write_file(f"{stem}.{suffix}", content)
        caption = " ".join([caption, *describe_missing_runs(runs, config)])
        location = f"figures/{name}.{', .'.join(files)}"
        figures.append(RenderedFigure(config.title, location, files.get("png"), caption))
    if not prefix:
        entries = outputs.current.figures.values()
        data.delete_unused_copies(copy for entry in entries for copy in entry.copies)
        artifacts_key = data.compute_artifacts_key() if data.used_paths else artifacts_key
        for entry in (entry for entry in entries if entry.artifacts_key is not None):
            entry.artifacts_key = artifacts_key  # drawing has changed figure_data/
    return figures


def _compute_runs_key(runs: ReportRuns) -> str:
    return compute_digest(
        [
            runs.frame.to_csv(),
            runs.report.model_dump(include={"alpha", "lower_is_better"}),
            [
                list(map(runs.get_method_title, runs.variants)),
                list(map(runs.get_dataset_title, runs.datasets)),
            ],
            [compute_source_digest(), metadata.version("matplotlib")],
        ]
    )


def _load_cached_figure(
    stem: str, key: str, artifacts_key: str | None, outputs: ReportOutputs
) -> tuple[dict[str, bytes], CachedFigure | None]:
    """Return the last report's files, by suffix, if drawing them again would give the same."""
    entry = outputs.previous.figures.get(stem)
    if entry and entry.key == key and entry.artifacts_key in (None, artifacts_key):
        contents = {each: outputs.read_unchanged_file(f"{stem}.{each}") for each in entry.suffixes}
        files = {suffix: content for suffix, content in contents.items() if content}
        if files.keys() == contents.keys():
            return files, entry
    return {}, None


def _draw_figure(
    stem: str,
    key: str,
    config: FigureConfig,
    data: FigureData,
    outputs: ReportOutputs,
    caller: EntryCaller,
) -> tuple[dict[str, bytes], str]:
    """Return the figure's files, by suffix, and its caption."""
    existing = {}
    for suffix in _OPTIONS_BY_FORMAT:
        with suppress(FileNotFoundError):
            existing[suffix] = (outputs.directory / f"{stem}.{suffix}").read_bytes()
    data.start_figure()
    try:
        if data.runs.select_rows(config).empty:
            raise NoDataError("the store has none of its runs")
        import matplotlib.style
        from matplotlib.figure import Figure

        with matplotlib.style.context(["default", _STYLE]):
            result = caller.call_function(config, _KINDS, (Figure,), data.runs, artifacts=data)
            figure, caption = result if isinstance(result, tuple | list) else (result, "")
            if data.lacks_class_labels and "png" in existing:
                reason = "Not drawn again: that needs a sweep of each of its data sets."
                files, caption = existing, f"{caption} {reason}"
            else:
                files = _render_files(figure)
    except FunctionError as reason:
        return existing, f"Not drawn{' again' * bool(existing)}: {reason}."
    except NoDataError as reason:
        for suffix in existing:
            (outputs.directory / f"{stem}.{suffix}").unlink()
        return {}, f"Not drawn: {reason}."
    outputs.current.figures[stem] = CachedFigure(
        key=key,
        suffixes=list(files),
        artifacts_key="" if data.has_read_artifacts else None,
        copies=data.figure_copies,
        caption=str(caption),
    )
    return files, str(caption)


def _render_files(figure: Any) -> dict[str, bytes]:
    files = {}
    for suffix, options in _OPTIONS_BY_FORMAT.items():
        figure.savefig(stream := io.BytesIO(), format=suffix, **options)
        figure.set_layout_engine(None)  # the layout is computed once, for all formats
        files[suffix] = stream.getvalue()
    # Comments repeat each text, such as the class names, which git must not track as text.
    files["svg"] = re.sub(rb" *<!--.*?-->\n", b"", files["svg"], flags=re.DOTALL)
    if figure.canvas.manager:  # pyplot keeps a figure that it created
        from matplotlib import pyplot

        pyplot.close(figure)
    return files
