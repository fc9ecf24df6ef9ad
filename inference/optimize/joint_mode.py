"""The highest joint mode of theta and the likelihood's parameters."""

from collections.abc import Iterator

import numpy as np

from regzoo.models.likelihoods import Gaussian
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.priors import PowerLaw
from regzoo.models.types import Array, Parameters

from ..density.gaussian import GaussianSums
from ..linalg.penalised import Penalty
from .alternation import Found, Runaway, Search, prior_curvature
from .conditional import conditional_mode
from .initial import Point
from .mode import Mode
from .newton import NotConverged
from .penalty import prior_penalties, tuned_term
from .starts import starting_points


def joint_mode(model: Model, strengths: Array | None = None, with_prior: bool = True) -> Found:
    """The highest of the modes that are found. `strengths`, one for each target, replace the tuned term's scale."""
    if with_prior and _theta_ignores_noise(model, strengths):
        return _separable_mode(model, strengths)
    search, found, failures = Search(model, strengths, with_prior), [], []
    for at, start in enumerate(starting_points(model, with_prior)):
        try:
            if not with_prior and model.likelihood.further and search.unconstrained.size:
                start = _clear_of_plateaus(model, start)
            found.append(search.climb(start, cold=at == 0))
        except NotConverged as failure:
            failures.append(failure)
    if not found:
        raise failures[0]
    if len(found) == 1 and not failures:
        # Its height would take another pass over the rows.
        return found[0]
    heights = [search.height(own) for own in found]
    for runaway in failures:
        if isinstance(runaway, Runaway) and runaway.height > max(heights):
            raise runaway
    return found[int(np.argmax(heights))]


def _clear_of_plateaus(model: Model, start: Point) -> Point:
    """The mode under a light ridge on the further predictors.

    While the parameters are still wrong, one of those may run off to where the likelihood is level, and stay there.
    """
    search, further = Search(model, None, with_prior=False), model.predictor.index(lambda term: term.predictor)
    ridge = model.least_squares.diagonal / (25 * model.moments.weight * model.fixed.get(SIGMA, 1.0) ** 2)
    search.no_prior[0].l2[further], search.no_prior[0].loc[further] = ridge[further], start[0][0, further]
    try:
        mode = search.climb(start, cold=True).mode
    except NotConverged:
        return start
    return mode.theta, mode.parameters


def joint_modes(model: Model, strengths: Array) -> Iterator[Mode]:
    """For each strength. Where there can be only one mode, the search for it starts from the last."""
    mode = None
    for strength in strengths:
        each = np.full(model.predictor.width, strength)
        if mode is None or model.likelihood.additive:
            mode = joint_mode(model, each).mode
        else:
            mode = Search(model, each, with_prior=True).climb((mode.theta, mode.parameters), cold=False).mode
        yield mode


def _theta_ignores_noise(model: Model, strengths: Array | None) -> bool:
    """Under Gaussian noise, whether the penalties do not change with it, and its own mode has a formula."""
    if not isinstance(model.likelihood, Gaussian):
        return False
    tuned = None if strengths is None else tuned_term(model)
    steady = all(
        not term.proper or term is tuned or (term.gaussian and term.relative) for term in model.predictor.terms
    )
    return model.learned_sigma is None or (steady and isinstance(model.learned_sigma.value, PowerLaw))


def _separable_mode(model: Model, strengths: Array | None) -> Found:
    penalties = prior_penalties(model, {SIGMA: 1.0} | model.fixed, strengths)
    theta = conditional_mode(GaussianSums(model), penalties, [None] * len(penalties), {})[0]  # type: ignore[arg-type]
    return Found(Mode(theta, noise_at(model, theta, penalties), prior_curvature(theta, penalties)), penalties)


def noise_at(model: Model, theta: Array, penalties: list[Penalty]) -> Parameters:
    """The Gaussian noise at which theta is the joint mode. Relative priors count as more rows."""
    likelihood, sigma = model.likelihood, model.learned_sigma
    if sigma is None or not isinstance(likelihood, Gaussian):
        return dict(model.fixed)
    relative = model.predictor.index(lambda term: term.relative)
    deviation = (theta - model.predictor.loc)[:, relative]
    l1, l2 = (np.array([getattr(own, part)[relative] for own in penalties]) for part in ("l1", "l2"))
    rooted = np.sqrt(l2) * deviation
    scatter = model.least_squares.scatter(theta) + rooted @ rooted.T + np.diag((l1 * np.abs(deviation)).sum(axis=1))
    rows = model.n + len(relative) - 1 - getattr(sigma.value, "power", -1)
    return likelihood.noise_parameters(likelihood.restrict(scatter) / max(rows, 1))
