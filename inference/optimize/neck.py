"""A change of variables that takes the funnel out of a posterior with a mode at a scale of nearly zero."""

import numpy as np

from regzoo.models.types import Array

from ..density.joint import LogPosterior
from .settle import Start


class WidenedNeck:
    """Coordinates in which each coefficient under a learned scale is divided by its sd given that scale.

    They are non-centred where the scale is near zero and centred where it is large, so neither mode is a funnel.
    """

    def __init__(self, posterior: LogPosterior, start: Start) -> None:
        self.posterior, self.information = posterior, start.information.diagonal.reshape(posterior.shape)
        self.terms = posterior.model.predictor.learned
        self.loc = np.append(posterior.loc, np.zeros(posterior.unconstrained.size))

    def _widths(self, points: Array) -> Array:
        parameters, widths = self.posterior.split(points)[1], np.ones((len(points), *self.posterior.shape))
        for term in self.terms:
            widths[..., term.span] = (term.spread(parameters) ** -2.0 + self.information[:, term.span]) ** -0.5
        return np.hstack([widths.reshape(len(points), -1), np.ones((len(points), self.posterior.unconstrained.size))])

    def points(self, widened: Array) -> Array:
        widths = self._widths(widened.reshape(-1, widened.shape[-1]))
        return self.loc + widened * widths.reshape(widened.shape)

    def log_density(self, widened: Array) -> Array:
        widths = self._widths(widened)
        height = self.posterior(self.loc + widened * widths) + np.log(widths).sum(axis=1)
        return np.where(np.isnan(height), -np.inf, height)

    def gradient(self, widened: Array) -> Array:
        slope = self.posterior.gradient(self.points(widened)) * self._widths(widened)
        for at in range(self.posterior.size, widened.shape[1]):
            step = 1e-5 * np.eye(1, widened.shape[1], at)
            slope[:, at] = (self.log_density(widened + step) - self.log_density(widened - step)) / 2e-5
        return slope

    def mode(self, centre: Array, root: Array) -> tuple[Array, Array]:
        """A mode's centre and the root of its precision, in these coordinates."""
        widths = self._widths(centre[None])[0]
        root = root * widths
        # A scale is known from its coefficients, not from the rows.
        for term in self.terms:
            at = self.posterior.size + self.posterior.unconstrained.span(term.scale_name).start
            root[:, at] /= np.linalg.norm(root[:, at])
        return (centre - self.loc) / widths, root
