"""Compiled rounds that need no factorisation: each coefficient alone, then the scale, then the latent variables.

They are for a scale mixture under a least-squares likelihood. Both Gibbs samplers use them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from regzoo.models.priors import Density, PowerLaw
from regzoo.models.types import Array

from ..linalg.compiling import kernel
from ..linalg.kernels import assign, dot, subtract
from .random_walk import Walk, accept, propose


class PriorKernels(NamedTuple):
    """A scale mixture. Its functions are called by pointer, so their callers are compiled once for all priors."""

    constants: Array
    variance: Callable[[Array, float, Array], Array]
    draw_latent: Callable[[Array, Array, float, Array, Generator], Array]
    scale_density: Callable[[Array, Array], Array]
    scale_constants: Array

    @classmethod
    def of(cls, prior: Any) -> "PriorKernels":
        return cls(prior.constants, prior.variance_kernel, prior.latent_kernel, *density_kernel(prior.scale))


def density_kernel(prior: Any) -> tuple[Any, Array]:
    """And its constants. Where there is none, the chain calls none, so a power law stands in."""
    if isinstance(prior, Density) and not isinstance(prior, PowerLaw):
        return prior.density_kernel, prior.constants
    return _power_law, np.full(1, getattr(prior, "power", 0), float)


def _power_law(x: Array, constants: Array) -> Array:
    return constants[0] * np.log(x)


class Regression(NamedTuple):
    """The residual is Normal with sd `noise`. The rounds change it and the coefficients in place."""

    columns: Array  # A row for each coefficient.
    coef: Array  # In the units of their prior.
    residual: Array
    noise: float


@kernel
def single_rounds(
    prior: PriorKernels, data: Regression, latent: Array, scale: float, rounds: int, walk: Walk, rng: Generator
) -> tuple[Array, float]:
    """The new latent variables and scale.

    A coin decides whether all the steps run forwards or backwards. That makes the whole reversible, so that it can
    also serve as a Metropolis proposal for a likelihood that is only close to least squares.
    """
    forwards, information = rng.random() < 0.5, np.empty(len(data.coef))
    for j in range(len(information)):
        information[j] = dot(data.columns[j], data.columns[j]) / (data.noise * data.noise)
    variance = prior.variance(latent, scale, prior.constants)
    for at in range(3 * rounds):
        step = at % 3 if forwards else 2 - at % 3
        if step == 0:
            _draw_each(data, information, variance, forwards, rng)
        elif step == 1:
            for _ in range(walk.moves):
                new_scale, log_prior_ratio = propose(walk, scale, prior.scale_density, prior.scale_constants, rng)
                new_variance = prior.variance(latent, new_scale, prior.constants)
                log_ratio, coef, residual = _stretch(data, information, variance, new_variance)
                if accept(walk, log_prior_ratio + log_ratio, rng):
                    scale, variance = new_scale, new_variance
                    assign(data.coef, coef)
                    assign(data.residual, residual)
        else:
            latent = prior.draw_latent(data.coef, latent, scale, prior.constants, rng)
            variance = prior.variance(latent, scale, prior.constants)
    return latent, scale


@kernel
def _draw_each(data: Regression, information: Array, variance: Array, forwards: bool, rng: Generator) -> None:
    columns, coef, residual, noise = data
    for at in range(len(coef)):
        j = at if forwards else len(coef) - 1 - at
        conditional_variance = variance[j] / (1 + information[j] * variance[j])
        mean = conditional_variance * (dot(columns[j], residual) / (noise * noise) + information[j] * coef[j])
        new = mean + np.sqrt(conditional_variance) * rng.standard_normal()
        subtract(residual, new - coef[j], columns[j])
        coef[j] = new


@kernel
def _stretch(data: Regression, information: Array, old: Array, new: Array) -> tuple[float, Array, Array]:
    """The log ratio, coefficients and residual under new prior variances. What the data hardly see stretches along."""
    columns, coef, residual, noise = data
    log_ratio, moved, new_residual = 0.0, coef.copy(), residual.copy()
    for j in range(len(coef)):
        # The test is the same in both directions, which keeps the move reversible.
        if old[j] * new[j] * information[j] * information[j] < 1:
            moved[j] *= np.sqrt(new[j] / old[j])
            subtract(new_residual, moved[j] - coef[j], columns[j])
        else:
            log_ratio -= 0.5 * (np.log(new[j] / old[j]) + coef[j] * coef[j] * (1 / new[j] - 1 / old[j]))
    log_ratio += (dot(residual, residual) - dot(new_residual, new_residual)) / (2 * noise * noise)
    return log_ratio, moved, new_residual
