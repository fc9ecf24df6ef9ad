"""The likelihood with the effects integrated out, for any likelihood and any penalty on the other coefficients.

It is exact under Gaussian noise. Otherwise one scalar effect is integrated by adaptive Gauss-Hermite quadrature,
and anything more by Laplace's approximation with the Fisher information.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from regzoo.models.data.columns import Columns
from regzoo.models.data.least_squares import NormalEquations
from regzoo.models.data.linear_map import as_sparse
from regzoo.models.likelihoods import Gaussian
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.terms.effects import Grouped
from regzoo.models.types import Array, Matrix, Parameters

from ..density.effects import effects_precision
from ..density.joint import Sums, sums_for
from ..density.row_sums import RowSums, design_block
from ..linalg.cholesky import PINNED, BlockedCholesky, Partition, PriorPrecision
from ..linalg.penalised import Penalty
from ..linalg.reweighted import ReweightedGram
from .newton import newton

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(25)
_LOG_NODE_WEIGHTS = (_NODES**2 / 2 + np.log(_NODE_WEIGHTS / _NODE_WEIGHTS.sum()))[:, None]
# The error left in the effects' mode, on the scale of eta. Differences of the integral magnify it.
_TOLERANCE = 1e-10
# An effect with so great a prior precision is zero.
_HELD = 1e20


def uses_quadrature(model: Model) -> bool:
    (first, *others), gaussian = model.predictor.effects, isinstance(model.likelihood, Gaussian)
    is_scalar = isinstance(first, Grouped) and not first.correlated and model.predictor.copies == 1
    return is_scalar and not (others or gaussian)


@dataclass(eq=False)
class _WithEffects:
    """Sums for Newton's method, with the effects' prior and a linear `tilt` added to the log likelihood."""

    model: Model
    sums: Sums
    precision: Matrix
    tilt: Array

    def __post_init__(self) -> None:
        # Newton's method may put another in its place, whose information makes better steps.
        self.likelihood = self.model.likelihood

    def expand(self, theta: Array, parameters: Parameters) -> tuple[float, NormalEquations]:
        sums = copy(self.sums)
        if isinstance(sums, RowSums):
            sums.likelihood = self.likelihood
        value, local = sums.expand(theta, parameters)
        equations, prior_slope = local.equations, self.precision @ theta
        slope = equations.slope(theta[None]) + self.tilt - prior_slope
        expansion = replace(equations, gram=equations.gram + self.precision, origin=theta[None], moment=slope)
        return value + (self.tilt - prior_slope / 2) @ theta, expansion


@dataclass(frozen=True, eq=False)
class Integrated:
    """The effects at their conditional mode in `theta`, and the integral."""

    theta: Array
    log_likelihood: float
    # Of the effects' information alone, with their prior's.
    factor: BlockedCholesky
    # For quadrature: eta by node and row, and each node's share of the integral by node and level.
    nodes: tuple[Array, Array] | None = None


class EffectsIntegral:
    def __init__(self, model: Model) -> None:
        self.model, self.sums, self.population = model, sums_for(model, with_prior=False), model.predictor.population
        self.gaussian = isinstance(model.likelihood, Gaussian)
        self.pinned = np.zeros(model.size)
        self.pinned[self.population] = PINNED
        # The information at the last mode, and the multiple of it that counts.
        self._last: tuple[Partition, float] | None = None

    def at(self, theta: Array, parameters: Parameters, penalty: Penalty, tilt: Array) -> Integrated:
        """At the theta that maximises the joint density, less the penalty and plus `tilt @ theta`."""
        model = self.model
        prior, log_root = effects_precision(model, parameters, 1)
        mode = None if penalty.l1.any() else self._nearby_mode(theta, parameters, prior, penalty, tilt)
        if mode is None:
            sums = _WithEffects(model, self.sums, prior.as_sparse(), tilt)
            mode = newton(sums, penalty, theta, parameters, 1e-6)[0]  # type: ignore[arg-type]
        self._last = self._information(mode, parameters)
        factor, nodes = _factor(self._last, prior, self.pinned), None
        value = self.sums.value(mode[None], parameters).item() - prior.times(mode[None])[0] @ mode / 2
        value += log_root[0] - np.log(factor.pivots[0, self.pinned == 0]).sum()
        if self.gaussian:
            value += 0.5 * (model.moments.log_weight - model.n * np.log(2 * np.pi))
        elif uses_quadrature(model):
            etas, log_parts = self._at_nodes(mode, parameters, factor)
            parts = np.exp(log_parts - log_parts.max(axis=0))
            value += (log_parts.max(axis=0) + np.log(parts.sum(axis=0))).sum()
            nodes = etas, parts / parts.sum(axis=0)
        return Integrated(mode, float(value), factor, nodes)

    def information(self, found: Integrated, parameters: Parameters) -> NormalEquations:
        """Of the joint density."""
        prior = effects_precision(self.model, parameters, 1)[0].as_sparse()
        return _WithEffects(self.model, self.sums, prior, 0 * found.theta).expand(found.theta, parameters)[1]

    def _nearby_mode(
        self, theta: Array, parameters: Parameters, prior: PriorPrecision, penalty: Penalty, tilt: Array
    ) -> Array | None:
        """By steps that keep an earlier information for as long as they shrink fast. None if they do not shrink."""
        theta = np.where(penalty.l2 >= PINNED, penalty.loc, np.where(prior.diagonal[0] > _HELD, 0.0, theta))
        factor = _factor(self._last or self._information(theta, parameters), prior, penalty.l2)
        metric = self.model.least_squares.diagonal / (self.model.moments.weight * parameters.get(SIGMA, 1.0) ** 2)
        previous = np.inf
        for count in range(40):
            slope = self.sums.gradient(theta[None], parameters) - prior.times(theta[None])
            step = factor.solve(slope[None] + tilt - penalty.l2 * (theta - penalty.loc))[0, 0]
            theta, length = theta + step, np.sqrt(metric @ step**2)
            if not length < min(0.8 * previous, 3.0):
                return None
            # The next step would be shorter than this one as this is than the last.
            if length * (length / previous if count else 1.0) < _TOLERANCE:
                return theta
            if length > 0.03 or (length > 0.01 * previous and count < 4):
                factor = _factor(self._information(theta, parameters), prior, penalty.l2)
            previous = length
        return None

    def _information(self, theta: Array, parameters: Parameters) -> tuple[Partition, float]:
        model = self.model
        if self.gaussian:
            parts = self._last[0] if self._last else Partition.of(model.least_squares.equations)
            return parts, parameters[SIGMA] ** -2.0
        design = design_block(model)
        eta = model.predictor.eta(design, theta[None])
        weights = model.likelihood.information(eta, design, parameters)
        if model.likelihood.stacked:
            return Partition.of(replace(model.least_squares.equations, gram=design.columns.gram(weights))), 1.0
        return self._gram.at(np.broadcast_to(weights, eta.shape)), 1.0

    @cached_property
    def _gram(self) -> ReweightedGram:
        design = design_block(self.model)
        return ReweightedGram(Columns(design.x, design.indexed), self.model.least_squares.equations)

    @cached_property
    def _rows(self) -> sparse.csr_array:
        return as_sparse(design_block(self.model).columns.matrix)

    def tilt(self, found: Integrated, parameters: Parameters) -> Array:
        """What the slope of the integral in the other coefficients has beyond that of the joint density."""
        model, tilt = self.model, np.zeros(self.model.size)
        if self.gaussian:
            return tilt
        design, likelihood = design_block(model), model.likelihood
        eta, columns = model.predictor.eta(design, found.theta[None]), design.columns
        if found.nodes:
            etas, shares = found.nodes
            scores = likelihood.score(etas, design, parameters)
            by_row = np.einsum("nr,n...r->...r", shares.take(self._levels, axis=1), scores)
            by_row -= likelihood.score(eta, design, parameters)
        else:
            # The log determinant changes with eta, which the coefficients move directly and through the effects' mode.
            def information(at: Array) -> Array:
                return likelihood.information(at, design, parameters)

            count = eta.size // len(design)
            slopes = likelihood.slopes(information, eta, parameters, 10).reshape(count, count, count, -1)
            direct = -0.5 * np.einsum("abcr,abr->cr", slopes, self._covariances(found.factor, count)).reshape(eta.shape)
            moved = columns.times(found.factor.solve(columns.transposed_times(direct)[None, None])[0, 0])
            through = np.einsum("abr,br->ar", information(eta).reshape(count, count, -1), moved.reshape(count, -1))
            by_row = direct - through.reshape(eta.shape)
        tilt[self.population] = columns.transposed_times(by_row)[self.population]
        return tilt

    def _covariances(self, factor: BlockedCholesky, count: int) -> Array:
        """Of each row's predictors with each other, given the population's coefficients."""
        rows = self._rows.shape[0] // count
        parts = [self._rows[at * rows : (at + 1) * rows] for at in range(count)] if count > 1 else [self._rows]
        cov = np.zeros((count, count, rows))
        for at, part in enumerate(parts):
            cov[at, at] = factor.variance(part)[0]
        for a, b in combinations(range(count), 2):
            cov[a, b] = cov[b, a] = (factor.variance(parts[a] + parts[b])[0] - cov[a, a] - cov[b, b]) / 2
        return cov

    @cached_property
    def _levels(self) -> Array:
        """For one scalar effect, each row's level."""
        design, term = design_block(self.model), self.model.predictor.effects[0]
        indexed = (design.further[0] if term.predictor else design).indexed
        assert indexed is not None
        # Its columns come last.
        return indexed.positions[:, -1] - (indexed.size - len(term))

    @cached_property
    def _multipliers(self) -> Array:
        """What each row's eta gains by a unit of its level's effect."""
        ones = np.zeros(self.model.size)
        ones[self.model.predictor.effects[0].span] = 1
        return design_block(self.model).columns.times(ones)

    def _at_nodes(self, theta: Array, parameters: Parameters, factor: BlockedCholesky) -> tuple[Array, Array]:
        """Eta by node and row; and by node and level, the log of each node's part in the ratio to Laplace's value."""
        model, term, design = self.model, self.model.predictor.effects[0], design_block(self.model)
        level, mode = self._levels, theta[term.span]
        shifts = _NODES[:, None] / factor.pivots[0, term.span]
        eta = model.predictor.eta(design, theta[None])
        by_row = shifts.take(level, axis=1)
        etas = eta + (by_row[:, None] if model.likelihood.stacked else by_row) * self._multipliers
        by_row = model.likelihood.log_density(etas, design, parameters)
        by_level = np.array([np.bincount(level, own, len(mode)) for own in by_row])
        # The middle node is the mode.
        by_level -= by_level[len(_NODES) // 2] + shifts * (mode + shifts / 2) / term.spread(parameters) ** 2
        return etas, by_level + _LOG_NODE_WEIGHTS


def _factor(information: tuple[Partition, float], prior: PriorPrecision, diagonal: Array) -> BlockedCholesky:
    parts, weight = information
    return BlockedCholesky(parts, PriorPrecision(prior.diagonal + diagonal, prior.coupled), weight)
