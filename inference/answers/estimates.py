"""The MLE, the MAP, and the path of the MAP."""

from dataclasses import replace
from typing import Any

import numpy as np

from regzoo.models.errors import ModelError, NoAnswerError, require
from regzoo.models.likelihoods import Gaussian
from regzoo.models.limits import check_values, finite_number, whole_number
from regzoo.models.model import Model
from regzoo.models.priors import Density, Penalty
from regzoo.models.threads import blas_for
from regzoo.models.types import Array

from ..existence.collinearity import exact_fit, require_rank
from ..existence.proper import covariance_of, flat_index, require_noise_mode, require_proper
from ..optimize.cross_validation import cross_validated
from ..optimize.gaussian import gaussian_mode
from ..optimize.least_squares import least_squares
from ..optimize.mode import Mode
from ..optimize.multivariate import multivariate_mode
from ..optimize.paths import NO_MAP, penalty_grid, solve_path
from ..optimize.penalty import has_solver, tuned_group, weights_for
from ..optimize.smooth import smooth_mode
from ..results.estimate import Approximation, Estimate
from ..results.path import Path

NO_MLE = "The MLE does not exist"


def mle(model: Model) -> Estimate:
    """The maximum-likelihood estimate. It ignores every prior, and keeps any parameter that is fixed.

    Raises:
        RankError: If the data cannot tell some coefficients apart.
        SeparationError: If the likelihood keeps rising as coefficients run to infinity.
    """
    require(model, Model)
    with blas_for(min(model.n, model.size)):
        everything, likelihood = np.arange(model.size), model.likelihood
        require_rank(model, everything, NO_MLE)
        exact = (
            "sigma" in model.positives
            and exact_fit(model, everything, 0.0 * everything, covariance_of(model)) is not None
        )
        if not isinstance(likelihood, Gaussian):
            if exact:
                raise NoAnswerError(
                    f"{NO_MLE}: the residual is zero, so sigma runs to zero. Use linear(), or fix sigma=."
                )
            return Estimate(model, "MLE", smooth_mode(model, None, with_prior=False, answer=NO_MLE)[0])
        theta, coef, scatter = least_squares(model)
        cov = likelihood.restrict(scatter) / model.n * (likelihood.covariance != "isotropic" or not exact)
        sigma = np.sqrt(cov[0, 0]) if "sigma" in model.positives else likelihood.sigma
        given = {"cov": cov} if likelihood.multivariate else {"sigma": float(sigma)}  # type: ignore[arg-type]
        note = "The fit is exact, so the data say nothing about the noise." if exact else None
        return Estimate(model, "MLE", Mode(theta, given, np.zeros_like(theta)), refined=coef, note=note)


def map_estimate(model: Model, penalty: float | str | None = None) -> Estimate:
    """The posterior mode, with the noise measured on the log scale.

    Args:
        model: The model.
        penalty: Minimise `loss + penalty * R` in place of the prior's own scale, where the loss is RSS / 2
            or the negative log likelihood, and R is |b|^2 / 2 or |b|_1. It is a number, `"cv"` for
            cross-validation, or `"posterior"` for the scale and sigma at their posterior medians. A learned
            scale has no useful joint mode, so it defaults to `"cv"`.
    """
    _require_mode(model)
    with blas_for(min(model.n, model.size)):
        require_rank(model, flat_index(model), NO_MAP)
        if penalty is None and _equals_mle(model):
            return replace(mle(model), kind="MAP")
        smooth_noise = all(isinstance(prior, Density) for name, prior in model.positives.items() if name != "scale")
        if penalty is None and not (has_solver(model) and (smooth_noise or model.learned)):
            return _generic(model)
        penalties, note = _penalties(model, "cv" if penalty is None and model.learned else penalty)
        if penalties is None:
            require_noise_mode(model)
        elif not penalties.all():
            require_rank(model, np.union1d(flat_index(model), tuned_group(model).index), NO_MAP)
        return _solved(model, penalties, note)


def _require_mode(model: Model) -> None:
    require(model, Model)
    for group in model.groups:
        if not group.prior.has_mode:
            raise NoAnswerError(
                f"The {type(group.prior).__name__} prior has no useful mode: its density is infinite at zero, so the "
                "MAP would be zero whatever the data. Use sample() and the posterior mean, or lasso()."
            )


def _equals_mle(model: Model) -> bool:
    jeffreys = all(getattr(prior, "invariant", False) for prior in model.positives.values())
    return isinstance(model.likelihood, Gaussian) and jeffreys and len(flat_index(model)) == model.size


def posterior_medians(model: Model) -> dict[str, Any]:
    from .sampling import sample

    parameters = sample(model, seed=0).parameters
    return model.likelihood.parameters | {name: np.median(draws, axis=(0, 1)) for name, draws in parameters.items()}


