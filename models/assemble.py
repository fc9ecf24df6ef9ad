"""Putting a model together: one pass for the moments, then the coordinates and the priors in force."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .data.block import Block, Dropped
from .data.moments import Moments, summarise
from .data.rows import Rows
from .errors import DataError, ModelError, listing
from .formula.declare import require_rows
from .formula.encoder import Encoder
from .likelihoods import Discrete, Likelihood, Location
from .model import Group, Model
from .priors import CoefficientPrior, Flat, Jeffreys, PerTerm, PositivePrior
from .priors.base import PriorContext
from .priors.per_term import coefficient_prior
from .terms.bases.base import Basis, Scatter
from .terms.coordinates import Coordinates
from .types import Array

# A column whose sd is this small beside its mean varies only by rounding.
_ROUNDING = 4 * np.finfo(float).eps


def measure(rows: Rows, basis: Basis, likelihood: Likelihood) -> tuple[Moments, Dropped]:
    additive = isinstance(likelihood, Location)

    def columns(tile: Block) -> tuple[Array, Array]:
        y = tile.y - tile.offset[:, None] if additive and tile.offset is not None else tile.y
        return basis.features(tile.x), y if tile.trials is None else y / np.maximum(tile.trials, 1)[:, None]

    moments, dropped = rows.reduce(lambda block: (summarise(block, columns), block.dropped))
    require_rows(moments.count, dropped)
    with np.errstate(over="ignore"):
        sd = moments.sd
    if not np.isfinite(sd).all() or moments.root[:, sd < 1e-140].any():
        raise DataError("Some values are too large or too small to square in floating point. Change their units.")
    noise = (sd > 0) & (sd <= _ROUNDING * np.abs(moments.mean))
    return (replace(moments, root=moments.root * ~noise) if noise.any() else moments), dropped


def assemble(
    name: str,
    encoder: Encoder,
    rows: Rows,
    measured: tuple[Moments, Dropped],
    *,
    basis: Basis,
    prior: CoefficientPrior | PerTerm,
    intercept_prior: CoefficientPrior | None,
    likelihood: Likelihood,
    standardize: bool,
) -> Model:
    (moments, dropped), formula = measured, encoder.reader.formula
    terms = basis.terms(encoder.names)
    if not (terms or formula.intercept):
        raise ModelError("The model has no predictors and no intercept, so there is nothing to estimate.")
    if len(set(terms)) < len(terms):
        raise DataError("A column has the name of another column's power, such as 'x^2'. Rename or drop it.")
    if intercept_prior is not None and not formula.intercept:
        raise ModelError("intercept_prior= was given, but the model has no intercept.")
    if formula.intercept:
        intercept_prior = coefficient_prior("intercept_prior", intercept_prior or Flat())
        if intercept_prior.scale is None or isinstance(intercept_prior.scale, PositivePrior):
            raise ModelError("One intercept cannot inform a learned scale. Give intercept_prior a fixed scale.")

    split, flat = len(terms), isinstance(prior, CoefficientPrior) and not prior.proper
    mean, sd = moments.mean[:split], moments.sd[:split]
    root = moments.root[:, :split]
    axes = basis.axes(
        terms, Scatter(mean, root, moments.weight, np.where(sd > 0, sd, 1.0), formula.intercept, standardize, flat)
    )
    origin = basis.features(np.zeros((1, len(encoder.names))))[0]
    # Centring is invisible under a flat intercept, and makes every engine's work easier.
    centred = intercept_prior is not None and (standardize or not intercept_prior.proper)
    coordinates = Coordinates(basis, axes, formula.intercept, mean if centred else origin, origin)

    rows_counted = moments.weight if isinstance(likelihood, Discrete) else moments.count
    context = PriorContext(1, rows_counted, "sigma" in likelihood.parameters, likelihood.unit_noise(moments.mean[-1]))
    members: dict[int, list[int]] = defaultdict(list)
    if isinstance(prior, PerTerm):
        owners = axes.names if axes.components else basis.spread(encoder.owners)
        assigned = prior.assign(axes.names, owners)
        distinct = [prior for at, prior in enumerate(assigned) if assigned.index(prior) == at]
        for at, own in enumerate(assigned):
            members[distinct.index(own)].append(at)
    else:
        distinct, members = [prior], {0: list(range(len(axes.names)))} if axes.names else {}

    groups = [Group("intercept", intercept_prior.settled(context), np.zeros(1, int))] if intercept_prior else []
    for number, index in members.items():
        settled = distinct[number].settled(replace(context, coefficients=len(index)))
        groups.append(
            Group(
                f"beta_{number + 1}" if len(members) > 1 else "beta",
                settled,
                np.add(index, formula.intercept),
            )
        )
    if not isinstance(prior, PerTerm) and members:
        prior = groups[-1].prior
    _check_groups(groups, likelihood, context)
    return Model(
        name,
        encoder,
        rows,
        dropped,
        moments,
        coordinates,
        prior,
        intercept_prior,
        tuple(groups),
        likelihood,
        standardize,
    )


def rebased(model: Model, basis: Basis, prior: object) -> Model:
    """The model on other axes of the same features, with no new pass. `prior` is as the user gave it."""
    return assemble(
        model.name,
        model.encoder,
        model.rows,
        (model.moments, model.dropped),
        basis=basis,
        prior=resolve_prior(prior, Jeffreys()),
        intercept_prior=model.intercept_prior,
        likelihood=model.likelihood,
        standardize=model.standardize,
    )


def _check_groups(groups: list[Group], likelihood: Likelihood, context: PriorContext) -> None:
    if not context.has_sigma and any(group.prior.relative for group in groups):
        raise ModelError(
            f"relative=True multiplies the scale by sigma, and a {type(likelihood).__name__} likelihood "
            "has no sigma: its variance follows from its mean. Use relative=False."
        )
    if len(learned := [group.prior for group in groups if group.learned]) > 1:
        raise ModelError(f"A model has one learned scale, but {listing(learned)} each ask for one. Fix all but one.")
    slopes = [group.prior.invariant for group in groups if group.name != "intercept"]
    if isinstance(likelihood, Discrete) and any(group.prior.invariant for group in groups) and not all(slopes):
        raise ModelError(
            f"Under a {type(likelihood).__name__} likelihood, Jeffreys() is one joint prior on all the "
            "coefficients, and has no version for some of them. Use Flat() for those."
        )


def resolve_prior(prior: object, default: CoefficientPrior) -> CoefficientPrior | PerTerm:
    if isinstance(prior, Mapping):
        return PerTerm(prior, default)
    if isinstance(prior, PerTerm):
        return PerTerm(prior.terms, prior.default or default)
    return default if prior is None else coefficient_prior("prior", prior)
