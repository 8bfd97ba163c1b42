"""The content of study.json: the settings and grids of a store's sweeps."""

from collections.abc import Sequence

from gpumap.harness.config.models.report import ReportConfig
from gpumap.harness.config.study import Grid
from gpumap.harness.storage.identity import (
    ComponentIdentity,
    DatasetIdentity,
    NamedIdentity,
    StoredModel,
)

Variants = dict[str, list[ComponentIdentity]]


class TableProtocol(StoredModel):
    scaling: str
    scores: dict[str, str]  # each score's digest, by name


class TableSettings(StoredModel):
    """What all runs of one table have in common."""

    choices: dict[str, str]  # digests, by "dataset/NAME" and "method/NAME"
    protocols: dict[str, TableProtocol]  # by part
    variants: Variants = {}  # of each method that a parameter grid varies, instead of its choice

    def collect_digests(self) -> dict[str, set[str]]:
        """Return the digests that the table admits, by the keys of `choices`."""
        digests = {key: {digest} for key, digest in self.choices.items()}
        for group in self.variants.values():
            digests[get_choice(group[0])[0]] = {identity.digest for identity in group}
        return digests


class SweepSummary(StoredModel):
    name: str
    report: ReportConfig
    settings: TableSettings
    grids: dict[str, Grid]  # by part
    titles: dict[str, str]  # by method


class Manifest(StoredModel):
    main: SweepSummary | None = None
    trials: list[SweepSummary] = []  # oldest first
    multiruns: list[SweepSummary] = []  # those over a parameter grid, oldest first


def get_choice(identity: NamedIdentity) -> tuple[str, str]:
    """Return the item of `TableSettings.choices` that selects a data set or method."""
    group = "dataset" if isinstance(identity, DatasetIdentity) else "method"
    return f"{group}/{identity.name}", identity.digest


def group_variants(identities: Sequence[ComponentIdentity]) -> Variants:
    """Return the distinct identities of each method that has several."""
    groups: Variants = {}
    for identity in {identity.digest: identity for identity in identities}.values():
        groups.setdefault(identity.name, []).append(identity)
    return {name: group for name, group in groups.items() if len(group) > 1}


def inherit_variants(earlier: TableSettings, new: TableSettings) -> Variants:
    """A method keeps its earlier variants, unless `new` has one that is not among them."""
    before, after = earlier.collect_digests(), new.collect_digests()
    return new.variants | {
        name: group
        for name, group in earlier.variants.items()
        if after.get(key := get_choice(group[0])[0], set()) <= before[key]
    }


def join_sweeps(earlier: SweepSummary, new: SweepSummary) -> SweepSummary | None:
    """Return one summary with the grids of both, or None if their runs cannot share a table."""
    first, second = earlier.settings, new.settings
    settings = TableSettings(
        choices=first.choices | second.choices,
        protocols=first.protocols,
        variants=inherit_variants(first, second),
    )
    admitted = settings.collect_digests()
    is_same = (earlier.name, first.protocols) == (new.name, second.protocols)
    if not is_same or bool(first.variants) != bool(second.variants):
        return None
    if any(not digests <= admitted[key] for key, digests in first.collect_digests().items()):
        return None
    grids = {
        part: unite_grids([each.grids[part] for each in (earlier, new) if part in each.grids])
        for part in earlier.grids | new.grids
    }
    changes = {"settings": settings, "grids": grids, "titles": new.titles | earlier.titles}
    return earlier.model_copy(update=changes)


def add_sweep(sweeps: Sequence[SweepSummary], new: SweepSummary) -> list[SweepSummary]:
    """Join `new` to the first of `sweeps` that can share its table, or else append it."""
    for index, earlier in enumerate(sweeps):
        if joined := join_sweeps(earlier, new):
            return [*sweeps[:index], joined, *sweeps[index + 1 :]]
    return [*sweeps, new]


def unite_grids(grids: Sequence[Grid]) -> Grid:
    """Return the smallest grid that has the runs of all `grids`."""
    grids = [grid for grid in grids if all(grid.axes)] or grids
    return Grid(
        **{
            key: list(dict.fromkeys(value for grid in grids for value in getattr(grid, key)))
            for key in Grid.model_fields
        }
    )
