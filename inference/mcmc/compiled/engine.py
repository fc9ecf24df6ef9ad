"""From a `Model` to the compiled chain's problem, and from its output to draws. No other file here knows `Model`."""

from typing import Any

import numpy as np

from regzoo.models.likelihoods import Augmented, Gaussian
from regzoo.models.model import Group, Model
from regzoo.models.priors import Density, Normal, PowerLaw, ScaleMixture
from regzoo.models.types import Array

from ...density.row_sums import design_block
from ...existence.proper import flat_index, prior_loc
from ...optimize.rough import may_conflict, sampler_starts
from ...optimize.smooth import initial_values
from ..run import Draws, Run
from .problem import Problem, State
from .shim import mixes_well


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
        return "it takes only one target"
    if isinstance(likelihood, Gaussian):
        return None
    if not isinstance(likelihood, Augmented) or model.has_volume_prior:
        return "no latent variables make this likelihood and prior Gaussian"
    if not model.rows.in_memory:
        return "it needs the rows in memory, for a latent variable each"
    return None if likelihood.augmentation(design_block(model)) else "weights and trials must be small whole numbers"


def draw(model: Model, run: Run) -> Draws | None:
    from .chains import run_chains
    from .tuning import tuning_for

    mixture = next(iter(_mixtures(model)), None)
    prior: Any = mixture.prior if mixture else Normal(1.0)
    problem, order, origin = _problem(model, mixture, prior)
    well_informed = model.learned is not None and model.well_informed(model.learned)
    tuning = tuning_for(problem, prior, "sigma" in model.positives, well_informed)
    out = run_chains(problem, tuning, _starts(model, mixture, prior, run), run)
    coef, positives = out[..., :-2], {"sigma": out[..., -2], "scale": out[..., -1]}
    # The rows' precisions move slowly along a direction that separates the classes.
    if run.may_give_up and len(problem.shape) and not model.learned and not mixes_well(coef):
        return None
    return Draws(coef[..., np.argsort(order)] + origin, {name: positives[name].copy() for name in model.positives})


def _mixtures(model: Model) -> list[Group]:
    return [group for group in model.groups if group.learned or not group.gaussian]


def _problem(model: Model, mixture: Group | None, prior: Any) -> tuple[Problem, Array, Array]:
    """And the position in theta of each of its coefficients, and the theta from which they are measured."""
    flat, origin = flat_index(model), prior_loc(model)
    fixed = [group for group in model.groups if group.prior.proper and group is not mixture]
    proper = [*fixed, mixture] if mixture else fixed
    order = np.concatenate([flat, *(group.index for group in proper)])
    kappa = shape = np.zeros(0)
    if isinstance(model.likelihood, Augmented):
        block = design_block(model)
        design, response = block.x, -(block.x @ origin) - (0 if block.offset is None else block.offset)
        kappa, shape = model.likelihood.augmentation(block) or (kappa, shape)
    else:
        # Measure the flat coefficients from their least squares, so that a large mean costs no digits.
        design = model.factor.root
        origin[flat] = np.linalg.lstsq(design[:, flat], model.factor.residual(origin)[0])[0]
        response = model.factor.residual(origin)[0]

    relative = np.array([group.prior.relative for group in proper for _ in group.index], dtype=bool)
    sigma, free_rows = model.positives.get("sigma"), float(model.n - len(flat))
    scale_density, scale_constants = _density(prior.scale)
    sigma_density, sigma_constants = _density(sigma)
    problem = Problem(
        columns=np.ascontiguousarray(design[:, order].T),
        response=np.ascontiguousarray(response),
        flat=len(flat),
        fixed_variance=np.array([group.prior.scale for group in fixed for _ in group.index], dtype=float) ** 2,
        relative=relative,
        free_rows=free_rows,
        sigma_dof=free_rows - 1 - sigma.power if isinstance(sigma, PowerLaw) and relative.all() else 0.0,
        kappa=kappa,
        shape=shape,
        prior_constants=prior.constants,
        scale_constants=scale_constants,
        sigma_constants=sigma_constants,
        mixture_variance=prior.variance_kernel,
        draw_latent=prior.latent_kernel,
        coef_density=_density(prior)[0],
        scale_density=scale_density,
        sigma_density=sigma_density,
        draw_precision=getattr(model.likelihood, "precision_kernel", _no_precision),
        log_likelihood=getattr(model.likelihood, "fit_kernel", _no_likelihood),
    )
    return problem, order, origin


def _density(prior: Any) -> tuple[Any, Array]:
    """Its kernel and constants. Where there is none, the chain calls none, so a power law stands in."""
    if isinstance(prior, Density) and not isinstance(prior, PowerLaw):
        return prior.density_kernel, prior.constants
    return _power_law, np.full(1, getattr(prior, "power", 0), float)


def _power_law(x: Array, constants: Array) -> Array:
    return constants[0] * np.log(x)


def _no_precision(eta: Array, shape: Array, rng: np.random.Generator) -> Array:
    return shape


def _no_likelihood(eta: Array, kappa: Array, shape: Array) -> float:
    return 0.0


def _starts(model: Model, mixture: Group | None, prior: Any, run: Run) -> list[State]:
    """A state for each chain. They take turns at the modes that may hold some of the mass."""
    fits = sampler_starts(model) if may_conflict(model) else []
    modes = [(fit.theta, fit.parameters) for fit in fits] or [initial_values(model)]
    starts = []
    for chain in range(run.chains):
        theta, parameters = modes[chain % len(modes)]
        sigma, scale = parameters.get("sigma", 1.0), prior.scale
        coef = (theta[mixture.span] - prior.loc) / (sigma if prior.relative else 1.0) if mixture else np.zeros(0)
        if model.learned and isinstance(prior, Density):
            scale = max(np.sqrt(np.mean(coef**2)), model.n**-0.5)
        elif model.learned:
            # Most of such a prior's coefficients are near zero, which a dense fit would take long to unlearn.
            scale, coef = 1 / model.n, np.zeros_like(coef)
            sigma = model.response_sd[0] if "sigma" in model.positives else sigma
        # Chains start apart, so that R-hat can tell if they have not met.
        if "sigma" in model.positives:
            sigma *= np.exp(run.rng.uniform(-0.3, 0.3))
        if model.learned:
            scale = parameters.get("scale", scale) * np.exp(run.rng.uniform(-1, 1))
        latent = prior.initial_latent(len(coef))
        if coef.any():
            latent = prior.latent_kernel(coef, latent, scale, prior.constants, run.rng)
        starts.append(State(np.zeros(model.size), latent, float(sigma), float(scale)))
    return starts
