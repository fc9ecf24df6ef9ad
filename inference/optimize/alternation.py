"""From one start to a joint mode, by maximising over theta and the likelihood's parameters in turn."""

from dataclasses import dataclass

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.likelihoods.amounts import Dispersed
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.likelihoods.normal import CORR
from regzoo.models.model import Model
from regzoo.models.parameters import Unconstrained
from regzoo.models.types import Array, Parameters

from ..density.coupling import cross_slopes, drift
from ..density.gaussian import GaussianSums
from ..density.joint import sums_for, term_log_prior
from ..linalg.penalised import Penalty
from .ascend import ascend, ascend_sparingly
from .conditional import conditional_mode, correlated_mode
from .initial import Point
from .mode import Mode
from .newton import NotConverged, warm_start
from .penalty import no_penalties, prior_penalties, tuned_term
from .resistant import may_ignore_rows

_MOST_ROUNDS = 500
# Tolerances for theta, on the scale of eta.
_ROUGH, _EXACT = 0.1, 1e-8
# With more rows, the height at a point costs more than the call that asks for it.
_MANY_ROWS = 1000
_ROUNDING = 1e-15
# After a smaller move of the parameters, theta follows them much as it did before.
_SAME_DRIFTS = 0.1


@dataclass(frozen=True, eq=False)
class Found:
    mode: Mode
    penalties: list[Penalty]


class Runaway(NotConverged):
    """A parameter runs to infinity, where the density tends to `height` or more."""

    height = -np.inf


def prior_curvature(theta: Array, penalties: list[Penalty]) -> Array:
    return np.array([penalty.curvature(own) for penalty, own in zip(penalties, theta, strict=True)])


