"""The options of `gpumap fit`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ColumnOptions:
    """The column selection and the handling of missing values.

    Attributes
    ----------
    label : str or None
        The name of the label column.
    features : sequence of str or None
        Names or comma-separated lists of names. None infers the features.
    ignore : sequence of str
        The columns to exclude, in the format of `features`.
    missing : {"skip", "impute", "median"} or None
        The treatment of rows with a missing number. None skips up to a tenth of the rows, and
        otherwise imputes.
    identifier : str or None
        The name of the column whose values the report shows for each row.
    """

    label: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    missing: str | None = None
    identifier: str | None = None


@dataclass(frozen=True)
class SearchOptions:
    """The estimator and its parameters.

    Attributes
    ----------
    method : {"compact", "ucost", "nrmse"}
        The search method.
    seed : int
        The random seed.
    axis_count : int or None
        None means 2, or the axis count of the file at `embedding_path`.
    max_nodes : int or None
        The mean node limit per axis, for "compact". None means "auto".
    embedding_path : Path or None
        A file with the target embedding that the formulas approximate, or a key of `obsm`.
    scaling : {"auto", "minmax", "standard", "none"}
        The scaling of the numeric features.
    metric : str or None
        The distance between rows. None means a stored neighbor graph, or else "euclidean".
    neighbor_count : int or None
        The size of a neighborhood. None means a stored neighbor graph, or else 15.
    max_features : int or None
        The maximum number of columns that the formulas read, for "compact".
    max_time : float or None
        Seconds after which the search stops improving its result.
    """

    method: str
    seed: int
    axis_count: int | None = None
    max_nodes: int | None = None
    embedding_path: Path | None = None
    scaling: str = "auto"
    metric: str | None = None
    neighbor_count: int | None = None
    max_features: int | None = None
    max_time: float | None = None

    def __post_init__(self) -> None:
        if self.max_nodes is not None and self.method != "compact":
            raise ValueError("--max-nodes needs --method compact")
        if self.max_features is not None and self.method != "compact":
            raise ValueError("--max-features needs --method compact")
        if self.metric not in (None, "euclidean") and self.method != "compact":
            raise ValueError("--metric needs --method compact")
        if self.embedding_path is not None and self.method == "ucost":
            raise ValueError("--embedding needs --method compact or nrmse")
