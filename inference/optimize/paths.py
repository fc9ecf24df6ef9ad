"""The MAP along a run of penalties, each solved from the one before."""

from collections.abc import Iterator

import numpy as np

from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.terms.coordinates import Factor
from regzoo.models.types import Array, Parameters

from ..density.row_sums import RowSums
from ..linalg.spectrum import Spectrum
from .gaussian import gaussian_mode
from .newton import newton
from .penalised import Solver, solve
from .penalty import Weights, l1_l2, tuned_group, weights_for
from .smooth import initial_values, smooth_mode

NO_MAP = "The MAP does not exist"


def is_ridge(model: Model) -> bool:
    return all(group.gaussian for group in model.groups)


def gaussian_weights(model: Model, penalty: float) -> Weights:
    """Priors other than the tuned one need a sigma, and take a rough one while the penalty is being chosen."""
    tuned = tuned_group(model)
    needed = any(group.prior.proper and group is not tuned for group in model.groups)
    sigma = initial_values(model)[1]["sigma"] if needed else 1.0
    return weights_for(model, {"sigma": sigma}, penalty, unit=sigma**2)


def ridge_spectrum(model: Model, factor: Factor) -> Spectrum:
    """Its t is the penalty."""
    weights, varying = gaussian_weights(model, 0.0), np.zeros(model.size)
    varying[tuned_group(model).span] = 1
    return Spectrum.of(factor, weights.l2, varying, weights.loc)


def penalty_grid(model: Model, count: int, factor: Factor | None = None) -> Array:
    """From where every slope is zero (for ridge, all but zero) down to where the prior hardly matters."""
    group = tuned_group(model)
    if isinstance(model.likelihood, Gaussian):
        factor, weights = factor or model.factor, gaussian_weights(model, 0.0)
    else:
        weights = weights_for(model, parameters := initial_values(model)[1], 0.0)
        weights.l2[group.span] = 1e12 * model.n / parameters.get("sigma", 1.0) ** 2
        factor = newton(RowSums(model), weights, initial_values(model)[0], parameters, answer=NO_MAP)[1]
    columns = factor.root[:, group.span]
    weights.l2[group.span] = np.inf
    empty = Spectrum.at(factor, weights.l2, weights.loc).mean(np.ones(()))
    if l1 := l1_l2(group)[0]:
        top = np.abs(factor.residual(empty) @ columns).max() / l1 * (1 + 1e-9)
        ratio = 1e-4 if model.n > model.size else 1e-2
    else:
        lengths = np.einsum("ij,ij->j", columns[int(model.intercept) :], columns[int(model.intercept) :])
        top, ratio = 100 * lengths.sum(), 1e-7 / len(lengths)
    return np.geomspace(1, ratio, count) * (top or 1.0)


def gaussian_path(model: Model, factor: Factor, penalties: Array) -> Iterator[Array]:
    """For one target, with the other priors at a rough sigma."""
    if is_ridge(model):
        yield from ridge_spectrum(model, factor).mean(penalties)[:, 0]
        return
    others, unit = gaussian_weights(model, 0.0), gaussian_weights(model, 1.0)
    solver, l1, l2 = Solver(factor, unit), unit.l1 - others.l1, unit.l2 - others.l2
    for penalty in penalties:
        yield solver.solve(Weights(others.l1 + penalty * l1, others.l2 + penalty * l2, unit.loc))


def smooth_path(
    sums: RowSums, penalties: Array, parameters: Parameters, tolerance: float, ridge: float = 0.0
) -> Iterator[Array]:
    """With the likelihood's own parameters held at `parameters`, and `ridge` added to every precision."""
    model, local = sums.model, None
    theta = initial_values(model)[0]
    for penalty in penalties:
        weights = weights_for(model, parameters, penalty)
        weights.l2[:] += ridge
        # The last expansion predicts the next answer at no cost in passes.
        start = theta if local is None else solve(local, weights, theta)
        theta, local = newton(sums, weights, start, parameters, answer=NO_MAP, tolerance=tolerance)
        yield theta


def solve_path(model: Model, penalties: Array) -> Array:
    """Theta by penalty and target, each what `map_estimate` gives for that penalty. Penalties descend."""
    tuned = tuned_group(model)
    if not isinstance(model.likelihood, Gaussian):
        if model.positives.keys() - {"scale"}:
            return np.array([smooth_mode(model, p, with_prior=True, answer=NO_MAP)[0].theta for p in penalties])
        return np.array(list(smooth_path(RowSums(model), penalties, model.likelihood.parameters, 1e-5)))[:, None]
    if "sigma" in model.positives and any(group.prior.proper and group is not tuned for group in model.groups):
        paths = [[gaussian_mode(model, f, p)[0].theta[0] for p in penalties] for f in model.factor.by_target()]
    else:
        paths = [list(gaussian_path(model, factor, penalties)) for factor in model.factor.by_target()]
    return np.swapaxes(paths, 0, 1)
