"""The sizes that leave-one-out passed over, which say how far off the chosen one may be."""

from dataclasses import dataclass

import numpy as np

from ..data.block import Block
from ..data.columns import Columns
from ..types import Array
from .bases.base import Basis


@dataclass(frozen=True, eq=False)
class Rivals:
    """Each rival's fit less the chosen one's, scaled so that the squares add up to a variance.

    Attributes:
        basis: That of the largest rival, whose features hold those of the others.
        gaps: By rival and target, on a column of ones, those features, and the indexed columns.
        coef_variance: What they add to the variance of the chosen model's coefficients, by target and term.
    """

    basis: Basis
    gaps: Array
    coef_variance: Array

    def variance(self, design: Block) -> Array:
        """What they add to the variance of eta, by target and designed row."""
        assert design.encoded is not None
        dense = np.column_stack([np.ones(len(design)), self.basis.features(design.encoded)])
        return (Columns(dense, design.indexed).times(self.gaps) ** 2).sum(axis=0)
