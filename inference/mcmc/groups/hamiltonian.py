"""HMC on the effects and their scales together, in coordinates whitened given the scales."""

from dataclasses import replace

import numpy as np

from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.terms.effects import Grouped
from regzoo.models.types import Array

from ...density.joint import ONLY_IN_PYMC
from ...density.row_sums import RowSums
from ...optimize.ascend import ascend, derivatives
from ...optimize.sampler_starts import sampler_starts
from ...optimize.settle import typical_scale
from .. import hmc
from ..run import Draws, Run, mixes_well, sweeps_per_draw
from ..thinning import Record
from .layout import Layout, staged_terms
from .whitened import Whitened, fitted_whitening

# All but the largest factor's coefficients may end up in one square matrix, which each gradient multiplies by.
_MOST_BESIDE_LARGEST = 2000
_MOST_SEARCHES = 12
# Transitions in each round of warm-up. The coordinates are fitted anew after the first two.
_ROUNDS, _REFITS = (12, 20, 10, 10), 2
_ATTEMPTS, _MOST_CORRELATION = 3, 0.6
# A step costs little more for more chains, until they have so many rows between them.
_BATCH_ROWS, _MOST_CHAINS = 32_000, 32


def obstacle(model: Model) -> str | None:
    terms = staged_terms(model)
    if isinstance(model.likelihood, Gaussian) or not (model.predictor.effects and model.learned):
        return "it is for group effects or smooths whose scale is learned, where the noise is not Gaussian"
    if model.has_firth_prior or not all(term.gaussian for term in model.predictor.terms):
        return "it needs Normal or flat priors"
    if model.learned_sigma and any(term.relative for term in model.predictor.terms if term not in terms):
        return "it needs a prior that is relative to sigma to have a learned scale"
    if any(np.ndim(term.unit) for term in terms):
        return "it needs one unit for all the coefficients under a learned scale"
    if not all(parameter.in_numpy for parameter in model.learned):
        return ONLY_IN_PYMC
    if not model.rows.in_memory:
        return "it needs the rows in memory, for thousands of passes"
    factor = getattr(terms[0], "factor", None)
    largest = sum(len(term) for term in terms if isinstance(term, Grouped) and term.factor == factor)
    # The classes' effects on one level are not independent, so they too end up in a square matrix.
    largest = largest if model.predictor.copies == 1 else 0
    few = model.size - largest <= _MOST_BESIDE_LARGEST
    return None if few else f"it is for up to {_MOST_BESIDE_LARGEST:,} coefficients beside the largest factor's"


def _first_target(model: Model, rng: np.random.Generator) -> Whitened:
    """Climb in the parameters with z held at a few standard draws, which nearly integrates theta out."""
    layout, start = Layout(model), sampler_starts(model)[0]
    parameters = dict(start.parameters)
    for term in model.predictor.learned:
        parameters |= {own.name: np.zeros(own.size) for own in term.parameters}
        parameters[term.scale_name] = np.full(
            term.scale.size, max(typical_scale(term, start.theta, start.parameters), 0.1)
        )
    free = layout.unconstrained.free(parameters)
    whitening = fitted_whitening(layout, start.theta, free[None])
    target = Whitened(layout, RowSums(model), whitening, free, np.eye(len(free)))
    z = rng.standard_normal((2, model.size)) * np.array([1, -1])[:, None, None]
    z = z.reshape(-1, model.size)

    def height(points: Array) -> Array:
        return np.mean([target.height(np.tile(own, (len(points), 1)), points) for own in z], axis=0)

    for _ in range(_MOST_SEARCHES):
        free, previous = ascend(height, free), free
        stack = np.tile(free, (len(z), 1))
        target = replace(target, whitening=fitted_whitening(layout, target.theta(z / 2, stack), stack))
        if np.abs(free - previous).max() < max(0.5 * model.size**-0.5, 0.01):
            break
    curvatures, directions = np.linalg.eigh(-derivatives(height, free)[1])
    return replace(target, centre=free, axes=(directions / np.sqrt(curvatures.clip(2))).T)


def _refitted(target: Whitened, points: Array, first: bool) -> Whitened:
    """To some draws: first the whitening, and later the population coefficients' joint spread with the parameters."""
    layout, (z, free) = target.layout, target.split(points)
    known, few = target.axes.T @ target.axes, free
    if first:
        some = slice(None, None, max(len(z) // 100, 1))
        target = replace(target, whitening=fitted_whitening(layout, target.theta(z[some], free[some]), free[some]))
    elif layout.size - layout.population.start < len(z) / 10:
        few = np.hstack([z[:, layout.population], free])
        known = np.eye(few.shape[1])
        known[-len(target.axes) :, -len(target.axes) :] = target.axes.T @ target.axes
    trust = len(few) / (len(few) + 5 * few.shape[1] + 10)
    covariance = trust * np.atleast_2d(np.cov(few.T)) + (1 - trust) * known
    return replace(target, centre=few.mean(axis=0), axes=np.linalg.cholesky(covariance).T)


def draw(model: Model, run: Run) -> Draws | None:
    pieces = min(_BATCH_ROWS // model.n, _MOST_CHAINS) // run.chains if run.draws >= 300 else 1
    record, rng = Record(model, run, max(pieces, 1)), run.rng
    target, steps = _first_target(model, rng), 2 * hmc.FIRST_STEPS
    position = 0.7 * rng.standard_normal((record.count, model.size + len(target.centre)))

    for count, length in enumerate(_ROUNDS):
        length *= 2 if record.count < 12 else 1
        state = hmc.State.at(target.log_density, target.gradient, position)
        history, errors = np.empty((record.count, length, position.shape[1])), np.empty((record.count, length))
        for at in range(length):
            state, errors[:, at] = hmc.transition(target.log_density, target.gradient, state, steps, rng)
            history[:, at] = state.position
            run.progress(0)
        steps, position = hmc.revised_steps(steps, errors[:, length // 3 :]), state.position
        if count < _REFITS:
            z, free = target.split(position)
            target = _refitted(target, history[:, length // 3 :].reshape(-1, position.shape[1]), first=count == 0)
            position = target.join(z, free)

    sweeps = sweeps_per_draw(history[..., : model.size], history[..., model.size :])
    for _ in range(_ATTEMPTS):
        record, errors = Record(model, run, record.pieces), np.empty((record.count, record.length, sweeps))
        for at in range(record.length):
            for sweep in range(sweeps):
                state, errors[:, at, sweep] = hmc.transition(target.log_density, target.gradient, state, steps, rng)
            z, free = target.split(state.position)
            record.add(at, target.theta(z, free), free)
        # A long run can meet tails that warm-up did not. It then serves as more warm-up.
        diverging = errors.max(axis=2) > hmc.DIVERGENT_ENERGY
        if diverging.any():
            steps *= 2
        elif not mixes_well(record.reported(), _MOST_CORRELATION):
            steps += 1
            sweeps *= 2
        else:
            break
    if run.may_give_up and (diverging.any() or not mixes_well(record.reported())):
        return None
    return record.draws(diverging=diverging, acceptance_rate=hmc.acceptance_probability(errors).mean(axis=2))
