"""The posterior of a Gaussian likelihood under flat and Normal priors, for closed forms and exact draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln, multigammaln

from regzoo.models.data.linear_map import LinearMap
from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model, remembered
from regzoo.models.parameters import Parameter
from regzoo.models.priors import PositivePrior, PowerLaw
from regzoo.models.types import Array

from ..density.joint import ONLY_IN_PYMC
from ..existence.proper import require_proper
from ..linalg.covariance import draw_chol
from ..linalg.system import ONE, GaussianSystem, gaussian_system
from .mixture import Mixture
from .quadrature import Grid


def obstacle(model: Model) -> str | None:
    """Why there is no closed form, if there is none."""
    likelihood = model.likelihood
    if not isinstance(likelihood.family, Gaussian):
        return f"no prior is conjugate to the {type(likelihood.family).__name__} likelihood"
    if not isinstance(likelihood, Gaussian):
        return "no prior is conjugate where sigma varies or the response is censored"
    for term in model.predictor.terms:
        if not term.gaussian:
            return f"the {type(term.prior).__name__} prior is not conjugate to a Gaussian likelihood"
    if not all(parameter.in_numpy for parameter in model.learned):
        return ONLY_IN_PYMC
    if _sigma_needs_quadrature(model):
        if likelihood.covariance != "isotropic":
            return "an absolute prior is not conjugate to an unknown covariance, as relative=True is"
        if model.predictor.learned:
            return "neither the scale nor sigma is conjugate, which would take a double integral"
    if len(model.predictor.learned) > 1 or any(term.correlated for term in model.predictor.terms):
        return "each learned scale or correlation would take an integral of its own"
    return None


def _sigma_needs_quadrature(model: Model) -> bool:
    absolute = any(term.proper and not term.relative for term in model.predictor.terms)
    return model.learned_sigma is not None and (absolute or not isinstance(model.learned_sigma.value, PowerLaw))


@remembered
def conjugate(model: Model) -> "Conjugate":
    if reason := obstacle(model):
        raise NoAnswerError(
            f"There is no closed form: {reason}. Use sample() for the posterior, or map_estimate() for its mode."
        )
    require_proper(model)
    likelihood = model.likelihood
    assert isinstance(likelihood, Gaussian)
    over_sigma, predictor = _sigma_needs_quadrature(model), model.predictor
    fixed, varying = np.zeros((2, model.size))
    for term in predictor.terms:
        if term.proper:
            precision = term.own_scale({term.scale_name: 1.0}) ** -2.0
            if not term.relative and not isinstance(likelihood.sigma, PositivePrior):
                precision *= likelihood.sigma**2
            varies = term.learned or (over_sigma and not term.relative)
            (varying if varies else fixed)[term.span] = precision
    return Conjugate(
        gaussian_system(model.least_squares, fixed, predictor.loc, varying if varying.any() else None),
        likelihood,
        over=model.learned_sigma if over_sigma else next((term.scale for term in predictor.learned), None),
        over_sigma=over_sigma,
        varies=bool(varying.any()),
        free_rows=model.n - len(predictor.flat),
        log_weight=model.moments.log_weight,
    )


@dataclass(frozen=True, eq=False)
class Conjugate:
    """A mixture, over u, of Normal or Student-t posteriors.

    u is the log of the one parameter that is not conjugate, `over`; with none, u is just 0.
    `free_rows` is the number of rows less the number of flat coefficients.
    """

    system: GaussianSystem
    likelihood: Gaussian
    over: Parameter | None
    over_sigma: bool
    varies: bool
    free_rows: int
    log_weight: float

    @property
    def _targets(self) -> int:
        return self.system.targets

    @property
    def _integrates_sigma(self) -> bool:
        return not self.over_sigma and isinstance(self.likelihood.sigma, PositivePrior)

    @property
    def dof(self) -> float:
        """Of each coefficient's Student-t, given u."""
        if not self._integrates_sigma:
            return math.inf
        if self.likelihood.covariance == "isotropic":
            assert isinstance(self.likelihood.sigma, PowerLaw)
            return self.free_rows * self._targets - 1 - self.likelihood.sigma.power
        return self.free_rows - (self._targets - 1) * (self.likelihood.covariance == "full")

    @property
    def _scatter_dof(self) -> float:
        """The dof behind each target's entry of the restricted scatter."""
        return self.dof / (self._targets if self.likelihood.covariance == "isotropic" else 1)

    def strength(self, u: Array) -> Array:
        """The t of the system."""
        return np.exp((2 if self.over_sigma else -2) * u) if self.varies else np.ones(len(u))

    def _sigma(self, u: Array) -> Array:
        return np.exp(u) if self.over_sigma else np.full(u.shape, self.likelihood.sigma)

    def noise(self, u: Array) -> Array:
        """The squared scale of the noise, by u and target."""
        if not self._integrates_sigma:
            return np.repeat(self._sigma(u)[:, None] ** 2, self._targets, axis=1)
        scatter = self.likelihood.restrict(self.system.scatter(self.strength(u)))
        return np.diagonal(scatter, axis1=1, axis2=2) / self._scatter_dof

    def log_joint(self, u: Array) -> Array:
        """log p(y, u), taking improper priors at the face value of their densities."""
        t, m, rows = self.strength(u), self._targets, self.free_rows
        scatter = self.system.scatter(t)
        total = m * (self.system.log_occam_factor(t) + (self.log_weight - rows * math.log(2 * math.pi)) / 2)
        if self.over is not None:
            total += self.over.log_prior(np.exp(u)[:, None]) + u
        if not self._integrates_sigma:
            sigma = self._sigma(u)
            return total - rows * m * np.log(sigma) - np.trace(scatter, axis1=1, axis2=2) / (2 * sigma**2)
        if self.likelihood.covariance == "full":
            return total + multigammaln(rows / 2, m) - rows / 2 * np.linalg.slogdet(scatter / 2)[1]
        sums = np.diagonal(scatter, axis1=1, axis2=2)
        sums = sums.sum(axis=1, keepdims=True) if self.likelihood.covariance == "isotropic" else sums
        return total + (gammaln(self.dof / 2) - math.log(2) - self.dof / 2 * np.log(sums / 2)).sum(axis=1)

    @cached_property
    def grid(self) -> Grid | None:
        if self.over is None:
            return None

        def log_variance(u: Array) -> Array:
            return np.log(self.noise(u).sum(axis=1) * self.system.rough_variance(self.strength(u)))

        spread = np.trace(self.system.scatter(ONE)[0])
        start = 0.5 * math.log(spread or 1.0) if self.over_sigma else 0.0
        with np.errstate(all="ignore"):
            return Grid.around(start, self.log_joint, log_variance)

    @cached_property
    def nodes(self) -> tuple[Array, Array]:
        """Values of u, and their posterior weights."""
        return (np.zeros(1), np.ones(1)) if self.grid is None else self.grid.nodes()

    @property
    def log_evidence(self) -> float:
        return float(self.log_joint(np.zeros(1))[0]) if self.grid is None else self.grid.log_integral

    def marginals(self, linear: LinearMap, noise_share: Array | float = 0.0) -> Mixture:
        """Of a linear map of theta, by target and output, plus so many times the noise's variance."""
        u, weights = self.nodes
        mean, variance = self.system.marginals(linear, self.strength(u))
        return Mixture(weights, mean, self.noise(u)[:, :, None] * (variance + noise_share)[:, None, :], self.dof)

    @property
    def sigma_ratio(self) -> float:
        """The mean of sigma given u, over the scale of the noise."""
        dof = self.dof
        if dof <= 1:
            return math.inf
        return 1.0 if math.isinf(dof) else math.sqrt(dof / 2) * math.exp(gammaln((dof - 1) / 2) - gammaln(dof / 2))

    def sigma_mean(self) -> Array:
        """The posterior mean of each target's sigma."""
        u, weights = self.nodes
        return self.sigma_ratio * (weights @ np.sqrt(self.noise(u)))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Independent draws of u, the noise's Cholesky factor, and theta."""
        u = np.zeros(count) if self.grid is None else self.grid.draw(count, rng)
        t = self.strength(u)
        if self._integrates_sigma:
            rows = self.free_rows if self.likelihood.covariance == "full" else self._scatter_dof
            chol = draw_chol(self.system.scatter(t), rows, self.likelihood.covariance, rng)
        else:
            chol = self._sigma(u)[:, None, None] * np.eye(self._targets)
        return u, chol, self.system.draw(t, chol, rng)
