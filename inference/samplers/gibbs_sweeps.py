"""The Gibbs chain, in Numba. Priors and likelihoods come in as compiled kernels, so it knows none by name."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from regzoo.models.types import Array

from .gaussian_step import draw_coefficients, factorise, log_volume
from .linear_algebra import dot, kernel, subtract


class Problem(NamedTuple):
    """Coefficients are ordered: flat, then fixed Normal, then the scale mixture. All have their loc taken off."""

    columns: Array
    response: Array
    flat: int
    # For each fixed Normal coefficient, its prior variance; and for all but the flat, 1 if absolute.
    fixed_variance: Array
    absolute: Array
    free_rows: float
    # If sigma is conjugate, the degrees of freedom of its update; otherwise 0.
    sigma_dof: float
    # Metropolis moves in each sweep: of sigma and of the scale with the coefficients integrated out,
    # and of the scale with the latent variables integrated out.
    sigma_moves: int
    collapsed_moves: int
    centred_moves: int
    # For a likelihood with a latent precision for each row: its pull and size. `response` is then
    # minus the part of eta that is known.
    pull: Array
    size: Array
    prior_constants: Array
    scale_constants: Array
    sigma_constants: Array


# Positions in the state vector. The steps are the widths of the three kinds of move.
SIGMA, SCALE, SIGMA_STEP, COLLAPSED_STEP, CENTRED_STEP = range(5)

_VECTOR, _MATRIX = types.float64[::1], types.float64[:, ::1]
_RNG = numba.typeof(np.random.default_rng(0))
DENSITY = _VECTOR(_VECTOR, _VECTOR)
VARIANCE = _VECTOR(_VECTOR, types.float64, _VECTOR)
LATENT = _VECTOR(_VECTOR, _VECTOR, types.float64, _VECTOR, _RNG)
PRECISION = _VECTOR(_VECTOR, _VECTOR, _RNG)
_PROBLEM = types.NamedTuple(
    [
        _MATRIX,
        _VECTOR,
        types.int64,
        _VECTOR,
        _VECTOR,
        types.float64,
        types.float64,
        *[types.int64] * 3,
        *[_VECTOR] * 5,
    ],
    Problem,
)


@cache
def compiled(function: Callable[..., Any], signature: Any) -> Any:
    # A kernel typed at a prompt has no file to be cached beside.
    on_disk = function.__code__.co_filename.endswith(".py")
    return numba.njit(signature, cache=on_disk, nogil=True, error_model="numpy")(function)


@kernel
def _jump(step: float, rng: np.random.Generator) -> float:
    """A factor for a Metropolis move. Avoiding tiny moves makes it half again as efficient as a Normal."""
    return math.exp(step * (0.3 * rng.standard_normal() + (0.95 if rng.random() < 0.5 else -0.95)))


@kernel
def _accept(gain: float, state: Array, step: int, adapt: bool, rng: np.random.Generator) -> bool:
    accepted = gain > -rng.standard_exponential()
    if adapt:
        state[step] *= 1.13 if accepted else 0.94
    return accepted


@kernel
def _variances(problem: Problem, mixture: Array, sigma: float) -> Array:
    """Prior variances in units of the noise's."""
    fixed, variance = len(problem.fixed_variance), np.empty(len(problem.absolute))
    for j in range(len(variance)):
        own = problem.fixed_variance[j] if j < fixed else mixture[j - fixed]
        variance[j] = max(own / (sigma * sigma) if problem.absolute[j] else own, 1e-200)
    return variance


@kernel
def _fit(problem: Problem, rss: float, sigma: float) -> float:
    """The log likelihood less Occam's factor, with sigma integrated out if it is conjugate."""
    if problem.sigma_dof:
        return -problem.sigma_dof / 2 * math.log(rss)
    return -problem.free_rows * math.log(sigma) - rss / (2 * sigma * sigma)


@kernel
def _normal_equations(columns: Array, response: Array, tall: bool) -> tuple[Array, Array]:
    moment = np.empty(len(columns) * tall)
    for j in range(len(moment)):
        moment[j] = dot(columns[j], response)
    return (columns @ columns.T if tall else np.empty((0, 0))), moment


