"""What a basis does: make features of the encoded columns, and choose the coordinates that priors act on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ...types import Array, Matrix


@dataclass(frozen=True)
class Scatter:
    """What a basis may know of its features.

    Attributes:
        scatter_root: Its column products are their scatter about the mean, over rows of total `weight`.
        sd: Their sds, with 1 for a constant feature.
        centred: Whether the model has an intercept.
        flat: Whether all slopes have a flat prior, so that any coordinates give the same model.
    """

    mean: Array
    scatter_root: Array
    weight: float
    sd: Array
    centred: bool
    standardize: bool
    flat: bool

    @cached_property
    def root(self) -> Array:
        """`root.T @ root` is their covariance, with divisor n."""
        return self.scatter_root / np.sqrt(self.weight)


@dataclass(frozen=True, eq=False)
class Components:
    """Principal components: `loadings` has a row for each predictor, `variance` one for each component."""

    loadings: pd.DataFrame
    variance: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Axes:
    """Matrices that take the slopes on which priors act elsewhere. A vector stands for a diagonal matrix."""

    names: list[str]
    to_features: Matrix
    to_terms: Matrix
    to_weights: Matrix
    meaning: str
    components: Components | None = None


@dataclass(frozen=True)
class Basis:
    """The identity basis, and the parent of the others."""

    needs_spans: ClassVar[bool] = False
    # Whether priors act on combinations of all the columns, so that terms mean nothing to them.
    mixes_columns: ClassVar[bool] = False

    def prepare(self, names: Sequence[str], spans: Mapping[str, Array]) -> Self:
        """This basis with whatever it must know before it can make features."""
        return self

    def features(self, x: Array) -> Array:
        return x

    def raw_terms(self, x: Array) -> Array:
        """The columns that the reported coefficients multiply."""
        return x

    def feature_columns(self, columns: Sequence[Any]) -> list[Any]:
        """`features` column by column, in whatever arithmetic the columns have."""
        return list(columns)

    def exact_terms(self, coefficients: Sequence[Any]) -> tuple[Any, list[Any]]:
        """The constant and the term coefficients that equal these fractions on the features."""
        return 0, list(coefficients)

    def spread[T](self, values: Sequence[T]) -> list[T]:
        """One of `values`, which go with the encoded columns, for each term."""
        return list(values)

    def terms(self, names: Sequence[str]) -> list[str]:
        return list(names)

    def encoded(self, scatter: Scatter) -> tuple[Array, Array, Array]:
        """For each encoded column: the feature that is linear in it, its mean, and one unit of that feature."""
        return np.arange(len(scatter.sd)), scatter.mean, np.ones(len(scatter.sd))

    def axes(self, terms: list[str], scatter: Scatter) -> Axes:
        scale = 1 / scatter.sd if scatter.standardize else np.ones_like(scatter.sd)
        return Axes(terms, scale, scale, scale * scatter.sd, f"the predictors, {scaling(scatter)}")


@dataclass(frozen=True)
class Identity(Basis):
    """The encoded columns as they are."""


def scaling(scatter: Scatter) -> str:
    if not scatter.standardize:
        return "in their own units"
    return "standardized to mean 0 and sd 1" if scatter.centred else "scaled to sd 1"
