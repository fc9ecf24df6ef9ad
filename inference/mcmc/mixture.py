"""A mixture of proposals over any number of modes, and its adaptation by importance sampling."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, softmax

from regzoo.models.types import Array

from .proposal import Proposal

# This share is spread evenly, so that no mode goes unvisited because a pilot run underrated its mass.
_EVEN_SHARE = 0.05
_EM_STEPS = 20


@dataclass(frozen=True, eq=False)
class Mixture:
    components: list[Proposal]
    shares: Array

    @classmethod
    def even(cls, components: list[Proposal]) -> "Mixture":
        return cls(components, np.full(len(components), 1 / len(components)))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Independent points, and the mixture's log density at each."""
        if len(self.components) == 1:
            # No point need be mapped back to z.
            (only,) = self.components
            z = only.draw(count, rng)
            return only.preconditioner.points(z), only.log_density(z)
        counts = rng.multinomial(count, self.shares)
        drawn = [c.preconditioner.points(c.draw(own, rng)) for c, own in zip(self.components, counts, strict=True)]
        points = rng.permutation(np.vstack(drawn))
        return points, logsumexp(self._log_densities(points) + np.log(self.shares), axis=1)

    def _log_densities(self, points: Array) -> Array:
        """By point and component."""
        return np.column_stack([c.log_density(c.preconditioner.coordinates(points)) for c in self.components])

    def log_responsibilities(self, points: Array) -> Array:
        """The log probability that each point came from each component."""
        joint = self._log_densities(points) + np.log(self.shares)
        return joint - logsumexp(joint, axis=1, keepdims=True)

    def reweighted(self, points: Array, log_weights: Array) -> "Mixture":
        """Give each component the target's mass that it accounts for, by EM on an importance sample."""
        weights, densities = softmax(log_weights), softmax(self._log_densities(points), axis=1)
        shares = self.shares
        for _ in range(_EM_STEPS):
            masses = shares * ((weights / (densities @ shares)) @ densities)
            shares = (1 - _EVEN_SHARE) * masses + _EVEN_SHARE / len(masses)
        return replace(self, shares=shares)
