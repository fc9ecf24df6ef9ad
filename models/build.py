"""Checking the arguments of a preset, and building its model."""

from dataclasses import replace
from typing import Any, TypedDict

from . import likelihoods, priors
from .assemble import Choices, assemble, measure, resolve_prior
from .errors import ModelError, suggestion, warn
from .formula.declare import Request, declare
from .likelihoods import Likelihood
from .likelihoods.base import SIGMA
from .limits import check_design
from .model import Model, with_source
from .priors import CoefficientPrior, PositivePrior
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
    sigma: Positive | None
    standardize: bool
    intercept: bool
    missing: str
    weights: Any
    sampling_weights: Any
    offset: Any
    trials: Any
    success: object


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
        raise ModelError(f"A {name} takes no option {option!r}. {suggestion(option, Options.__annotations__)}")
    basis, likelihood = options.get("basis", basis), options.get("likelihood", likelihood)
    if not isinstance(basis, Basis) or not isinstance(likelihood, Likelihood):
        raise ModelError(
            "basis= and likelihood= take instances, such as bases.Polynomial(3) and likelihoods.Bernoulli()."
        )
    family = type(likelihood).__name__
    if (sigma := options.get("sigma")) is not None:
        if SIGMA not in likelihood.parameters or likelihood.multivariate:
            raise ModelError(f"A {family} likelihood has no single sigma to fix or to give a prior. Drop sigma=.")
        likelihood = replace(likelihood, sigma=sigma)  # type: ignore[type-var]
    extras = {extra: supplied.get(extra) for extra in ("weights", "sampling_weights", "offset", "trials")}
    binary = likelihood.binary and extras["trials"] is None
    if (extras["trials"] is not None and not likelihood.binary) or (options.get("success") is not None and not binary):
        raise ModelError("trials= and success= are for a Bernoulli likelihood, one or the other.")
    if (missing := options.get("missing", "drop")) not in ("drop", "raise"):
        raise ModelError(f"missing must be 'drop' or 'raise', not {missing!r}.")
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
    choices = Choices(basis, prior, options.get("intercept_prior"), likelihood, bool(options.get("standardize", True)))
    request = Request(
        intercept,
        missing,
        success,
        extras,
        binary,
        not likelihood.additive,
        basis.needs_spans,
        _may_index(choices),
        likelihood.faults,
    )
    encoder, rows, spans, source = declare(first, second, request)
    if (len(encoder.reader.formula.responses) > 1) != likelihood.multivariate:
        raise ModelError(
            "A multivariate regression needs two or more responses, as in 'y1 + y2 ~ x'."
            if likelihood.multivariate
            else f"A {family} likelihood takes one response. For several, use multivariate() or likelihood=MvNormal()."
        )
    basis = basis.prepare(encoder.dense_names, spans)
    if rows.in_memory and basis.needs_spans:
        check_design(len(rows.loaded("").block), len(basis.terms(encoder.dense_names)))
    with blas_for(len(encoder.dense_names)):
        model = assemble(name, measure(encoder, rows, basis, likelihood), replace(choices, basis=basis))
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
