"""Mappings: evaluation, printing, serialization and export."""

from gpumap.mapping.formula import Feature, Formula, Imputation, Term
from gpumap.mapping.loading import load
from gpumap.mapping.model import Mapping
from gpumap.mapping.operators import DEFAULT_PRIMITIVES
from gpumap.mapping.primitives import Primitive
from gpumap.mapping.scaling import Scaling
from gpumap.mapping.transforms import CategoricalTransform, Indicator, NumericTransform

__all__ = [
    "DEFAULT_PRIMITIVES",
    "CategoricalTransform",
    "Feature",
    "Formula",
    "Imputation",
    "Indicator",
    "Mapping",
    "NumericTransform",
    "Primitive",
    "Scaling",
    "Term",
    "load",
]
