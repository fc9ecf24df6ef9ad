"""HMC on the effects and their scales together, for counts and successes, in coordinates whitened given the scales."""

from dataclasses import dataclass, replace

import numpy as np

from regzoo.models.data.linear_map import as_dense
from regzoo.models.model import Model
from regzoo.models.terms.effects import Grouped
from regzoo.models.threads import slices
from regzoo.models.types import Array, Parameters

from ...density.joint import ONLY_IN_PYMC
from ...density.row_sums import RowSums, design_block
from ...optimize.ascend import ascend, derivatives
from ...optimize.sampler_starts import sampler_starts, typical_scale
from .. import hmc
from ..run import Draws, Run, mixes_well, sweeps_per_draw
from ..thinning import Record
from .layout import Layout, staged_terms
from .whitening import Whitening

# All but the largest factor's coefficients may end up in one square matrix, which each gradient multiplies by.
_MOST_BESIDE_LARGEST = 2000
_STEP = 1e-6
_MOST_SEARCHES = 12
# Transitions in each round of warm-up. The coordinates are fitted anew after the first two.
_ROUNDS, _REFITS = (12, 20, 10, 10), 2
# A step costs little more for more chains, until they have so many rows between them.
_BATCH_ROWS, _MOST_CHAINS = 32_000, 32


def obstacle(model: Model) -> str | None:
    terms = staged_terms(model)
    if not (model.likelihood.discrete and model.predictor.effects and model.learned) or model.predictor.width > 1:
        return "it is for counts or successes, with group effects or smooths whose scale is learned"
    if model.has_firth_prior or not all(term.gaussian and not term.relative for term in model.predictor.terms):
        return "it needs Normal or flat priors"
    if any(np.ndim(term.unit) for term in terms):
        return "it needs one unit for all the coefficients under a learned scale"
    if not all(parameter.in_numpy for parameter in model.learned):
        return ONLY_IN_PYMC
    if not model.rows.in_memory:
        return "it needs the rows in memory, for thousands of passes"
    factor = getattr(terms[0], "factor", None)
    largest = sum(len(term) for term in terms if isinstance(term, Grouped) and term.factor == factor)
    few = model.size - largest <= _MOST_BESIDE_LARGEST
    return None if few else f"it is for up to {_MOST_BESIDE_LARGEST:,} coefficients beside the largest factor's"


@dataclass(frozen=True, eq=False)
class Whitened:
    """The posterior over points: z, and then the free parameters.

    The last coordinates, which are few, are standardized together: they stand for `centre + point @ axes`.
    """

    layout: Layout
    sums: RowSums
    whitening: Whitening
    centre: Array
    axes: Array

    def split(self, points: Array) -> tuple[Array, Array]:
        points = points.copy()
        points[:, -len(self.centre) :] = self.centre + points[:, -len(self.centre) :] @ self.axes
        return points[:, : self.layout.size], points[:, self.layout.size :]

    def join(self, z: Array, free: Array) -> Array:
        points = np.hstack([z, free])
        points[:, -len(self.centre) :] = (points[:, -len(self.centre) :] - self.centre) @ np.linalg.inv(self.axes)
        return points

    def theta(self, z: Array, free: Array) -> Array:
        return self.layout.model_theta(self.whitening.theta(z, self.layout.prior_terms(free)[0])[0])

    def height(self, z: Array, free: Array) -> Array:
        terms, log_prior = self.layout.prior_terms(free)
        theta, height, _ = self.whitening.theta(z, terms)
        height += log_prior + self.sums.value(self.layout.model_theta(theta), _parameters(self.layout, free))
        return np.where(np.isfinite(height), height, -np.inf)

    def log_density(self, points: Array) -> Array:
        return self.height(*self.split(points))

    def gradient(self, points: Array) -> Array:
        """In the parameters it is partly by differences. Their error can cost acceptance, and never exactness."""
        layout, (z, free) = self.layout, self.split(points)
        count = free.shape[1]
        nudged = free + _STEP * np.eye(count + 1, count, -1)[:, None]
        terms, log_prior = (
            part.reshape(count + 1, len(z), -1) for part in layout.prior_terms(nudged.reshape(-1, count))
        )
        theta, _, chain_rule = self.whitening.theta(z, terms[0])
        theta, parameters = layout.model_theta(theta), _parameters(layout, free)
        in_z, in_terms = chain_rule(np.take(self.sums.gradient(theta, parameters), layout.order, axis=1))
        gain = np.vecdot(terms[1:] - terms[0], in_terms) + (log_prior[1:] - log_prior[0])[..., 0]
        # The likelihood's parameters come first.
        if noise := sum(own.size for own in layout.model.noise if own.learned):
            values = np.array([self.sums.value(theta, _parameters(layout, own)) for own in nudged[: noise + 1]])
            gain[:noise] += values[1:] - values[0]
        slope = np.hstack([in_z, gain.T / _STEP])
        slope[:, -len(self.centre) :] = slope[:, -len(self.centre) :] @ self.axes.T
        return slope


