"""A defensive proposal around one mode: its heavy tails keep the importance weights bounded."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp

from regzoo.models.types import Array

from .preconditioner import Preconditioner

_DOF = 4.0
_T_SCALE = 1.5
_TAIL_SCALE = 3.0
# A tail is long if, so many sds out, its log density exceeds a standard Normal's by so much.
_PROBE_SDS = np.array([4.0, 7.0])
_PROBE_EXCESS = np.array([1.5, 12.0])


@dataclass(frozen=True, eq=False)
class Proposal:
    """In preconditioned coordinates, a mixture of a standard Normal, a wider Student-t and a part for each long tail.

    In many dimensions the Student-t seldom points along any one long tail. So each of `long_tails`, which are unit
    rows, has a part of its own: half a Student-t in that direction, and a standard Normal across it.
    """

    preconditioner: Preconditioner
    t_share: float
    long_tails: Array

    @classmethod
    def around(cls, preconditioner: Preconditioner, t_share: float) -> "Proposal":
        """Probe both tails of each parameter, and of the direction in which all coefficients grow in proportion."""
        directions = preconditioner.parameter_directions()
        coefficients = preconditioner.centre[: preconditioner.target.coefficients]
        if coefficients.any():
            growth = coefficients @ preconditioner.inverse_axes[: len(coefficients)]
            directions = np.vstack([directions, growth / np.linalg.norm(growth)])
        directions = np.vstack([directions, -directions])
        probes = [np.zeros_like(directions[0]), *(sds * directions for sds in _PROBE_SDS)]
        heights = preconditioner.log_density(np.vstack(probes))
        excess = heights[1:].reshape(len(_PROBE_SDS), -1).T - heights[0] + _PROBE_SDS**2 / 2
        return cls(preconditioner, t_share, directions[np.any(excess > _PROBE_EXCESS, axis=1)])

    def moment_matched(self, points: Array, weights: Array) -> "Proposal":
        """A proposal whose Student-t has the weighted points' mean as its centre, and their covariance as its scale."""
        old = self.preconditioner
        z = (points - old.centre) @ old.inverse_axes
        covariance = np.atleast_2d(np.cov(z.T, aweights=weights, bias=True)) + 0.01 * np.eye(z.shape[1])
        axes = np.linalg.cholesky(covariance).T @ old.axes / _T_SCALE
        return Proposal(Preconditioner(old.target, weights @ points, axes), self.t_share, self.long_tails[:0])

    @property
    def _tail_share(self) -> float:
        return min(0.06 * len(self.long_tails), 0.12, (1 - self.t_share) / 2)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Rows of z, the preconditioned coordinates."""
        z = rng.standard_normal((count, self.long_tails.shape[1]))
        part = rng.random(count)
        from_t = part < self.t_share
        z[from_t] *= _T_SCALE * np.sqrt(_DOF / rng.chisquare(_DOF, (from_t.sum(), 1)))
        from_tail = np.flatnonzero(part > 1 - self._tail_share)
        if len(from_tail):
            directions = self.long_tails[rng.integers(len(self.long_tails), size=len(from_tail))]
            along = _TAIL_SCALE * np.abs(rng.standard_t(_DOF, len(from_tail)))
            z[from_tail] += directions * (along - np.einsum("ij,ij->i", z[from_tail], directions))[:, None]
        return z

    def log_density(self, z: Array) -> Array:
        """The normalised density of the points that z stands for."""
        squares, size = np.einsum("ij,ij->i", z, z), z.shape[1]
        normal = _log_normal(squares, size)
        total = np.logaddexp(
            math.log(1 - self.t_share - self._tail_share) + normal,
            math.log(self.t_share) + _log_t(squares, size, _T_SCALE),
        )
        if len(self.long_tails):
            along = z @ self.long_tails.T
            half_t = np.where(along > 0, math.log(2) + _log_t(along**2, 1, _TAIL_SCALE), -np.inf)
            tails = normal + logsumexp(half_t - _log_normal(along**2, 1), axis=1)
            total = np.logaddexp(total, math.log(self._tail_share / len(self.long_tails)) + tails)
        return total - self.preconditioner.log_jacobian(z)


def _log_normal(squares: Array, size: int) -> Array:
    return -(squares + size * math.log(2 * math.pi)) / 2


def _log_t(squares: Array, size: int, scale: float) -> Array:
    spread = _DOF * scale**2
    constant = gammaln((_DOF + size) / 2) - gammaln(_DOF / 2) - size / 2 * math.log(spread * math.pi)
    return constant - (_DOF + size) / 2 * np.log1p(squares / spread)
