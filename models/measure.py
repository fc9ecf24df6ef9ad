"""One pass over the rows for each predictor, which gives their moments."""

from dataclasses import dataclass, replace

import numpy as np

from .data.block import Block, Dropped
from .data.moments import Moments, summarise
from .data.rows import FurtherRows, Rows
from .errors import DataError, NoAnswerError
from .formula.declare import require_rows
from .formula.encoder import Encoder
from .likelihoods import Gaussian, Likelihood
from .model import Model
from .terms.bases import Identity
from .terms.bases.base import Basis
from .terms.coordinates import features_of
from .types import Array

# A column whose sd is this small beside its mean varies only by rounding.
_ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class Measured:
    """The data, and their moments under a basis and a likelihood."""

    encoder: Encoder
    rows: Rows
    dropped: Dropped
    moments: Moments

    @classmethod
    def of(cls, model: Model) -> "Measured":
        return cls(model.encoder, model.rows, model.dropped, model.moments)

    def further(self, number: int) -> "Measured":
        encoder = list(self.encoder.further.values())[number]
        return Measured(encoder, FurtherRows(self.rows, number), self.dropped, self.moments.further[number])


def measure(encoder: Encoder, rows: Rows, basis: Basis, likelihood: Likelihood) -> Measured:
    has_effects = any(own.groups or own.splines for own in (encoder, *encoder.further.values()))
    if has_effects and not (rows.in_memory or isinstance(likelihood, Gaussian)):
        raise NoAnswerError(
            "On partitioned data, group effects and smooths need Gaussian noise, for which one pass gives all the "
            f"cross-products. The {type(likelihood).__name__} likelihood would read the rows again for every value of "
            "the effects. Build the model from data.compute(), or from a sample of the groups."
        )
    moments, dropped = _moments(encoder, rows, basis, likelihood)
    further = [
        _moments(own, FurtherRows(rows, number), Identity(), likelihood)[0]
        for number, own in enumerate(encoder.further.values())
    ]
    return Measured(encoder, rows, dropped, replace(moments, further=tuple(further)) if further else moments)


def _moments(encoder: Encoder, rows: Rows, basis: Basis, likelihood: Likelihood) -> tuple[Moments, Dropped]:
    def columns(tile: Block) -> tuple[Array, Array]:
        y = tile.y - tile.offset[:, None] if likelihood.additive and tile.offset is not None else tile.y
        per_trial = y if tile.trials is None else y / tile.trials[:, None]
        return features_of(tile.x, basis, encoder.spline_columns), per_trial

    def moments_of(block: Block) -> tuple[Moments, Dropped]:
        if block.trials is None:
            return summarise(block, columns), block.dropped
        # A row of so many trials counts as so many rows.
        tried = block if block.trials.all() else block[block.trials > 0]
        moments = summarise(replace(tried, weights=tried.observations), columns)
        return replace(moments, count=len(block) if len(tried) else 0), block.dropped

    moments, dropped = rows.reduce(moments_of)
    require_rows(moments.count, dropped)
    with np.errstate(over="ignore"):
        sd = moments.sd
    if not np.isfinite(sd).all() or moments.root[:, sd < 1e-140].any():
        raise DataError("Some values are too large or too small to square in floating point. Change their units.")
    constant = (sd > 0) & (sd <= _ROUNDING * np.abs(moments.mean))
    if constant.any():
        moments = replace(moments, root=np.where(constant, 0.0, moments.root))
    return moments, dropped
