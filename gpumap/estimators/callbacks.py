"""What the `callback` of `GPUMAP` receives."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gpumap.mapping import Mapping


@dataclass(frozen=True)
class GenerationState:
    """One generation of a fit. Its numbers are those of its entry in `history_`.

    Attributes
    ----------
    generation : int
        Its index; 0 for the initial population.
    cost : float
        The cost of its best individual, without the `parsimony` penalty.
    nodes : int
        The size of that individual.
    mean_nodes : float
        The mean size in the population.
    build_mapping : callable
        Returns the `Mapping` of that individual. It takes no arguments.
    """

    generation: int
    cost: float
    nodes: int
    mean_nodes: float
    build_mapping: Callable[[], Mapping] = field(repr=False, compare=False)
