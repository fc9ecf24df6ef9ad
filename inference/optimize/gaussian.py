"""The joint mode of the coefficients and log sigma under Gaussian noise on one target."""

import math
from functools import cache

import numpy as np

from regzoo.models.model import Model
from regzoo.models.terms.coordinates import Factor
from regzoo.models.types import Array

from ..density.joint import coefficient_log_prior
from .mode import Mode
from .penalised import Solver
from .penalty import Weights, tuned_group, weights_for


def gaussian_mode(model: Model, factor: Factor, penalty: float | None) -> tuple[Mode, Weights]:
    """For each sigma the problem is convex, so this is a search along sigma alone."""
    relative = model.index(lambda group: group.prior.relative)
    solver = Solver(factor, weights_for(model, {"sigma": 1.0}, penalty))
    tuned = None if penalty is None else tuned_group(model)
    moving = [g for g in model.groups if g.prior.proper and g is not tuned and not (g.gaussian and g.prior.relative)]

    def weights_at(sigma: float) -> Weights:
        return weights_for(model, {"sigma": sigma}, penalty, unit=sigma**2)

    @cache
    def solved(sigma: float) -> tuple[Array, float, float]:
        """Theta, its RSS, and what the relative priors add to that when sigma is estimated."""
        weights = weights_at(sigma)
        theta = solver.solve(weights)
        gap = np.abs(theta - weights.loc)
        return (
            theta,
            float((factor.residual(theta) ** 2).sum()),
            float(((weights.l1 + weights.l2 * gap) * gap)[relative].sum()),
        )

    def finish(sigma: float) -> tuple[Mode, Weights]:
        at = sigma if moving else 1.0
        theta, weights = solved(at)[0], weights_at(at)
        return Mode(theta[None], {"sigma": sigma}, weights.curvature(theta)[None]), weights

    prior = model.positives.get("sigma")
    if prior is None:
        return finish(float(model.likelihood.parameters["sigma"]))  # type: ignore[arg-type]
    rows, power = model.n + len(relative), getattr(prior, "power", None)
    if not moving and (power is not None or not sum(solved(1.0)[1:])):
        return finish(math.sqrt(sum(solved(1.0)[1:]) / max(rows - 1 - (power or 0), 1)))

    def slope(u: float) -> float:
        """Of the log density in u = log sigma."""
        _, rss, extra = solved(math.exp(u) if moving else 1.0)
        down, up = prior.positive_log_density(np.exp([u - 1e-5, u + 1e-5]))
        return (rss + extra) * math.exp(-2 * u) - rows + 1 + ((up - down) / 2e-5 if power is None else power)

    def height(u: float) -> float:
        sigma = math.exp(u)
        theta, rss, _ = solved(sigma if moving else 1.0)
        priors = sum(coefficient_log_prior(g, theta, {"sigma": sigma}) for g in model.groups if g is not tuned)
        return float(priors + prior.positive_log_density(np.array([sigma]))[0] - rss / 2 / sigma**2 - (model.n - 1) * u)

    # An absolute prior that conflicts with the data gives two modes: a good fit, and "it is all noise".
    several = any(not group.prior.relative for group in moving)
    at_loc = factor.residual(weights_at(1.0).loc)[0, int(model.intercept and not model.groups[0].prior.proper) :]
    top = math.log(np.linalg.norm(at_loc) / math.sqrt(model.n) or 1.0) + 0.1
    while slope(top) > 0:
        top += 1
    least = np.linalg.norm(factor.response[0, model.size :]) / math.sqrt(rows) if several else 0.0
    roots, step = [], 0.25 if least else 1.0
    for u in np.arange(top, top - 80, -step).tolist():
        if slope(u) <= 0 < slope(u - step):
            from scipy.optimize import brentq

            roots.append(brentq(slope, u - step, u, xtol=1e-13))
        if roots and (not least or math.exp(u - step) < least):
            break
    return finish(math.exp(max(roots, key=height)) if roots else 0.0)