class Search:
    def __init__(self, model: Model, strengths: Array | None, with_prior: bool) -> None:
        self.model, self.strengths, self.with_prior = model, strengths, with_prior
        self.sums = sums_for(model, with_prior)
        self.unconstrained = Unconstrained(own for own in model.noise if own.learned)
        self.tuned = None if strengths is None else tuned_term(model)
        self.no_prior = no_penalties(model)

    def climb(self, start: Point, cold: bool) -> Found:
        theta, parameters = start
        first = free = self.unconstrained.free(parameters)
        previous_move, drifts = np.zeros(len(free)), None
        # While the parameters still move far, theta need not be exact. That could lead heavy tails to another mode.
        hurried = bool(len(free)) and not (may_ignore_rows(self.model) or isinstance(self.sums, GaussianSums))
        tolerance = _ROUGH if hurried else _EXACT
        for count in range(_MOST_ROUNDS):
            parameters = parameters | self.unconstrained.point(free)
            self._refuse_rounding(parameters)
            try:
                found = self._conditional(theta, parameters, count == 0 and cold, tolerance)
            except NotConverged:
                # On its way to zero, a parameter can defeat Newton's method before it reaches the limit.
                self._refuse_runaway(4 * (free - first))
                raise
            theta = found.mode.theta
            if not len(free):
                return found
            if count == 0 and cold and (rough := self._by_moments(found.mode)) is not None:
                free = rough
                continue
            # Under a lasso even a small move can take a coefficient to zero, where it follows nothing.
            if drifts is None or np.abs(previous_move).max() > _SAME_DRIFTS or found.penalties[0].l1.any():
                drifts = self._drifts(found.mode, free)
            move = self._move(found, free, drifts)
            size, previous_size = np.abs(move).max(), np.abs(previous_move).max()
            # Large counts leave rounding errors in the height, below which moves no longer shrink.
            if tolerance == _EXACT and (size < _EXACT or previous_size <= size < 1e-5 * (count > 8)):
                return found
            if drifts is None:
                free = free + move * _extrapolation(move, previous_move, count)
            else:
                theta, free = theta + move @ drifts, free + move
            if hurried and size < 1e-3 and size**2 <= _EXACT * previous_size:
                # Moves shrink at least as fast as the last two did, so the next would be negligible.
                return self._conditional(theta, parameters | self.unconstrained.point(free), False, _EXACT)
            previous_move = move
            tolerance = float(np.clip(size / 10, _EXACT, _ROUGH)) if hurried and count < 8 else _EXACT
            self._refuse_runaway(free - first, found)
        names = ", ".join(own.name for own, _ in self.unconstrained.spans)
        raise NotConverged(f"the search over {names} did not settle. Fix them at chosen values.")

    def _by_moments(self, mode: Mode) -> Array | None:
        """The unconstrained parameters that match the spread of the residuals, if the likelihood can give them."""
        likelihood = self.model.likelihood
        if not isinstance(likelihood, Dispersed) or isinstance(self.sums, GaussianSums):
            return None

        def squares(tile: Block) -> Array:
            eta = self.model.predictor.eta(tile, mode.theta)
            pearson = (tile.response - likelihood.mean(eta)) ** 2 / likelihood.variance(eta, mode.parameters)
            return likelihood.repeated(pearson, tile).sum()

        # A near-exact fit is approached in the usual steps, which notice if it is exact.
        ratio = float(np.clip(self.sums.over_tiles(squares) / self.model.moments.weight, 1e-4, 10))
        return self.unconstrained.free(likelihood.with_variance_times(ratio, mode.parameters)) if ratio > 0 else None

    def _drifts(self, mode: Mode, free: Array) -> Array | None:
        """How theta follows each of the likelihood's parameters, if they are not orthogonal to it."""
        if self.model.likelihood.orthogonal or isinstance(self.sums, GaussianSums) or mode.information is None:
            return None
        return drift(mode.information, mode.curvature[0], cross_slopes(self.sums, mode.theta[0], free))

    def _move(self, found: Found, free: Array, drifts: Array | None) -> Array:
        """A step in the likelihood's parameters."""
        if drifts is None:
            return ascend(lambda points: self._height(found, points), free) - free
        mode, penalty = found.mode, found.penalties[0]

        def along_the_ridge(points: Array) -> Array:
            moved = mode.theta + (points - free) @ drifts
            return self._height(found, points, moved) - np.array(list(map(penalty, moved)))

        return (ascend_sparingly if self.model.n > _MANY_ROWS else ascend)(along_the_ridge, free) - free

    def _conditional(self, theta: Array, parameters: Parameters, cold: bool, tolerance: float) -> Found:
        model, sums = self.model, self.sums
        penalties = prior_penalties(model, parameters, self.strengths) if self.with_prior else self.no_prior
        if cold and not isinstance(sums, GaussianSums):
            theta = warm_start(model, penalties[0], theta[0], parameters)[None]
        # A penalty that the user gives is on RSS / 2, which takes no account of correlations.
        if isinstance(sums, GaussianSums) and CORR in parameters and self.strengths is None:
            theta, information = correlated_mode(sums, penalties, theta, parameters), None
        else:
            theta, information = conditional_mode(sums, penalties, theta, parameters, tolerance)
        return Found(Mode(theta, parameters, prior_curvature(theta, penalties), information), penalties)

    def height(self, found: Found) -> float:
        return float(self._height(found, self.unconstrained.free(found.mode.parameters)[None])[0])

    def _height(self, found: Found, free: Array, moved: Array | None = None) -> Array:
        """The log density at theta, for a stack of the likelihood's unconstrained parameters.

        The likelihood alone may be taken at other thetas, one for each.
        """
        model, theta = self.model, found.mode.theta
        parameters = model.fixed | self.unconstrained.values(free)
        if moved is None:
            moved = np.broadcast_to(theta.ravel(), (1 if model.likelihood.sums_apart else len(free), theta.size))
        height = self.sums.value(moved, parameters)
        if not self.with_prior:
            return height
        for term in model.predictor.terms:
            if term is self.tuned:
                height = height + self._tuned_log_prior(found, parameters)
            elif term.proper:
                height = height + term_log_prior(model, term, theta, parameters)
        return height + self.unconstrained.log_prior(free, parameters)

    def _tuned_log_prior(self, found: Found, parameters: Parameters) -> Array | float:
        """Of the prior that the penalty stands for. If that is relative, it widens with Gaussian noise."""
        assert self.tuned is not None
        span, gap = self.tuned.span, np.abs(self.tuned.deviation(found.mode.theta))
        l1 = (np.array([own.l1[span] for own in found.penalties]) * gap).sum(axis=1)
        l2 = (np.array([own.l2[span] for own in found.penalties]) * gap**2).sum(axis=1) / 2
        if not isinstance(self.sums, GaussianSums):
            return -float(np.sum(l1 + l2))
        present = found.mode.parameters[SIGMA]
        if not self.tuned.relative:
            return -float(np.sum((l1 + l2) / present**2))
        sigma = parameters[SIGMA]
        return -(l1 / (present * sigma) + l2 / sigma**2 + len(self.tuned) * np.log(sigma)).sum(axis=1)

    def _refuse_rounding(self, parameters: Parameters) -> None:
        """A start may lie on a plane through many rows already, with a sigma that is only their rounding errors."""
        model = self.model
        if not (may_ignore_rows(model) and model.learned_sigma):
            return
        noise = parameters[SIGMA] * np.sqrt(model.n / model.moments.weight)
        if noise < _ROUNDING * np.hypot(model.response_mean[0], model.response_sd[0]):
            raise Runaway(f"{SIGMA} runs to zero. {model.likelihood.unbounded(SIGMA, False)}")

    def _refuse_runaway(self, moved: Array, last: Found | None = None) -> None:
        # That Gaussian noise has a mode is known beforehand, however far off it is.
        limits = (50.0, 50.0) if isinstance(self.sums, GaussianSums) else self.model.likelihood.e_folds
        if self.model.likelihood.discrete:
            # A dispersion matters until it is small beside the reciprocal of the counts.
            limits = (limits[0], max(limits[1], 9 + np.log1p(self.model.response_mean[0])))
        for parameter, span in self.unconstrained.spans:
            upward = bool(moved[span].max() > limits[0])
            if upward or moved[span].min() < -limits[1]:
                advice = self.model.likelihood.unbounded(parameter.name, upward)
                runaway = Runaway(f"{parameter.name} runs to {'infinity' if upward else 'zero'}. {advice}")
                # At zero the density may have no bound, which does not count against a mode elsewhere.
                if upward and last:
                    runaway.height = self.height(last)
                raise runaway


def _extrapolation(move: Array, previous_move: Array, count: int) -> float:
    """Moves that take turns with theta shrink by a steady ratio. Every third round, go to where they would end."""
    if count % 3 != 2:
        return 1.0
    ratio = float(move @ previous_move / (previous_move @ previous_move))
    return max(min(1 / (1 - ratio), 0.5 / np.abs(move).max()), 1.0) if 0 < ratio < 1 else 1.0
