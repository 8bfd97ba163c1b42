"""The model of a study's `report`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gpumap.harness.config.fields import (
    ACCEPT_SCALAR,
    DROP_NULL_ENTRIES,
    Arguments,
    Boolean,
    Count,
    Dim,
    StrictModel,
    TargetSpec,
    Text,
    describe_constraint,
)


class EntryConfig(StrictModel):
    """The keys that tables and figures have in common. A null selector selects every run."""

    title: Text
    kind: str | None = None
    function: TargetSpec | None = None  # a user's own, instead of a `kind`
    part: Annotated[list[Text], ACCEPT_SCALAR] | None = None
    datasets: Annotated[list[Text], ACCEPT_SCALAR] | None = None
    methods: Annotated[list[Text], ACCEPT_SCALAR] | None = None
    dim: Annotated[list[Dim], ACCEPT_SCALAR] | None = None
    score: str = "accuracy"
    scores: dict[str, Text] = {"accuracy": "Accuracy"}
    printed: dict[str, dict[str, float | None]] | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.kind is None) == (self.function is None):
            raise ValueError("expected either `kind` or `function`")
        return self

    def select_default_dim(self, runs: Any) -> Any:
        """Select the rows of a data frame at two dimensions, unless the entry has a `dim`."""
        return runs if "dim" in self.model_fields_set else runs[runs["dim"] == 2]


class TableConfig(EntryConfig):
    kind: Literal["scores", "fit_time", "ranks"] | None = None


class FigureConfig(EntryConfig):
    kind: (
        Literal[
            "embeddings",
            "inverse",
            "tree",
            "by_dimension",
            "by_size",
            "convergence",
            "fit_time",
            "sensitivity",
            "critical_difference",
        ]
        | None
    ) = None


class MeasureConfig(StrictModel):
    title: Text
    decimals: Count


def _add_default_titles(entries: dict[Any, Any]) -> Any:
    if not isinstance(entries, dict):
        return entries
    return {
        name: {"title": name} | entry if isinstance(entry, dict) else entry
        for name, entry in entries.items()
    }


_EntryName = Annotated[
    Text, Field(pattern=r"^[\w-]+$"), describe_constraint("a name of letters, digits, _ and -")
]
_ADD_TITLES = BeforeValidator(_add_default_titles)


class ReportConfig(StrictModel):
    """A report. conf/report/paper.yaml has the defaults, and describes the keys."""

    paper_layout: Boolean
    tables: Annotated[dict[_EntryName, TableConfig], _ADD_TITLES, DROP_NULL_ENTRIES] = {}
    figures: Annotated[dict[_EntryName, FigureConfig], _ADD_TITLES, DROP_NULL_ENTRIES] = {}
    measures: Annotated[dict[str, MeasureConfig], DROP_NULL_ENTRIES] = {}
    title: Text
    baseline: Annotated[str | None, describe_constraint("the name of a method, or null")]
    rivals: Annotated[
        list[str], Field(max_length=2), describe_constraint("a list of two methods, or []")
    ]
    alpha: Annotated[
        float, Field(gt=0, lt=1), describe_constraint("a number between 0 and 1, exclusive")
    ]
    published: Annotated[str | None, describe_constraint("the path of a CSV file, or null")]
    printed_methods: list[str]
    printed_settings: Arguments
    printed_protocol: Arguments
    printed_rows: dict[str, Count]
    notes: list[str]
    automatic: Boolean = True
    std: Boolean = False
    lower_is_better: Annotated[list[str], ACCEPT_SCALAR] = []

    def list_functions(self) -> list[Arguments]:
        """Return the specifications of the user's own tables and figures."""
        entries = (*self.tables.values(), *self.figures.values())
        return [entry.function for entry in entries if entry.function]
