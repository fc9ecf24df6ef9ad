"""Checking the arguments of a preset, and building its model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from . import likelihoods, priors
from .assemble import Choices, assemble, resolve_prior
from .data.rows import uninterrupted
from .errors import ModelError, suggestion, warn
from .formula.censoring import CENSORED
from .formula.declare import Request, declare
from .likelihoods import Likelihood
from .limits import check_design
from .measure import measure
from .model import Model, with_source
from .priors import CoefficientPrior, PositivePrior
from .responses import extended, further_priors, kind_of_labels, settled
from .terms import bases
from .terms.bases import Basis
from .threads import blas_for

type Positive = float | PositivePrior


class Options(TypedDict, total=False):
    """The keywords that every preset takes. `regression` describes them."""

    basis: Basis
    prior: CoefficientPrior | priors.PerTerm | dict[str, CoefficientPrior] | None
    likelihood: Likelihood
    intercept_prior: CoefficientPrior | None
    sigma: Positive | str | None
    sigma_prior: CoefficientPrior | priors.PerTerm | dict[str, CoefficientPrior] | None
    zero: str | None
    zero_prior: CoefficientPrior | priors.PerTerm | dict[str, CoefficientPrior] | None
    censored: Any
    standardize: bool
    intercept: bool
    missing: str
    weights: Any
    sampling_weights: Any
    offset: Any
    trials: Any
    success: object
    order: Iterable[object] | None


def build(
    name: str,
    first: Any,
    second: Any,
    options: Options,
    default_prior: CoefficientPrior,
    likelihood: Likelihood = likelihoods.Normal(),  # noqa: B008  (frozen)
    basis: Basis = bases.Identity(),  # noqa: B008
) -> Model:
    supplied: dict[str, Any] = dict(options)
    for option in supplied.keys() - Options.__annotations__.keys():
        raise ModelError(f"This {name} takes no option {option!r}. {suggestion(option, Options.__annotations__)}")
    basis, likelihood = options.get("basis", basis), options.get("likelihood", likelihood)
    if not isinstance(basis, Basis) or not isinstance(likelihood, Likelihood):
        raise ModelError(
            "basis= and likelihood= take instances, such as bases.Polynomial(3) and likelihoods.Bernoulli()."
        )
    family = type(likelihood.family).__name__
    likelihood = extended(likelihood, supplied)
    labels, order = kind_of_labels(likelihood), options.get("order")
    if order is not None and (labels != "ordered" or isinstance(order, str | set) or not np.iterable(order)):
        raise ModelError("order= is for ordinal(), and lists the levels from the lowest to the highest.")
    extras = {extra: supplied.get(extra) for extra in ("weights", "sampling_weights", "offset", "trials", CENSORED)}
    binary = likelihood.binary and extras["trials"] is None
    if (extras["trials"] is not None and not likelihood.binary) or (options.get("success") is not None and not binary):
        raise ModelError("trials= and success= are for a Bernoulli likelihood, one or the other.")
    if (missing := options.get("missing", "drop")) not in ("drop", "raise"):
        raise ModelError(f"missing must be 'drop' or 'raise', not {missing!r}.")
    if likelihood.separable and not likelihood.has_jeffreys and not default_prior.proper:
        # Under a flat prior, a separated class or a level whose rows are all censored leaves the posterior improper.
        default_prior = priors.Weak()
    prior = resolve_prior(options.get("prior"), default_prior)
    if (
        isinstance(options.get("prior"), CoefficientPrior)
        and default_prior.relative is None
        and _customised(default_prior)
    ):
        raise ModelError(
            "prior= replaces the preset's prior, so the preset's own setting would be ignored. Give one of them."
        )

    intercept, success = bool(options.get("intercept", True)), options.get("success")
    standardize, further = bool(options.get("standardize", True)), further_priors(likelihood, supplied)
    choices = Choices(basis, prior, options.get("intercept_prior"), likelihood, standardize, further)
    request = Request(
        intercept=intercept,
        missing=missing,
        success=success,
        order=order,
        extras=extras,
        further={own: supplied[own] for own in likelihood.further},
        labels=labels,
        frequencies=not likelihood.additive,
        with_spans=basis.needs_spans,
        may_index=_may_index(choices),
        faults=likelihood.faults,
    )
    encoder, rows, spans, source = declare(first, second, request)
    if (len(encoder.reader.formula.responses) > 1) != likelihood.multivariate:
        raise ModelError(
            "A multivariate regression needs two or more responses, as in 'y1 + y2 ~ x'."
            if likelihood.multivariate
            else f"The {family} likelihood takes one response. For several, use multivariate()."
        )
    if labels == "ordered" and not encoder.reader.formula.intercept:
        raise ModelError("An ordinal model's cutpoints are its intercepts, and cannot be left out. Drop the 0 or -1.")
    if labels == "classes" and "offset" in encoder.reader.formula.extras:
        raise ModelError("An offset that is the same for every class would change no probability. Drop it.")
    basis = basis.prepare(encoder.dense_names, spans)
    if rows.in_memory and basis.needs_spans:
        check_design(len(rows.loaded("").block), len(basis.terms(encoder.dense_names)))
    with blas_for(len(encoder.dense_names)), uninterrupted():
        data = measure(encoder, rows, basis, likelihood)
        model = assemble(name, data, replace(choices, basis=basis, likelihood=settled(likelihood, data)))
    if model.dropped.rows:
        warn(f"Dropped {model.dropped}, which leaves {model.n:,}.")
    return with_source(model, source)


def _may_index(choices: Choices) -> bool:
    """Principal components, Firth's prior and a prior on the centred intercept each tie all the columns together.

    So does correlated noise, under a prior that does not share its covariance.
    """
    prior, intercept_prior = choices.prior, choices.intercept_prior or priors.Flat()
    each = [*prior.terms.values(), prior.default] if isinstance(prior, priors.PerTerm) else [prior]
    jeffreys = any(isinstance(own, priors.Jeffreys) for own in [*each, intercept_prior])
    firth = jeffreys and choices.likelihood.information_varies
    on_centred_intercept = choices.standardize and not isinstance(intercept_prior, priors.Flat)
    conjugate = all(
        isinstance(own, priors.Flat | priors.Normal) and (own.relative is not False or not own.proper)
        for own in each
        if own
    )
    couples_targets = choices.likelihood.multivariate and not conjugate
    return not (choices.basis.mixes_columns or firth or on_centred_intercept or couples_targets)


def _customised(prior: CoefficientPrior) -> bool:
    return prior != type(prior)(relative=None)  # type: ignore[call-arg]
