"""A standard Normal proposal with guards, which keep its weights bounded in tails heavier than its own."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp

from regzoo.models.types import Array

from .preconditioner import Whitened

_DOF = 4.0
WIDTH = 1.5
_RAY_WIDTH = 3.0
# A tail is heavy if, this many sds out, its log weight has risen by this much.
_PROBES = {4.0: 1.5, 7.0: 12.0}


@dataclass(frozen=True, eq=False)
class Proposal:
    """`share` of the points come from a Student-t, and a few more are stretched along one of `rays`.

    In many dimensions the Student-t cannot find one long tail, such as a rare level gives. A ray can.
    """

    share: float
    rays: Array

    @classmethod
    def guarding(cls, target: Whitened, share: float) -> "Proposal":
        """Probe both tails of each parameter, and the direction in which all coefficients grow together."""
        growth = np.where(np.arange(len(target.centre)) < target.posterior.size, target.centre, 0) + 1e-100
        growth = np.linalg.solve(target.axes.T, growth)
        rays = np.vstack([target.parameter_directions(), growth / np.linalg.norm(growth)])
        rays, distances = np.vstack([rays, -rays]), np.array(list(_PROBES))[:, None]
        heights = target.log_density(np.vstack([0 * rays[0], *(distances[:, :, None] * rays)]))
        rise = heights[1:].reshape(len(distances), -1) - heights[0] + distances**2 / 2
        return cls(share, rays[np.any(list(_PROBES.values()) < rise.T, axis=1)])

    @property
    def _ray_share(self) -> float:
        return min(0.06 * len(self.rays), 0.12, (1 - self.share) / 2)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        z, kind = rng.standard_normal((count, self.rays.shape[1])), rng.random(count)
        wide, stretched = kind < self.share, np.flatnonzero(kind > 1 - self._ray_share)
        z[wide] *= WIDTH * np.sqrt(_DOF / rng.chisquare(_DOF, (wide.sum(), 1)))
        if len(stretched):
            rays = self.rays[rng.integers(len(self.rays), size=len(stretched))]
            along = _RAY_WIDTH * np.abs(rng.standard_t(_DOF, len(stretched)))
            z[stretched] += rays * (along - np.einsum("ij,ij->i", z[stretched], rays))[:, None]
        return z

    def log_density(self, z: Array) -> Array:
        squares, size = np.einsum("ij,ij->i", z, z), z.shape[1]
        normal = -squares / 2 - size / 2 * math.log(2 * math.pi)
        total = np.logaddexp(
            normal + math.log(1 - self.share - self._ray_share),
            _log_t(squares, size, WIDTH) + math.log(self.share),
        )
        if not len(self.rays):
            return total
        along = z @ self.rays.T
        # Along a ray, half a Student-t takes the place of the Normal.
        swap = np.where(along > 0, _log_t(along**2, 1, _RAY_WIDTH) + along**2 / 2, -np.inf)
        weight = 2 * math.sqrt(2 * math.pi) * self._ray_share / len(self.rays)
        return np.logaddexp(total, normal + logsumexp(swap, axis=1) + math.log(weight))


def _log_t(squares: Array, size: int, width: float) -> Array:
    spread = _DOF * width**2
    constant = gammaln((_DOF + size) / 2) - gammaln(_DOF / 2) - size / 2 * math.log(spread * math.pi)
    return constant - (_DOF + size) / 2 * np.log1p(squares / spread)
