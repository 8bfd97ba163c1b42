"""`report.html`: a store's tables and figures in one file that needs no network."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import jinja2

from gpumap.reporting.figures.drawing import RenderedFigure
from gpumap.reporting.runs import ReportRuns
from gpumap.reporting.tables.latex import format_latex
from gpumap.reporting.tables.markup import Table, Tag, format_csv

_DIRECTORY = Path(__file__).parent
_MAX_PHONE_IMAGE_WIDTH = 850  # pixels; on a phone, a wider figure scrolls to stay legible


def render_page(
    runs: ReportRuns, tables: Sequence[Table], figures: Sequence[RenderedFigure]
) -> str:
    template, script, style = (
        (_DIRECTORY / f"page.{suffix}").read_text(encoding="utf-8")
        for suffix in ("html", "js", "css")
    )
    entries = [entry for each in tables for block in each.blocks for row in block for entry in row]
    tags = [tag for entry in entries for tag in entry.tags]
    tags += [tag for table in tables for tag in table.column_tags.values()]
    return jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        title=runs.sweep.name if runs.sweep else "Runs",
        tables=tables,
        figures=figures,
        filters=_list_filters(tags, runs),
        script=script,
        script_hash=_encode_base64(hashlib.sha256(script.encode()).digest()),
        style=style,
        is_wide_image=_is_wide_image,
        list_flags=_list_flags,
        format_tags=lambda tags: json.dumps(list(map(_format_tag, tags))),
        format_json=json.dumps,
        encode_base64=_encode_base64,
        encode_latex=lambda table: _encode_base64(format_latex(table, runs.name).encode()),
        encode_csv=lambda table: _encode_base64(format_csv(table.frame).encode()),
    )


def _list_filters(tags: Iterable[Tag], runs: ReportRuns) -> dict[str, dict[str, str]]:
    """Return the options of each filter that has several: their titles, by formatted tag."""
    distinct = list(dict.fromkeys(tags))
    groups = {
        "Data set": ("dataset", runs.get_dataset_title),
        "Method": ("method", runs.get_method_title),
        "Dimension": ("dim", str),
    }
    filters = {
        heading: {_format_tag(tag): get_title(str(tag[1])) for tag in distinct if tag[0] == key}
        for heading, (key, get_title) in groups.items()
    }
    return {heading: options for heading, options in filters.items() if len(options) > 1}


def _list_flags(table: Table) -> set[str]:
    return {flag for block in table.blocks for row in block for e in row for flag in e.flags}


def _is_wide_image(png: bytes) -> bool:
    """The width is the first field of a PNG's header chunk."""
    return int.from_bytes(png[16:20]) > _MAX_PHONE_IMAGE_WIDTH


def _format_tag(tag: Tag) -> str:
    return f"{tag[0]}:{tag[1]}"


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
