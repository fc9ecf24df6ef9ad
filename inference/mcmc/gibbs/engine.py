"""Running Gibbs chains, on threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from regzoo.models.likelihoods import Augmented, Gaussian
from regzoo.models.model import Group, Model
from regzoo.models.priors import Density, Normal, Penalty, ScaleMixture
from regzoo.models.threads import CORES, serial_blas, slices
from regzoo.models.types import Array

from ...density.row_sums import design_block
from ...existence.proper import flat_index
from ...optimize.rough import may_conflict, sampler_starts
from ...optimize.smooth import initial_values
from ..run import Draws, Run
from . import multivariate
from .problem import Problem, problem_for

# About a tenth of a second of arithmetic, after which a chain looks up for Ctrl-C.
_WORK_PER_CALL = 2e9


def _mixtures(model: Model) -> list[Group]:
    return [group for group in model.groups if group.learned or not group.gaussian]


def obstacle(model: Model) -> str | None:
    likelihood, mixtures = model.likelihood, _mixtures(model)
    for group in mixtures:
        if not isinstance(group.prior, ScaleMixture):
            return f"the {type(group.prior).__name__} prior is not known to be a scale mixture of Normals"
    if not all(isinstance(prior, Density) for prior in model.positives.values()):
        return "a Custom prior is known only through PyMC"
    if len(mixtures) > 1:
        return "it takes only one prior that is not a fixed Normal"
    if likelihood.multivariate:
        return multivariate.obstacle(model, mixtures)
    if isinstance(likelihood, Gaussian):
        return None
    if not isinstance(likelihood, Augmented) or model.has_volume_prior:
        return "no latent variables make this likelihood and prior Gaussian"
    if not model.rows.in_memory:
        return "it needs the rows in memory, for a latent variable each"
    return None if likelihood.augmentation(design_block(model)) else "weights and trials must be small whole numbers"


def draw(model: Model, run: Run) -> Draws:
    mixture = next(iter(_mixtures(model)), None)
    if model.likelihood.multivariate:
        return multivariate.draw(model, mixture, run)
    fixed = [group for group in model.groups if group.prior.proper and group is not mixture]
    order = np.concatenate([flat_index(model), *(group.index for group in [*fixed, mixture] if group)])
    problem, loc = problem_for(model, fixed, mixture, order)
    out = _run_chains(model, problem, mixture, run)
    if not np.isfinite(out).all():
        raise np.linalg.LinAlgError
    if len(problem.size) and not model.learned:
        # Latent precisions move slowly along a direction that separates the classes.
        run.require_mixing(out[..., :-2])
    positives = {"sigma": out[..., -2], "scale": out[..., -1]}
    return Draws(out[..., np.argsort(order)] + loc, {name: positives[name].copy() for name in model.positives})


def _run_chains(model: Model, problem: Problem, mixture: Group | None, run: Run) -> Array:
    from .kernels import kernels_for
    from .moves import ADAPTING, initial_state
    from .sweeps import advance

    prior: Any = mixture.prior if mixture else Normal(1.0)
    kernels, (size, rows), starts = kernels_for(model, prior), problem.columns.shape, _starts(model, mixture)
    # A learned scale on wide data halves the pace of mixing, as do latent variables for the rows.
    slow = not model.learned if len(problem.size) else problem.collapsed_moves > 1 and size > rows
    # So do heavy tails, which let a coefficient rest near zero or far from it.
    sweeps = 2 if slow or not (isinstance(prior, Penalty) or problem.single_rounds) else 1
    warm_up = 200 if problem.collapsed_moves or len(problem.size) or size > rows else 100
    warm_up = 100 if problem.single_rounds else warm_up
    factorisations = 1 + problem.collapsed_moves + problem.sigma_moves
    per_call = int(_WORK_PER_CALL / (sweeps * (factorisations * size * rows * min(size, rows) + 4e3 * (size + rows))))
    out = np.empty((run.chains, warm_up + run.draws, size + 2))
    done, stop = np.zeros(run.chains), threading.Event()

    def run_chain(chain: int, rng: np.random.Generator) -> None:
        sigma, scale, own = starts[chain % len(starts)]
        # Chains start apart, so that R-hat can tell if they have not met.
        sigma *= np.exp(rng.uniform(-0.3, 0.3) * ("sigma" in model.positives))
        scale *= np.exp(rng.uniform(-1, 1) * bool(model.learned))
        state, coef, latent = (
            initial_state(sigma, scale, model.n, len(own)),
            np.zeros(size),
            prior.initial_latent(len(own)),
        )
        if own.any():
            latent = kernels[1](own, latent, scale, prior.constants, rng)
        for part in (out[chain, :warm_up], out[chain, warm_up:]):
            for at in slices(len(part), per_call):
                if stop.is_set():
                    return
                advance(problem, *kernels, coef, latent, state, part[at], sweeps, rng)  # type: ignore[call-arg]
                done[chain] += at.stop - at.start
                run.progress(done.mean() / out.shape[1])
            state[ADAPTING] = 0

    with serial_blas(), ThreadPoolExecutor(min(CORES, run.chains)) as pool:
        try:
            list(pool.map(run_chain, range(run.chains), run.rng.spawn(run.chains)))
        finally:
            stop.set()
    return out[:, warm_up:]


def _starts(model: Model, mixture: Group | None) -> list[tuple[float, float, Array]]:
    """Sigma, the scale and the mixture's coefficients, at each mode that may hold some of the mass."""
    points = (
        [(fit.theta, fit.parameters) for fit in sampler_starts(model)]
        if may_conflict(model)
        else [initial_values(model)]
    )
    if mixture is None:
        return [(parameters.get("sigma", 1.0), 1.0, np.zeros(0)) for _, parameters in points]
    starts = []
    for theta, parameters in points:
        sigma = parameters.get("sigma", 1.0)
        own = (theta[mixture.span] - mixture.prior.loc) / (sigma if mixture.prior.relative else 1.0)
        scale: Any = max(np.sqrt(np.mean(own**2)), model.n**-0.5) if mixture.learned else mixture.prior.scale
        if mixture.learned and not isinstance(mixture.prior, Density):
            # Most of such a prior's coefficients are near zero, which a dense fit would take long to unlearn.
            sigma, scale, own = model.response_sd[0] if "sigma" in model.positives else sigma, 1 / model.n, 0 * own
        starts.append((sigma, float(parameters.get("scale", scale)), own))
    return starts
