"""Points from which to look for every mode, where there may be several."""

import numpy as np

from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model, remembered
from regzoo.models.types import Parameters

from ..density.joint import obstacle
from ..linalg.system import ONE, gaussian_system
from .initial import Point, at_theta, initial_point
from .resistant import has_heavy_noise, resistant_fits

# A fall in log density that a Gibbs sampler is slow to cross.
_DEEP_VALLEY = 3.0


def may_conflict(model: Model) -> bool:
    """An absolute prior far from the data gives two modes: one fits, and one calls it all noise."""
    absolute = any(term.proper and not term.relative and not term.predictor for term in model.predictor.terms)
    noise_can_grow = model.learned_sigma is not None or has_heavy_noise(model) or SIGMA in model.likelihood.further
    return absolute and model.predictor.width == 1 and model.likelihood.additive and noise_can_grow


@remembered
def scales_in_conflict(model: Model) -> Parameters:
    """Learned scales whose prior peaks so far below the data's standard errors that each may have a mode of its own.

    It gives that peak for each.
    """
    peaks: Parameters = {}
    if obstacle(model) or model.coordinates.levels or model.n <= model.size:
        return peaks
    for term in model.predictor.learned:
        noise = float(model.response_sd.min()) if model.likelihood.additive and not term.relative else 1.0
        stderr = noise / np.sqrt(model.least_squares.diagonal[term.span].max() + 1e-200)
        scales = stderr * np.exp(np.arange(-40, 1, 0.5))
        height = term.scale.log_prior(scales[:, None]) + np.log(scales)
        if height.max() - height[-1] > _DEEP_VALLEY:
            peaks[term.scale_name] = float(scales[height.argmax()])
    return peaks


def at_the_prior(model: Model) -> Point:
    """Every coefficient that has a proper prior at its centre."""
    held = np.full(model.size, np.inf)
    held[model.predictor.flat] = 0
    return at_theta(model, gaussian_system(model.least_squares, held, model.predictor.loc).mean(ONE)[0])


def resistant_points(model: Model, only_far: bool = False) -> list[Point]:
    """Heavy tails can give modes that ignore the rows which pull least squares their way."""
    fits = [fit for fit in resistant_fits(model) if fit.far or not only_far]
    log_sigma = model.predictor.index(lambda term: term.predictor and term.is_intercept)
    points = []
    for fit in fits:
        theta = fit.theta.copy()
        theta[:, log_sigma] = np.log(fit.sigma)
        points.append((theta, {SIGMA: fit.sigma, "nu": fit.nu} | model.fixed))
    return points


def starting_points(model: Model, with_prior: bool) -> list[Point]:
    """One near each mode that the likelihood, or the posterior, may have."""
    theta, parameters = first = initial_point(model)
    resistant = resistant_points(model)
    if not resistant and has_heavy_noise(model) and model.learned_sigma:
        resistant = [(theta, parameters | {SIGMA: parameters[SIGMA] / 10})]
    conflicting = [at_the_prior(model)] if with_prior and may_conflict(model) else []
    return [first, *conflicting, *resistant]
