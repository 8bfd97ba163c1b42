"""Reading format 1 of records and of study.json. Files are converted in memory only."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from gpumap.harness.config.models.protocol import ScoreConfig
from gpumap.harness.config.models.report import MeasureConfig, ReportConfig
from gpumap.harness.config.registry import load_default_report
from gpumap.harness.config.study import Grid
from gpumap.harness.storage.identity import (
    ComponentIdentity,
    DatasetIdentity,
    identify_score,
    normalize_method_parameters,
)
from gpumap.harness.storage.manifest import (
    Manifest,
    SweepSummary,
    TableProtocol,
    TableSettings,
    get_choice,
)
from gpumap.harness.storage.records import Record
from gpumap.utils.digests import compute_digest


def migrate_record(content: Any) -> Record:
    """Convert a format-1 record, which has one fit and the scores of one scoring."""
    settings, results, seconds = content["settings"], {**content["results"]}, {**content["seconds"]}
    outcome = {key: content.get(key) for key in ("status", "error", "time_limit")}
    # Format 1 has only the total time of the scores; the first score gets it.
    score_seconds, scores = seconds.pop("score", None), []
    for identity in _migrate_scoring(json.dumps(settings["scoring"])):
        value = results.pop(identity.name, None)
        scores.append(outcome | {"settings": identity, "value": value, "seconds": score_seconds})
        score_seconds = None
    identities = {
        "dataset": _migrate_dataset(json.dumps(settings["dataset"])),
        "method": _migrate_method(json.dumps(settings["method"])),
    }
    changes = {
        "settings": settings | identities,
        "parts": [str(settings.get("part", ""))],
        "data": content["data"] | {"title": _convert_to_title(content["data"]["title"])},
        "results": results,
        "seconds": seconds,
        "scores": scores,
        "legacy_id": compute_digest(settings),
    }
    return Record.model_validate(content | changes)


def migrate_manifest(content: Any, record_settings: Iterable[Any]) -> Manifest:
    """Convert a format-1 study.json.

    Its choices are digests, so they are translated through `record_settings`, the `settings` of
    the store's format-1 records.
    """
    choices, protocols = dict(content["choices"]), {}
    grids = {"": content["grid"]} if "grid" in content else content["parts"]
    for settings in record_settings:
        for group, migrate in (("dataset", _migrate_dataset), ("method", _migrate_method)):
            key = f"{group}/{settings[group]['name']}"
            if choices.get(key) == compute_digest(settings[group]):
                choices.update([get_choice(migrate(json.dumps(settings[group])))])
        part = str(settings.get("part", ""))
        key = f"protocol/{part}" if part else "protocol"
        if key in choices and choices[key] == compute_digest(
            [settings["scaling"], settings["scoring"]]
        ):
            del choices[key]
            scores = _migrate_scoring(json.dumps(settings["scoring"]))
            digests = {score.name: score.digest for score in scores}
            protocols[part] = TableProtocol(scaling=settings["scaling"], scores=digests)
    summary = SweepSummary(
        name=content["name"],
        report=_migrate_report(content["report"]),
        settings=TableSettings(
            choices={key: choices[key] for key in choices if not key.startswith("protocol")},
            protocols={part: protocols[part] for part in grids if part in protocols},
        ),
        grids={
            part: Grid(**{f"{key}s": values for key, values in grid.items()})
            for part, grid in grids.items()
        },
        titles={name: str(title) for name, title in content.get("titles", {}).items()},
    )
    return Manifest(main=summary)


def _migrate_report(content: Any) -> ReportConfig:
    """Format 1 accepted values of other types. Those with no equivalent take their defaults."""
    report = load_default_report()
    content = content | {
        key: content[key] or None for key in {"baseline", "published"} & {*content}
    }
    content["paper_layout"] = bool(content.get("paper_layout", True))
    for group in ("tables", "figures"):
        content[group] = {
            name: entry | {"title": str(entry.get("title", name))}
            for name, entry in (content.get(group) or {}).items()
            if entry
        }
    with suppress(AttributeError, KeyError, TypeError):  # unchecked without the paper's layout
        content["measures"] = {
            name: {key: measure[key] for key in MeasureConfig.model_fields}
            for name, measure in content["measures"].items()
        }
    for key, value in content.items():
        with suppress(ValidationError):
            report = ReportConfig.model_validate(
                report.model_dump(exclude_unset=True) | {key: value}
            )
    return report


def _convert_to_title(value: Any) -> str | None:
    return None if value is None else str(value)


# Cached by JSON text, because thousands of records share each of these.
@lru_cache(1024)
def _migrate_dataset(text: str) -> DatasetIdentity:
    return DatasetIdentity.model_validate_json(text)


@lru_cache(1024)
def _migrate_method(text: str) -> ComponentIdentity:
    method = json.loads(text)
    parameters = normalize_method_parameters(method)
    revision = method["revision"]
    if type(revision) is not int:  # format 1 accepted any value
        parameters, revision = parameters | {"revision": revision}, 0
    return ComponentIdentity(name=method["name"], revision=revision, parameters=parameters)


@lru_cache(1024)
def _migrate_scoring(text: str) -> list[ComponentIdentity]:
    return [_migrate_score(name, spec) for name, spec in json.loads(text).items()]


def _migrate_score(name: str, spec: Any) -> ComponentIdentity:
    try:
        return identify_score(name, ScoreConfig.model_validate(spec))
    except ValidationError:  # in format 1, `revision` was an argument of the function
        return ComponentIdentity(name=name, revision=0, parameters=spec)
