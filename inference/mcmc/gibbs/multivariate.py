"""Gibbs sampling for several targets, with all chains in one batch."""

from typing import Any

import numpy as np

from regzoo.models.model import Group, Model
from regzoo.models.priors import Density
from regzoo.models.types import Array

from ...existence.proper import covariance_of, prior_loc
from ...linalg.covariance import draw_chol, sigma_and_corr
from ...optimize.smooth import least_squares_start
from ..preconditioner import has_funnel
from ..run import Draws, Run, Struggling

# All coefficients are drawn together, from a square matrix of this size at most.
MOST_COEFFICIENTS = 400
_WARM_UP = 100


def obstacle(model: Model, mixtures: list[Group]) -> str | None:
    if np.prod(model.shape) > MOST_COEFFICIENTS:
        return f"for several targets it is for up to {MOST_COEFFICIENTS} coefficients in all"
    if not all(isinstance(group.prior, Density) for group in mixtures):
        return "for several targets it needs the prior's marginal density"
    return None


def draw(model: Model, mixture: Group | None, run: Run) -> Draws:
    if run.may_give_up and has_funnel(model) and model.n < model.size:
        raise Struggling
    chains = _Chains(model, mixture, run)
    # Near a funnel the scale moves slowly, so take more sweeps for each draw.
    sweeps, kept = 3 if has_funnel(model) else 1, []
    for at in range((_WARM_UP + run.draws) * sweeps):
        chains.sweep()
        if at >= _WARM_UP * sweeps and at % sweeps == 0:
            kept.append((chains.gap, chains.chol, chains.scale))
        run.progress(at / (_WARM_UP + run.draws) / sweeps)
    gap, chol, scale = (np.stack(values, axis=1) for values in zip(*kept, strict=True))
    parameters = sigma_and_corr(chol, covariance_of(model)) | ({"scale": scale} if model.learned else {})
    run.require_mixing(np.dstack([np.log(parameters[name]) for name in model.positives]))
    return Draws(gap + prior_loc(model), parameters)


class _Chains:
    """`gap` is theta less its prior's loc, by chain, target and coefficient."""

    def __init__(self, model: Model, mixture: Group | None, run: Run) -> None:
        self.model, self.mixture, self.rng, self.count = model, mixture, run.rng, run.chains
        self.loc, root = prior_loc(model), model.factor.root
        self.gram, self.moment = root.T @ root, model.factor.residual(self.loc) @ root
        self.proper = [group for group in model.groups if group.prior.proper]
        # Relative Normal priors share the covariance. The others act on each coefficient alone.
        self.shared = [group for group in self.proper if group.gaussian and group.prior.relative]
        theta = least_squares_start(model)[0]
        sigma = np.linalg.norm(model.factor.residual(theta), axis=1) / np.sqrt(model.n)
        self.chol = np.exp(run.rng.uniform(-0.5, 0.5, (run.chains, 1, 1))) * np.diag(sigma)
        self.gap, self.scale = np.tile(theta - self.loc, (run.chains, 1, 1)), np.ones(run.chains)
        if group := model.learned:
            self.scale = np.sqrt(np.mean(self._standard(group, self.chol, self.scale) ** 2, axis=(1, 2))) + 1e-6

    def _spread(self, group: Group, chol: Array, scale: Array) -> Array:
        own = scale[:, None, None] if group.learned else np.full((self.count, 1, 1), group.prior.scale)
        return own * np.sqrt((chol * chol).sum(axis=2, keepdims=True)) if group.prior.relative else own

    def _standard(self, group: Group, chol: Array, scale: Array) -> Array:
        return self.gap[..., group.span] / self._spread(group, chol, scale)

    def _shared_precision(self) -> Array:
        precision = np.zeros((self.count, self.model.size))
        for group in self.shared:
            precision[:, group.span] = (self.scale[:, None] if group.learned else group.prior.scale) ** -2.0  # type: ignore[operator]
        return precision

    def sweep(self) -> None:
        self._draw_coefficients()
        self._draw_covariance()
        if self.model.learned:
            self._draw_scale(self.model.learned)

    def _draw_coefficients(self) -> None:
        own = np.zeros(self.gap.shape)
        for group in self.proper:
            if group not in self.shared:
                prior: Any = group.prior
                spread = self._spread(group, self.chol, self.scale)
                u = self.gap[..., group.span] / spread
                latent = prior.latent_kernel(u.ravel(), np.ones(u.size), 1.0, prior.constants, self.rng)
                own[..., group.span] = 1 / (latent.reshape(u.shape) * spread**2)
        whitener = np.linalg.inv(self.chol)
        noise, size = np.swapaxes(whitener, 1, 2) @ whitener, own[0].size
        gram = self.gram + self._shared_precision()[:, :, None] * np.eye(self.model.size)
        precision = (noise[:, :, None, :, None] * gram[:, None, :, None, :]).reshape(self.count, size, size)
        precision.reshape(self.count, -1)[:, :: size + 1] += own.reshape(self.count, size)
        pull = (noise @ self.moment).reshape(self.count, size, 1)
        pull += np.linalg.cholesky(precision) @ self.rng.standard_normal(pull.shape)
        self.gap = np.linalg.solve(precision, pull).reshape(own.shape)

    def _draw_covariance(self) -> None:
        """Propose from the conjugate part, and correct for relative priors that do not share the covariance."""
        scatter = self.model.factor.scatter(self.gap + self.loc)
        if self.shared:
            scatter += (self.gap * self._shared_precision()[:, None]) @ np.swapaxes(self.gap, 1, 2)
        rows = self.model.n + sum(len(group.index) for group in self.shared)
        proposal = draw_chol(scatter, rows, covariance_of(self.model), self.rng)
        gain = np.zeros(self.count)
        for group in self.proper:
            if group.prior.relative and group not in self.shared:
                gain += self._log_prior(group, proposal, self.scale) - self._log_prior(group, self.chol, self.scale)
        self.chol = np.where((gain > -self.rng.standard_exponential(self.count))[:, None, None], proposal, self.chol)

    def _log_prior(self, group: Group, chol: Array, scale: Array) -> Array:
        spread = self._spread(group, chol, scale)
        return (group.prior.log_density(self.gap[..., group.span] / spread) - np.log(spread)).sum(axis=(1, 2))

    def _draw_scale(self, group: Group) -> None:
        """A ladder of scales placed at random around the present one, from which one is drawn by its density."""
        if group in self.shared:
            u = np.linalg.solve(self.chol, self.gap[..., group.span]).reshape(self.count, 1, -1)
        else:
            u = self._standard(group, self.chol, np.ones(self.count)).reshape(self.count, 1, -1)
        rungs = np.arange(12) - self.rng.integers(12, size=(self.count, 1))
        ladder = self.scale[:, None] * np.exp(rungs * self.rng.uniform(0.4, 1.0) / np.sqrt(u.shape[2]))
        height = group.prior.log_density(u / ladder[:, :, None]).sum(axis=2) - (u.shape[2] - 1) * np.log(ladder)
        height += self.model.positives["scale"].positive_log_density(ladder) + self.rng.gumbel(size=ladder.shape)
        self.scale = ladder[np.arange(self.count), height.argmax(axis=1)]
