"""A change of variables for the gaps between cutpoints.

Where a predictor separates two levels, its slope and their gap grow together. That ridge is straight in the gap,
and curved in its log.
"""

import numpy as np

from regzoo.models.likelihoods.links import logistic, softplus
from regzoo.models.likelihoods.ordinal import GAPS
from regzoo.models.types import Array

from ..density.joint import LogPosterior


class WideGaps:
    """Each gap is the softplus of its coordinate, which is the log of a narrow gap and a wide one itself."""

    def __init__(self, posterior: LogPosterior) -> None:
        span = posterior.unconstrained.span(GAPS)
        self.posterior, self.gaps = posterior, slice(posterior.size + span.start, posterior.size + span.stop)

    def points(self, coordinates: Array) -> Array:
        points = coordinates.copy()
        points[..., self.gaps] = np.log(softplus(coordinates[..., self.gaps]))
        return points

    def _stretch(self, coordinates: Array) -> Array:
        """The slope of each log gap in its coordinate."""
        return logistic(coordinates[..., self.gaps]) / softplus(coordinates[..., self.gaps])

    def log_density(self, coordinates: Array) -> Array:
        height = self.posterior(self.points(coordinates)) + np.log(self._stretch(coordinates)).sum(axis=1)
        return np.where(np.isfinite(height), height, -np.inf)

    def gradient(self, coordinates: Array) -> Array:
        slope, stretch = self.posterior.gradient(self.points(coordinates)), self._stretch(coordinates)
        slope[:, self.gaps] = (slope[:, self.gaps] - 1) * stretch + logistic(-coordinates[:, self.gaps])
        return slope

    def mode(self, centre: Array, root: Array) -> tuple[Array, Array]:
        """A mode's centre and the root of its precision, in these coordinates."""
        centre, root, gaps = centre.copy(), root.copy(), np.exp(centre[self.gaps])
        centre[self.gaps] = gaps + np.log(-np.expm1(-gaps))
        root[:, self.gaps] *= self._stretch(centre)
        return centre, root
