"""The likelihood with the effects integrated out, for any likelihood and any penalty on the other coefficients.

It is exact under Gaussian noise. Otherwise one scalar effect is integrated by adaptive Gauss-Hermite quadrature,
and anything more by Laplace's approximation with the Fisher information.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, softmax

from regzoo.models.data.block import Block
from regzoo.models.data.least_squares import NormalEquations
from regzoo.models.data.linear_map import as_sparse
from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.terms.effects import Grouped
from regzoo.models.types import Array, Matrix, Parameters

from ..density.effects import effects_precision
from ..density.joint import Sums, sums_for
from ..density.row_sums import design_block
from ..linalg.cholesky import PINNED, BlockedCholesky, Partition
from ..linalg.penalised import Penalty
from .newton import newton

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(25)


def uses_quadrature(model: Model) -> bool:
    (first, *others), gaussian = model.predictor.effects, isinstance(model.likelihood, Gaussian)
    return not (others or gaussian) and isinstance(first, Grouped) and not first.correlated


@dataclass(frozen=True, eq=False)
class _WithEffects:
    """Sums for Newton's method, with the effects' prior and a linear `tilt` added to the log likelihood."""

    model: Model
    sums: Sums
    precision: Matrix
    tilt: Array

    def expand(self, theta: Array, parameters: Parameters) -> tuple[float, NormalEquations]:
        value, local = self.sums.expand(theta, parameters)
        equations, prior_slope = local.equations, self.precision @ theta
        slope = equations.slope(theta[None]) + self.tilt - prior_slope
        expansion = replace(equations, gram=equations.gram + self.precision, origin=theta[None], moment=slope)
        return value + (self.tilt - prior_slope / 2) @ theta, expansion


@dataclass(frozen=True, eq=False)
class Integrated:
    """The effects at their conditional mode in `theta`, the information there with their prior's, and the integral."""

    theta: Array
    information: NormalEquations
    log_likelihood: float
    # Of the effects' information alone.
    factor: BlockedCholesky


class EffectsIntegral:
    def __init__(self, model: Model) -> None:
        self.model, self.sums, self.population = model, sums_for(model, with_prior=False), model.predictor.population
        self.gaussian = isinstance(model.likelihood, Gaussian)

    def at(self, theta: Array, parameters: Parameters, penalty: Penalty, tilt: Array) -> Integrated:
        """At the theta that maximises the joint density, less the penalty and plus `tilt @ theta`."""
        model = self.model
        prior, log_root = effects_precision(model, parameters, 1)
        sums = _WithEffects(model, self.sums, prior.as_sparse(), tilt)
        theta = newton(sums, penalty, theta, parameters, 1e-6)[0]  # type: ignore[arg-type]
        value, information = sums.expand(theta, parameters)
        pinned = np.zeros((1, model.size))
        pinned[0, self.population] = PINNED
        factor = BlockedCholesky(Partition.of(information), pinned)
        value += log_root[0] - np.log(np.delete(factor.pivots[0], self.population)).sum() - tilt @ theta
        if self.gaussian:
            value += 0.5 * (model.moments.log_weight - model.n * np.log(2 * np.pi))
        elif uses_quadrature(model):
            value += logsumexp(self._at_nodes(theta, parameters, factor)[1], axis=0).sum()
        return Integrated(theta, information, float(value), factor)

    def tilt(self, found: Integrated, parameters: Parameters) -> Array:
        """What the slope of the integral in the other coefficients has beyond that of the joint density."""
        model, tilt = self.model, np.zeros(self.model.size)
        if self.gaussian:
            return tilt
        design, likelihood = design_block(model), model.likelihood
        eta, columns = model.predictor.eta(design, found.theta[None]), design.columns
        if uses_quadrature(model):
            etas, log_weights = self._at_nodes(found.theta, parameters, found.factor)
            weights = softmax(log_weights, axis=0)[:, self._levels(design)[0]]
            by_row = (weights * likelihood.score(etas, design, parameters)).sum(axis=0)
            by_row -= likelihood.score(eta, design, parameters)
        else:
            # The log determinant changes with eta, which the coefficients move directly and through the effects' mode.
            up, here, down = (likelihood.information(eta + step, design, parameters) for step in (1e-4, 0, -1e-4))
            direct = -0.5 * (up - down) / 2e-4 * found.factor.variance(as_sparse(columns.matrix))[0]
            by_row = direct - here * columns.times(
                found.factor.solve(columns.transposed_times(direct)[None, None])[0, 0]
            )
        tilt[self.population] = columns.transposed_times(by_row)[self.population]
        return tilt

    def _levels(self, design: Block) -> tuple[Array, Array]:
        """For one scalar effect, each row's level and multiplier."""
        assert design.indexed is not None
        first = self.model.predictor.effects[0].index[0] - design.x.shape[1]
        return design.indexed.positions[:, -1] - first, design.indexed.values[:, -1]

    def _at_nodes(self, theta: Array, parameters: Parameters, factor: BlockedCholesky) -> tuple[Array, Array]:
        """Eta by node and row; and by node and level, the log of each node's part in the ratio to Laplace's value."""
        model, term, design = self.model, self.model.predictor.effects[0], design_block(self.model)
        (level, multiplier), mode = self._levels(design), theta[term.span]
        shifts = _NODES[:, None] / factor.pivots[0, term.span]
        eta = model.predictor.eta(design, theta[None])
        etas = eta + shifts[:, level] * multiplier
        gain = model.likelihood.log_density(etas, design, parameters) - model.likelihood.log_density(
            eta, design, parameters
        )
        by_level = np.array([np.bincount(level, own, len(mode)) for own in gain])
        by_level -= shifts * (mode + shifts / 2) / term.spread(parameters) ** 2
        return etas, by_level + (_NODES**2 / 2 + np.log(_NODE_WEIGHTS / _NODE_WEIGHTS.sum()))[:, None]
