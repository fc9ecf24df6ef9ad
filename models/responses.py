"""The likelihood that a preset's options ask for, and what it must learn from the data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from .assemble import resolve_prior
from .errors import ModelError
from .likelihoods import Discrete, Likelihood, Location, Ordinal
from .likelihoods.base import SIGMA
from .likelihoods.censored import Censored
from .likelihoods.classes import Classes
from .likelihoods.extended import Extended
from .likelihoods.extra_zeros import ZERO, ExtraZeros
from .likelihoods.varying_sigma import VaryingSigma
from .measure import Measured
from .priors import CoefficientPrior, PerTerm, Weak
from .priors.per_term import coefficient_prior


def extended(likelihood: Likelihood, options: Mapping[str, Any]) -> Likelihood:
    """With what `sigma=`, `zero=` and `censored=` say."""
    family, sigma = type(likelihood).__name__, options.get(SIGMA)
    if sigma is not None:
        if SIGMA not in likelihood.parameters or likelihood.multivariate:
            raise ModelError(f"A {family} likelihood has no single sigma to fix or to model. Drop sigma=.")
        if not isinstance(sigma, str):
            likelihood = replace(likelihood, sigma=sigma)  # type: ignore[type-var]
        elif isinstance(likelihood, Location):
            likelihood = VaryingSigma(replace(likelihood, sigma=1.0))  # type: ignore[type-var]
        else:
            raise ModelError(f"A formula for sigma needs noise that is added to eta, which {family}'s is not.")
    if (zero := options.get(ZERO)) is not None:
        if not isinstance(likelihood, Discrete) or likelihood.binary:
            raise ModelError(f"zero= is for counts, and not for a {family} likelihood. Use poisson().")
        if not isinstance(zero, str):
            raise ModelError(f"zero= takes a formula, such as '~ 1' or '~ x', not {zero!r}.")
        likelihood = ExtraZeros(likelihood)
    if options.get("censored") is not None:
        is_simulated = type(likelihood).cdf is Likelihood.cdf
        if likelihood.binary or likelihood.multivariate or isinstance(likelihood, Classes) or is_simulated:
            raise ModelError(f"censored= needs one response that is a number with a CDF, which {family} does not have.")
        likelihood = Censored(likelihood)
    return likelihood


def kind_of_labels(likelihood: Likelihood) -> Literal["binary", "classes", "ordered"] | None:
    if isinstance(likelihood, Classes):
        return "ordered" if isinstance(likelihood, Ordinal) else "classes"
    return "binary" if likelihood.binary else None


def further_priors(
    likelihood: Likelihood, options: Mapping[str, Any]
) -> dict[str, tuple[CoefficientPrior | PerTerm, CoefficientPrior | None]]:
    """By further predictor, the priors of its slopes and, if one is given, of its intercept."""
    priors = {}
    for name in (SIGMA, ZERO):
        given, intercept = options.get(f"{name}_prior"), None
        if name not in likelihood.further:
            if given is not None:
                raise ModelError(
                    f"{name}_prior= is for the terms of a formula such as {name}='~ x', and there is none."
                )
            continue
        if isinstance(given, Mapping) and "Intercept" in given:
            intercept = coefficient_prior(f"The prior of {name}'s intercept", given["Intercept"])
            given = {term: prior for term, prior in given.items() if term != "Intercept"} or None
        priors[name] = resolve_prior(given, Weak()), intercept
    return priors


def settled(likelihood: Likelihood, data: Measured) -> Likelihood:
    """With its classes, or with the sd of the response as the unit that stands in for a sigma that varies."""
    if isinstance(likelihood, Classes):
        classes = data.encoder.outcomes or ()
        counts = data.rows.reduce(lambda block: np.bincount(block.response.astype(int), block.weights, len(classes)))
        return replace(likelihood, classes=classes, counts=tuple(np.ceil(counts).astype(int).tolist()))
    if isinstance(likelihood, VaryingSigma):
        sd = data.moments.sd[-1] * (data.moments.weight / data.moments.count) ** 0.5
        return replace(likelihood, base=replace(likelihood.base, sigma=float(sd) or 1.0))  # type: ignore[type-var]
    return replace(likelihood, base=settled(likelihood.base, data)) if isinstance(likelihood, Extended) else likelihood