@numba.njit(
    types.void(
        _PROBLEM, *map(types.FunctionType, (VARIANCE, LATENT, DENSITY, DENSITY, DENSITY, PRECISION)),
        _VECTOR, _VECTOR, _VECTOR, _MATRIX, types.int64, types.boolean, _RNG,
    ),
    cache=True, nogil=True, error_model="numpy",
)  # fmt: skip
def advance(
    problem: Problem,
    variance_of: Any,
    draw_latent: Any,
    coef_density: Any,
    scale_density: Any,
    sigma_density: Any,
    draw_precision: Any,
    coef: Array,
    latent: Array,
    state: Array,
    out: Array,
    sweeps: int,
    adapt: bool,
    rng: np.random.Generator,
) -> None:
    """Fill each row of `out` with the coefficients, sigma and the scale, after so many more sweeps."""
    columns, response, flat = problem.columns.copy(), problem.response.copy(), problem.flat
    tall, first = len(columns) <= len(response), flat + len(problem.fixed_variance)
    gram, moment = _normal_equations(columns, response, tall)
    one, unit = np.empty(1), np.empty(len(coef) - first)

    def log_prior(density: Any, value: float, constants: Array) -> float:
        """On the log scale, where the moves are symmetric."""
        one[0] = value
        return density(one, constants)[0] + math.log(value)

    def centred_height(scale: float, noise: float) -> float:
        for j in range(len(unit)):
            unit[j] = coef[first + j] / (scale * noise)
        fit = coef_density(unit, problem.prior_constants).sum() - len(unit) * math.log(scale)
        return fit + log_prior(scale_density, scale, problem.scale_constants)

    for sweep in range(len(out) * sweeps):
        sigma, scale = state[SIGMA], state[SCALE]
        if len(problem.size):
            eta = np.zeros(len(response))
            subtract(eta, 1.0, problem.response)
            for j in range(len(coef)):
                subtract(eta, -coef[j], problem.columns[j])
            root = draw_precision(eta, problem.size, rng)
            for i in range(len(root)):
                root[i] = math.sqrt(root[i])
                response[i] = problem.pull[i] / root[i] + problem.response[i] * root[i] if root[i] else 0.0
            for j in range(len(coef)):
                for i in range(len(root)):
                    columns[j, i] = problem.columns[j, i] * root[i]
            gram, moment = _normal_equations(columns, response, tall)

        variance = _variances(problem, variance_of(latent, scale, problem.prior_constants), sigma)
        factored = factorise(columns, response, gram, moment, variance, flat)
        moves = problem.collapsed_moves + problem.sigma_moves
        height = log_volume(factored, variance, tall) + _fit(problem, factored[3], sigma) if moves else 0.0
        for move in range(moves):
            new_sigma, new_scale, step = (
                sigma,
                scale,
                COLLAPSED_STEP if move < problem.collapsed_moves else SIGMA_STEP,
            )
            if step == COLLAPSED_STEP:
                new_scale *= _jump(state[step], rng)
                gain = log_prior(scale_density, new_scale, problem.scale_constants)
                gain -= log_prior(scale_density, scale, problem.scale_constants)
            else:
                new_sigma *= _jump(state[step], rng)
                gain = log_prior(sigma_density, new_sigma, problem.sigma_constants)
                gain -= log_prior(sigma_density, sigma, problem.sigma_constants)
            new_variance = _variances(
                problem, variance_of(latent, new_scale, problem.prior_constants), new_sigma
            )
            proposal = factorise(columns, response, gram, moment, new_variance, flat)
            new_height = log_volume(proposal, new_variance, tall) + _fit(problem, proposal[3], new_sigma)
            if _accept(gain + new_height - height, state, step, adapt, rng):
                sigma, scale, variance, factored, height = (
                    new_sigma,
                    new_scale,
                    new_variance,
                    proposal,
                    new_height,
                )
        if problem.sigma_dof:
            sigma = math.sqrt(factored[3] / (2 * rng.standard_gamma(problem.sigma_dof / 2)))

        drawn = draw_coefficients(factored, columns, response, variance, sigma, tall, rng)
        for j in range(len(coef)):
            coef[j] = drawn[j]
        noise = sigma if len(unit) and not problem.absolute[-1] else 1.0
        height = centred_height(scale, noise) if problem.centred_moves else 0.0
        for _ in range(problem.centred_moves):
            new_scale = scale * _jump(state[CENTRED_STEP], rng)
            new_height = centred_height(new_scale, noise)
            if _accept(new_height - height, state, CENTRED_STEP, adapt, rng):
                scale, height = new_scale, new_height
        for j in range(len(unit)):
            unit[j] = coef[first + j] / noise
        drawn = draw_latent(unit, latent, scale, problem.prior_constants, rng)
        for j in range(len(latent)):
            latent[j] = drawn[j]

        state[SIGMA], state[SCALE], row = sigma, scale, out[sweep // sweeps]
        for j in range(len(coef)):
            row[j] = coef[j]
        row[-2], row[-1] = sigma, scale
