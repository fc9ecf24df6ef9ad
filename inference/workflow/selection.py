"""The presets that can choose their own size, by leave-one-out."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from scipy.special import gammaln, logsumexp

from regzoo.models.assemble import reassemble, resolve_prior
from regzoo.models.build import Options, build
from regzoo.models.data.block import Block
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.errors import DataWarning, NoAnswerError
from regzoo.models.likelihoods import Likelihood, Normal
from regzoo.models.model import Model, with_source
from regzoo.models.priors import CoefficientPrior, Jeffreys, Weak
from regzoo.models.responses import extended
from regzoo.models.terms.bases import Polynomial, PrincipalComponents
from regzoo.models.types import Array

from ..answers.sampling import sample
from ..density.sampled import refuse_sampling_weights
from ..exact.conjugate import conjugate, obstacle
from ..results.closed_form import ClosedForm
from .observations import leave_each_out
from .rivals import Candidate, rivals

MOST_AUTOMATIC_DEGREE = 10
MOST_AUTOMATIC_COMPONENTS = 50


def polynomial(
    formula: Any, data: Any = None, *, degree: int | Literal["auto"] = 2, **options: Unpack[Options]
) -> Model:
    """Powers of each numeric predictor up to `degree`.

    "auto" takes the degree from 1 to 10 with the best leave-one-out elpd, and keeps the curve as `model.selection`.
    """

    def declare(size: int) -> Model:
        return build("polynomial regression", formula, data, options, _default_prior(options), basis=Polynomial(size))

    if degree != "auto":
        return declare(degree)
    first = declare(1)

    def candidate(size: int) -> Model:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return first if size == 1 else declare(size)

    return _choose("degree", range(1, MOST_AUTOMATIC_DEGREE + 1), candidate)


def pcr(
    formula: Any,
    data: Any = None,
    *,
    components: int | float | Literal["auto"] = 0.95,
    **options: Unpack[Options],
) -> Model:
    """Regression on the leading principal components: a count of them, or a share of the variance.

    "auto" takes the count up to 50 with the best leave-one-out elpd, and keeps the curve as `model.selection`.
    """
    basis = PrincipalComponents(1 if components == "auto" else components)
    first = build("principal component regression", formula, data, options, _default_prior(options), basis=basis)
    if components != "auto":
        return first
    prior = resolve_prior(options.get("prior"), _default_prior(options))
    sizes = range(1, min(len(first.explained_variance), MOST_AUTOMATIC_COMPONENTS) + 1)

    def declare(size: int) -> Model:
        return first if size == 1 else reassemble(first, PrincipalComponents(size), prior)

    return _choose("components", sizes, declare)


def _default_prior(options: Options) -> CoefficientPrior:
    """Jeffreys', unless the likelihood has none, or censored rows could leave the posterior under it improper."""
    likelihood = options.get("likelihood", Normal())
    if not isinstance(likelihood, Likelihood):
        # Building the model will say what is wrong.
        return Jeffreys()
    likelihood = extended(likelihood, options)
    has_none = likelihood.information_varies and not likelihood.has_jeffreys
    return Weak() if has_none or options.get("censored") is not None else Jeffreys()


def _choose(name: str, sizes: Iterable[int], declare: Callable[[int], Model]) -> Model:
    tried: dict[int, Candidate] = {}
    for size in sizes:
        model = declare(size)
        refuse_sampling_weights(model, "leave-one-out", f"Give {name}= a number.")
        try:
            candidate = _scored(model)
            if not np.isfinite(candidate.elpd):
                raise NoAnswerError(
                    f"Leave-one-out cannot choose the {name}: some row alone determines a coefficient, as the only row "
                    f"of a level does. Give {name}=, or use a proper prior."
                )
        except NoAnswerError:
            # Larger models would fail for the same reason.
            if not tried:
                raise
            break
        tried[size] = candidate
    candidates = list(tried.values())
    best = max(candidates, key=lambda own: own.elpd)
    curve = pd.DataFrame([(own.elpd, own.se) for own in candidates], pd.Index(list(tried), name=name), ["elpd", "se"])
    return with_source(
        replace(best.model, selection=curve, rivals=rivals(best, candidates)), candidates[0].model._source
    )


def _scored(model: Model) -> Candidate:
    def sums(elpd: Array, counts: Array | float = 1.0) -> Array:
        return np.array([np.sum(counts * elpd), np.sum(counts * elpd**2)])

    if obstacle(model) is None and not model.likelihood.multivariate:
        exact, theta = exact_leave_one_out(model), ClosedForm(model).theta_centre
        total, squares = model.rows.sum(
            lambda tile: sums(exact(tile)), 2**18 // (model.coordinates.dense_size + len(conjugate(model).nodes[0]))
        )
    else:
        posterior = sample(model, seed=0, diagnose=False, progress=False)
        (elpd, _, _), counts = leave_each_out(posterior, 1.0, split_trials=True)
        total, squares = sums(elpd, counts)
        theta = posterior.theta_centre
    # A copy forgets the designs and factors that scoring made, which for all the candidates would fill the memory.
    light = with_source(replace(model), model._source)
    return Candidate(light, theta, total, np.sqrt(max(squares - total**2 / model.observations, 0)))


def exact_leave_one_out(model: Model) -> Callable[[Block], Array]:
    """A function for each row's log density given all the others, from its leverage."""
    posterior, design = conjugate(model), model.coordinates.designed
    (logs, weights), dof = posterior.nodes, posterior.dof
    system, t, noise = posterior.system, posterior.strength(logs), posterior.noise(logs)

    def of_tile(tile: Block) -> Array:
        mean, variance = system.marginals(LinearMap(design(tile).columns.matrix), t)
        weight = 1.0 if tile.weights is None else tile.weights
        residual = tile.response - mean[:, 0] - (0 if tile.offset is None else tile.offset)
        with np.errstate(all="ignore"):
            spare = np.where(weight * variance < 1 - 1e-9, 1 - weight * variance, np.nan)
            drop = weight * residual**2 / spare / noise
            if np.isinf(dof):
                density = -drop / 2 - 0.5 * np.log(2 * np.pi * noise / (weight * spare))
            else:
                constant = gammaln(dof / 2) - gammaln((dof - 1) / 2)
                density = (
                    constant
                    + (dof - 1) / 2 * np.log1p(-drop / dof)
                    - 0.5 * np.log(np.pi * dof * noise / (weight * spare))
                )
            # The posterior mean of 1 / p(row | others, u) is 1 / p(row | others).
            return -logsumexp(-density, b=weights[:, None], axis=0)

    return of_tile
