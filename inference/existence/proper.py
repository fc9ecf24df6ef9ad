"""Whether the posterior is proper, and whether it has a mode."""

import numpy as np

from regzoo.models.errors import ImproperPosteriorError, NoAnswerError, listing
from regzoo.models.likelihoods import Discrete
from regzoo.models.model import Group, Model, remembered
from regzoo.models.types import Array

from .collinearity import exact_fit, require_rank

IMPROPER = "The posterior is improper"
_TINY, _HUGE = 1e-40, 1e40


def flat_index(model: Model) -> Array:
    return model.index(lambda group: not group.prior.proper)


def prior_loc(model: Model) -> Array:
    loc = np.zeros(model.size)
    for group in model.groups:
        loc[group.index] = group.prior.loc
    return loc


def covariance_of(model: Model) -> str:
    return getattr(model.likelihood, "covariance", "isotropic")


@remembered
def require_proper(model: Model) -> None:
    require_rank(model, flat_index(model), IMPROPER)
    if "sigma" in model.positives:
        _require_rows_for_sigma(model)
        _require_residual(model)
    if isinstance(model.likelihood, Discrete) and not model.has_volume_prior:
        from ..optimize.rough import require_overlap

        require_overlap(model)


def _require_rows_for_sigma(model: Model) -> None:
    """As sigma grows the likelihood falls like sigma^-(n - flat), which must make up for the prior."""
    flat, targets, covariance = len(flat_index(model)), len(model.targets), covariance_of(model)
    power = model.positives["sigma"].tail_power(_HUGE)
    spare = (model.n - flat) * (targets if covariance == "isotropic" else 1)
    if spare <= (targets - 1 if covariance == "full" else power + 1):
        remedy = "Use more rows or fewer terms" + ("" if targets > 1 else ", or fix sigma= or give it a proper prior")
        raise ImproperPosteriorError(
            f"{IMPROPER}: there are too few rows, {model.n:,}, to learn the noise as well as {flat:,} "
            f"coefficients with a flat prior. {remedy}."
        )


def _shrinks_with_noise(model: Model, group: Group) -> bool:
    """A full covariance can become singular with its sds unchanged, which only a Normal prior follows."""
    return bool(group.prior.relative) and (group.gaussian or covariance_of(model) != "full")


def _require_residual(model: Model) -> None:
    """If the fit can be exact with s rows to spare, the likelihood grows like sigma^-s as sigma shrinks."""
    power, learned = model.positives["sigma"].tail_power(_TINY), model.learned
    # A relative prior shrinks with sigma, so its columns take no part...
    cases = [(model.index(lambda group: not _shrinks_with_noise(model, group)), power)]
    if learned and learned.prior.relative:
        # ...unless a learned scale grows to make up for it, at the price that its own tail sets.
        price = -1 - model.positives["scale"].tail_power(_HUGE)
        cases.append(
            (model.index(lambda group: group is learned or not _shrinks_with_noise(model, group)), power + price)
        )
    for index, exponent in cases:
        spare = exact_fit(model, index, prior_loc(model), covariance_of(model))
        # A full covariance loses a direction once the spare rows are fewer than the targets.
        excess = spare if spare is None or covariance_of(model) != "full" else max(spare - len(model.targets) + 1, 0)
        if spare is not None and excess is not None and exponent - excess <= -1:
            raise ImproperPosteriorError(f"{IMPROPER}: {_exact_fit_story(model, spare)}")


def _exact_fit_story(model: Model, spare: int) -> str:
    if spare < len(model.targets):
        remedy = "a prior with relative=True, or a proper sigma= such as HalfNormal(1)"
        if model.likelihood.multivariate:
            remedy = "a Normal prior with relative=True, or another relative prior with covariance='diagonal'"
        return (
            f"with {model.size:,} coefficients for {model.n:,} rows the model can fit the response exactly, so "
            f"nothing keeps sigma away from zero. Use {remedy}."
        )
    if model.likelihood.multivariate:
        return (
            f"the residual of one of {listing(model.targets)}, or of a combination of them, is zero, so the "
            "covariance is singular. Drop a target that the predictors and the other targets determine."
        )
    return (
        f"the residual is zero: the model fits {model.targets[0]!r} exactly, so the density piles up at sigma = 0. "
        "Fix sigma= at the precision of the measurements, or use mle()."
    )


def require_noise_mode(model: Model) -> None:
    """Raise if the density grows without bound as sigma shrinks, as it can even when it is proper."""
    if "sigma" not in model.positives:
        return
    index = model.index(lambda group: not _shrinks_with_noise(model, group))
    spare = exact_fit(model, index, prior_loc(model), covariance_of(model))
    if spare is not None and model.positives["sigma"].tail_power(_TINY) + 1 <= model.n + model.size - len(index):
        require_proper(model)
        raise NoAnswerError(
            "There is no joint mode: the model can fit the response exactly, so the density grows without bound "
            "as sigma goes to zero. Pass penalty=, fix sigma=, use relative=True, or use sample()."
        )