def _penalties(model: Model, penalty: float | str | None) -> tuple[Array | None, str | None]:
    """One for each target, and a note on where they came from."""
    if penalty is None:
        return None, None
    group, count = tuned_group(model), len(model.targets)
    if not isinstance(penalty, str):
        if finite_number("penalty", penalty) < 0:
            raise ModelError(f"penalty must not be negative, but is {penalty}.")
        return np.full(count, float(penalty)), None
    if penalty == "cv":
        penalties, method = cross_validated(model)
        reason = "A learned scale has no useful joint mode, so the" if model.learned else "The"
        return penalties, f"{reason} penalty was chosen by {method}."
    if penalty != "posterior":
        raise ModelError(f"penalty must be a number, 'cv' or 'posterior', not {penalty!r}.")
    given, implied = posterior_medians(model), []
    for sigma in np.broadcast_to(given.get("sigma", 1.0), count):
        unit = sigma**2 if isinstance(model.likelihood, Gaussian) else 1.0
        weights = weights_for(model, given | {"sigma": sigma}, unit=unit)
        implied.append((weights.l1 + weights.l2)[group.index[0]])
    return np.array(implied), "The penalty comes from the posterior medians of the scale and sigma."


def _solved(model: Model, penalties: Array | None, note: str | None) -> Estimate:
    penalty = None if penalties is None else float(penalties[0])
    if model.likelihood.multivariate:
        mode = multivariate_mode(model, penalties)
        sigmas = np.sqrt(np.diagonal(mode.given["cov"]))
        own = [None] * len(sigmas) if penalties is None else penalties
        weights = [
            weights_for(model, {"sigma": s or 1.0}, p, unit=(s or 1.0) ** 2) for s, p in zip(sigmas, own, strict=True)
        ]
    elif isinstance(model.likelihood, Gaussian):
        mode, *weights = gaussian_mode(model, model.factor, penalty)
    else:
        mode, *weights = smooth_mode(model, penalty, with_prior=True, answer=NO_MAP)
    if not any(group.prior.proper for group in model.groups[int(model.intercept) :]):
        return Estimate(model, "MAP", mode, note=note)
    at = tuned_group(model).index[0]
    return Estimate(model, "MAP", mode, np.array([[w.l1[at], w.l2[at]] for w in weights]), note=note)


def _generic(model: Model) -> Estimate:
    from ..optimize.generic import generic_mode

    require_noise_mode(model)
    if not isinstance(model.likelihood, Gaussian):
        require_proper(model)
    if not (learned := model.learned):
        return Estimate(model, "MAP", generic_mode(model), penalties=np.full((1, 2), np.nan))
    scale = float(posterior_medians(model)["scale"])
    fixed = replace(learned, prior=replace(learned.prior, scale=scale))  # type: ignore[type-var]
    mode = generic_mode(replace(model, groups=tuple(fixed if group is learned else group for group in model.groups)))
    note = f"A learned scale has no useful joint mode, so it was held at its posterior median, {scale:.4g}."
    return Estimate(model, "MAP", mode, penalties=np.full((1, 2), np.nan), note=note)


def laplace_approximation(model: Model | Estimate) -> Approximation:
    """A Normal at the MAP, with the curvature there. It is an approximation, which `sample` never is.

    The likelihood's own parameters, and a learned scale, are held where `map_estimate` puts them.

    Raises:
        NoAnswerError: If there is no MAP, or the prior has a kink and so no curvature to use.
    """
    found = model if isinstance(model, Estimate) else map_estimate(model)
    if any(isinstance(group.prior, Penalty) and not group.gaussian for group in found.model.groups):
        raise NoAnswerError("The prior has a kink at zero, which no Normal can follow. Use sample().")
    return Approximation(found.model, "Laplace approximation", found.mode, found.penalties, note=found.note)


def path(model: Model, penalties: int | Any = 100) -> Path:
    """The MAP over a grid of penalties.

    Args:
        model: A model with a Normal, Laplace or ElasticNet prior.
        penalties: How many to use, from the one that zeroes every slope down to one that hardly matters;
            or the penalties themselves.
    """
    _require_mode(model)
    with blas_for(min(model.n, model.size)):
        tuned_group(model)
        require_rank(model, flat_index(model), NO_MAP)
        count = whole_number("penalties", penalties) if np.isscalar(penalties) else len(penalties)
        check_values(f"A path of {count:,} penalties", count * len(model.terms) * len(model.targets), "Use fewer.")
        grid = (
            penalty_grid(model, count)
            if np.isscalar(penalties)
            else np.array([finite_number("A penalty", p) for p in penalties])
        )
        if not count or grid.min() <= 0:
            raise ModelError("penalties must be a count, or positive numbers.")
        order = np.argsort(-grid)
        return Path(model, grid, solve_path(model, grid[order])[np.argsort(order)])