def _parameters(layout: Layout, free: Array) -> Parameters:
    """The likelihood's."""
    model = layout.model
    return model.fixed | layout.unconstrained.values(free) if len(model.fixed) < len(model.noise) else model.fixed


def _fitted_whitening(layout: Layout, theta: Array, free: Array) -> Whitening:
    """To the quadratic with the average slope and information of these draws, which suits a skew better than one point's."""
    model, design = layout.model, design_block(layout.model)
    score, information = np.zeros((2, model.n))
    for at in slices(len(theta), 2**18 // model.n):
        eta, parameters = model.predictor.eta(design, theta[at, None]), _parameters(layout, free[at])
        score += model.likelihood.score(eta, design, parameters).sum(axis=0) / len(theta)
        information += model.likelihood.information(eta, design, parameters).sum(axis=0) / len(theta)
    gram = design.columns.gram(information)
    if not np.isfinite(score.sum() + information.sum()):
        raise np.linalg.LinAlgError
    slope = design.columns.transposed_times(score) + gram @ (theta.mean(axis=0) - model.predictor.loc)
    typical = layout.prior_terms(free.mean(axis=0, keepdims=True))[0][0]
    gram = as_dense(gram) if model.size < 400 else gram
    return Whitening(layout, gram[layout.order][:, layout.order], slope[layout.order], typical)


def _first_target(model: Model, rng: np.random.Generator) -> Whitened:
    """Climb in the parameters with z held at a few standard draws, which nearly integrates theta out."""
    layout, start = Layout(model), sampler_starts(model)[0]
    parameters = dict(start.parameters)
    for term in model.predictor.learned:
        parameters |= {own.name: np.zeros(own.size) for own in term.parameters}
        parameters[term.scale_name] = np.full(term.scale.size, max(typical_scale(term, start.theta, start.parameters), 0.1))
    free = layout.unconstrained.free(parameters)
    whitening = _fitted_whitening(layout, start.theta, free[None])
    target = Whitened(layout, RowSums(model), whitening, free, np.eye(len(free)))
    z = rng.standard_normal((2, model.size)) * np.array([1, -1])[:, None, None]
    z = z.reshape(-1, model.size)

    def height(points: Array) -> Array:
        return np.mean([target.height(np.tile(own, (len(points), 1)), points) for own in z], axis=0)

    for _ in range(_MOST_SEARCHES):
        free, previous = ascend(height, free), free
        stack = np.tile(free, (len(z), 1))
        target = replace(target, whitening=_fitted_whitening(layout, target.theta(z / 2, stack), stack))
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
        target = replace(target, whitening=_fitted_whitening(layout, target.theta(z[some], free[some]), free[some]))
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
    errors = np.empty((record.count, record.length, sweeps))
    for at in range(record.length):
        for sweep in range(sweeps):
            state, errors[:, at, sweep] = hmc.transition(target.log_density, target.gradient, state, steps, rng)
        z, free = target.split(state.position)
        record.add(at, target.theta(z, free), free)
    diverging = errors.max(axis=2) > hmc.DIVERGENT_ENERGY
    import os; os.environ.get("V") and print(record.count, steps, sweeps, hmc.acceptance_probability(errors).mean(), diverging.sum())
    if run.may_give_up and (diverging.any() or not mixes_well(record.reported())):
        return None
    return record.draws(diverging=diverging, acceptance_rate=hmc.acceptance_probability(errors).mean(axis=2))
