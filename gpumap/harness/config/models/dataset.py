"""The model of a file in conf/dataset/."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gpumap.harness.config.fields import (
    ACCEPT_SCALAR,
    Boolean,
    Name,
    PositiveCount,
    StrictModel,
    Text,
    describe_constraint,
)


class OpenMLConfig(StrictModel):
    id: PositiveCount | None = None
    views: dict[Text, PositiveCount] | None = None
    rows: str | None = None
    last_rows: PositiveCount | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_id(cls, content: Any) -> Any:
        return content if isinstance(content, dict) else {"id": content}

    @model_validator(mode="after")
    def _check_id(self) -> Self:
        if self.id is None and not self.views:
            raise ValueError("`id` or `views` is required")
        return self


class PinnedFile(StrictModel):
    path: str
    sha256: Annotated[
        str, Field(pattern="^[0-9a-f]{64}$"), describe_constraint("64 hexadecimal digits")
    ]


class ColumnPatterns(StrictModel):
    """Column names: each of `patterns`, formatted with each number from 1 to `count`."""

    patterns: list[str]
    count: PositiveCount


class PinnedConfig(StrictModel):
    repository: str
    commit: str
    files: Annotated[list[PinnedFile], Field(min_length=1)]
    columns: list[
        Annotated[Text | ColumnPatterns, describe_constraint("a name, or `patterns` and `count`")]
    ]
    classes: dict[Text, Text] | None = None


class ReadingConfig(StrictModel):
    """The keys that determine how a data set's source is read."""

    sep: Text | None = None
    encoding: Text | None = None
    sheet: Text | None = None
    decimal: Literal[".", ","] | None = None
    header: Boolean | None = None
    label: Text | None = None
    ignore: Annotated[list[Text], ACCEPT_SCALAR] = []
    drop_incomplete: Boolean = False


class DatasetConfig(ReadingConfig):
    """A data set. The manual's reference of data sets defines the keys."""

    name: Name
    title: Text | None = None
    like: Name | None = None
    file: Text | None = None
    bundled: str | None = None
    pinned: PinnedConfig | None = None
    openml: OpenMLConfig | None = None
    last_rows: PositiveCount | None = None

    @property
    def base_name(self) -> str:
        """The name of the YAML file that defines it."""
        return self.like or self.name

    @property
    def label_column(self) -> str:
        return "class" if self.label is None else self.label
