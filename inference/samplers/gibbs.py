"""Gibbs sampling for priors that are Gaussian given latent variables. Chains run on threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from regzoo.models.errors import NoAnswerError
from regzoo.models.likelihoods import Augmented, Gaussian
from regzoo.models.model import Group, Model
from regzoo.models.priors import Density, Normal, PowerLaw, ScaleMixture
from regzoo.models.threads import CORES, serial_blas, slices
from regzoo.models.types import Array

from ..existence import flat_index, prior_loc
from ..row_sums import design_block
from ..solvers.smooth import initial_values
from . import gibbs_multivariate
from .run import Draws, Run, Struggling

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
        return gibbs_multivariate.obstacle(model, mixtures)
    if isinstance(likelihood, Gaussian):
        return None
    if not isinstance(likelihood, Augmented) or model.has_volume_prior:
        return "no latent variables make this likelihood and prior Gaussian"
    if not model.rows.in_memory:
        return "it needs the rows in memory, for a latent variable each"
    return (
        None
        if likelihood.augmentation(design_block(model))
        else "weights and trials must be small whole numbers"
    )


def draw(model: Model, run: Run) -> Draws:
    mixture = next(iter(_mixtures(model)), None)
    if model.likelihood.multivariate:
        return gibbs_multivariate.draw(model, mixture, run)
    from .gibbs_sweeps import advance

    prior: Any = mixture.prior if mixture else Normal(1.0)
    fixed = [group for group in model.groups if group.prior.proper and group is not mixture]
    order = np.concatenate([flat_index(model), *(group.index for group in [*fixed, mixture] if group)])
    problem, loc = _problem(model, fixed, mixture, order)
    kernels, (size, rows) = _kernels(model, prior), problem.columns.shape

    start = initial_values(model)[1].get("sigma", 1.0)
    scale = 1.0 if model.learned else prior.scale
    if model.learned and isinstance(prior, Density):
        spread = np.sqrt(np.mean(np.square(initial_values(model)[0] - loc)[model.learned.span]))
        scale = max(spread / (start if prior.relative else 1.0), model.n**-0.5)
    # A learned scale on wide data halves the pace of mixing, as do latent variables for the rows.
    slow = not model.learned if len(problem.size) else problem.collapsed_moves > 1 and size > rows
    sweeps = 2 if slow else 1
    warm_up = (
        200 if problem.collapsed_moves or len(problem.size) or size > rows else 100
    )
    factorisations = 1 + problem.collapsed_moves + problem.sigma_moves
    per_call = int(
        _WORK_PER_CALL / (sweeps * (factorisations * size * rows * min(size, rows) + 4e3 * (size + rows)))
    )
    out, done, stop = (
        np.empty((run.chains, warm_up + run.draws, size + 2)),
        np.zeros(run.chains),
        threading.Event(),
    )

    def run_chain(chain: int, rng: np.random.Generator) -> None:
        # Chains start apart, so that R-hat can tell if they have not met.
        spread = np.exp(rng.uniform(-1, 1, 2) * [("sigma" in model.positives), bool(model.learned)])
        count = len(mixture.index) if mixture else 0
        state = np.array([*(spread * [start, scale]), 2 / np.sqrt(model.n), 0.5, 2 / np.sqrt(count + 1), 0.3, 0.2])
        coef, latent = np.zeros(size), prior.initial_latent(count)
        for adapt, part in ((True, out[chain, :warm_up]), (False, out[chain, warm_up:])):
            for at in slices(len(part), per_call):
                if stop.is_set():
                    return
                advance(problem, *kernels, coef, latent, state, part[at], sweeps, adapt, rng)
                done[chain] += at.stop - at.start
                run.progress(done.mean() / out.shape[1])

    with serial_blas(), ThreadPoolExecutor(min(CORES, run.chains)) as pool:
        try:
            list(pool.map(run_chain, range(run.chains), run.rng.spawn(run.chains)))
        except np.linalg.LinAlgError:
            out[:] = np.nan
        finally:
            stop.set()
    if not np.isfinite(out).all():
        if run.picky:
            raise Struggling
        raise NoAnswerError(
            "Gibbs sampling lost all precision on these nearly collinear columns. Use method='nuts'."
        )
    if len(problem.size) and not model.learned:
        # Latent precisions move slowly along a direction that separates the classes.
        run.require_mixing(out[:, warm_up:, :size])
    positives = {"sigma": out[:, warm_up:, -2], "scale": out[:, warm_up:, -1]}
    return Draws(
        out[:, warm_up:, np.argsort(order)] + loc, {name: positives[name].copy() for name in model.positives}
    )


def _problem(model: Model, fixed: list[Group], mixture: Group | None, order: Array) -> tuple[Any, Array]:
    from .gibbs_sweeps import Problem

    likelihood, loc, flat = model.likelihood, prior_loc(model), flat_index(model)
    pull = size = np.zeros(0)
    if isinstance(likelihood, Augmented):
        block = design_block(model)
        root, response = block.x, -(block.x @ loc) - (0 if block.offset is None else block.offset)
        pull, size = likelihood.augmentation(block) or (pull, size)
    else:
        # Start the flat coefficients at their least squares, so that a large mean costs no digits.
        root = model.factor.root
        loc[flat] = np.linalg.lstsq(root[:, flat], model.factor.residual(loc)[0])[0]
        response = model.factor.residual(loc)[0]

    def each(groups: list[Group], value: Any) -> Array:
        return np.array([value(group.prior) for group in groups for _ in group.index], dtype=float)

    absolute = each([*fixed, mixture] if mixture else fixed, lambda prior: not prior.relative)
    sigma, learned, free_rows = model.positives.get("sigma"), model.learned, float(model.n - len(flat))
    conjugate = isinstance(sigma, PowerLaw) and not absolute.any()
    centred = learned is not None and isinstance(learned.prior, Density)
    # Integrating the coefficients out costs a factorisation for each move, so do it only where it pays.
    if learned is None or (centred and model.well_informed(learned)):
        collapsed = 0
    else:
        collapsed = 3 if centred else int(model.n > model.size)
    problem = Problem(
        columns=np.ascontiguousarray(root[:, order].T),
        response=np.ascontiguousarray(response),
        flat=len(flat),
        fixed_variance=each(fixed, lambda prior: prior.scale**2),
        absolute=absolute,
        free_rows=free_rows,
        sigma_dof=free_rows - 1 - sigma.power if conjugate and isinstance(sigma, PowerLaw) else 0.0,
        sigma_moves=2 if sigma is not None and not conjugate else 0,
        collapsed_moves=collapsed,
        centred_moves=3 * centred,
        single_rounds=getattr(mixture and mixture.prior, "single_rounds", 0),
        pull=pull,
        size=size,
        prior_constants=_constants(mixture and mixture.prior),
        scale_constants=_constants(model.positives.get("scale")),
        sigma_constants=np.array([sigma.power]) if isinstance(sigma, PowerLaw) else _constants(sigma),
    )
    return problem, loc


def _constants(prior: Any) -> Array:
    return np.zeros(0) if prior is None else prior.constants


def _power_law(x: Array, constants: Array) -> Array:
    return constants[0] * np.log(x)


def _no_precision(eta: Array, size: Array, rng: np.random.Generator) -> Array:
    return size


def _no_fit(eta: Array, pull: Array, size: Array) -> float:
    return 0.0


def _kernels(model: Model, prior: Any) -> list[Any]:
    """In the order that `advance` takes them. One that will not be called is filled by a stand-in."""
    from .gibbs_sweeps import DENSITY, FIT, LATENT, PRECISION, VARIANCE, compiled

    def density(owner: Any) -> Any:
        known = isinstance(owner, Density) and not isinstance(owner, PowerLaw)
        return compiled(owner.density_kernel if known else _power_law, DENSITY)

    return [
        compiled(prior.variance_kernel, VARIANCE),
        compiled(prior.latent_kernel, LATENT),
        *map(density, (prior, model.positives.get("scale"), model.positives.get("sigma"))),
        compiled(getattr(model.likelihood, "precision_kernel", _no_precision), PRECISION),
        compiled(getattr(model.likelihood, "fit_kernel", _no_fit), FIT),
    ]
