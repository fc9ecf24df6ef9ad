"""A linear predictor: a sum of terms, and an offset."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.block import Block
from ..types import Array
from .coordinates import Coordinates
from .joint_coordinates import JointCoordinates
from .term import Term


@dataclass(frozen=True, eq=False)
class Predictor:
    """It has `width` values for each row, one for each target. Its theta is by target and coefficient.

    With joint coordinates it stands for several predictors, whose terms it holds together.
    """

    coordinates: Coordinates | JointCoordinates
    terms: tuple[Term, ...]
    width: int = 1

    @property
    def size(self) -> int:
        """Coefficients for each target."""
        return len(self.coordinates.names)

    @property
    def shape(self) -> tuple[int, int]:
        return self.width, self.size

    @cached_property
    def slopes(self) -> list[Term]:
        """Of the first predictor."""
        return [term for term in self.terms if not (term.is_intercept or term.integrated or term.predictor)]

    @cached_property
    def effects(self) -> list[Term]:
        """Group effects and smooths."""
        return [term for term in self.terms if term.integrated]

    @cached_property
    def population(self) -> Array:
        """The positions of all other coefficients."""
        return self.index(lambda term: not term.integrated)

    @cached_property
    def learned(self) -> list[Term]:
        """The terms whose scale is learned."""
        return [term for term in self.terms if term.learned]

    @cached_property
    def loc(self) -> Array:
        """The centre of each coefficient's prior."""
        loc = np.zeros(self.size)
        for term in self.terms:
            loc[term.span] = term.prior.loc
        return loc

    @cached_property
    def flat(self) -> Array:
        """The positions of the coefficients with an improper prior."""
        return self.index(lambda term: not term.proper)

    @property
    def redundant(self) -> Array:
        """The positions of coefficients that only their prior tells from the others."""
        return self.coordinates.redundant

    @property
    def first(self) -> Coordinates:
        """Those of the first predictor alone."""
        return self.coordinates.first if isinstance(self.coordinates, JointCoordinates) else self.coordinates

    @property
    def copies(self) -> int:
        """How many sets of effects each group term has: one, or one fewer than the classes."""
        joint = self.coordinates
        return len(joint.parts) if isinstance(joint, JointCoordinates) and joint.to_classes is not None else 1

    @cached_property
    def learned_slopes(self) -> list[Term]:
        """Of any predictor."""
        return [term for term in self.learned if not term.integrated]

    def index(self, chosen: Callable[[Term], object]) -> Array:
        """The positions in theta of the terms that pass a test."""
        return np.sort(np.concatenate([np.zeros(0, int), *(term.index for term in self.terms if chosen(term))]))

    def shares_covariance(self, term: Term) -> bool:
        """With several targets, a relative Normal prior has the noise's correlations."""
        return self.width > 1 and term.gaussian and term.relative

    def eta(self, design: Block, theta: Array) -> Array:
        """For a block of designed rows, and one theta or a stack. One target gets no axis of its own.

        Of several predictors, the first alone has the offset.
        """
        eta = design.columns.times(theta if self.width > 1 else theta[..., 0, :])
        if design.offset is not None:
            first = eta[..., 0, :] if design.further else eta
            first += design.offset
        return eta
