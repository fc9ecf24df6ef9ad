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
from ..linear_algebra import dot, kernel, subtract, weighted_gram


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
    # Cheap rounds after each sweep that redraw the coefficients one at a time, and the latent variables.
    single_rounds: int
    # For a likelihood with a latent precision for each row: its pull and size. `response` is then
    # minus the part of eta that is known.
    pull: Array
    size: Array
    prior_constants: Array
    scale_constants: Array
    sigma_constants: Array


# Positions in the state vector. The steps are the widths of each kind of move.
SIGMA, SCALE, SIGMA_STEP, COLLAPSED_STEP, CENTRED_STEP, STRETCH_STEP, GROWTH_STEP = range(7)

_VECTOR, _MATRIX = types.float64[::1], types.float64[:, ::1]
_RNG = numba.typeof(np.random.default_rng(0))
DENSITY = _VECTOR(_VECTOR, _VECTOR)
VARIANCE = _VECTOR(_VECTOR, types.float64, _VECTOR)
LATENT = _VECTOR(_VECTOR, _VECTOR, types.float64, _VECTOR, _RNG)
PRECISION = _VECTOR(_VECTOR, _VECTOR, _RNG)
FIT = types.float64(_VECTOR, _VECTOR, _VECTOR)
_PROBLEM = types.NamedTuple(
    [
        _MATRIX,
        _VECTOR,
        types.int64,
        _VECTOR,
        _VECTOR,
        types.float64,
        types.float64,
        *[types.int64] * 4,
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


@kernel
def _assign(target: Array, source: Array) -> None:
    """A slice assignment would take Numba seconds to compile."""
    for j in range(len(source)):
        target[j] = source[j]


@kernel
def _sum(base: Array, times: float, added: Array) -> Array:
    total = base.copy()
    subtract(total, -times, added)
    return total


@kernel
def _residual(columns: Array, response: Array, coef: Array, wanted: bool) -> tuple[Array, Array]:
    """And the squared length of each column."""
    residual, squares = response.copy(), np.empty(len(coef))
    for j in range(len(coef) * wanted):
        subtract(residual, coef[j], columns[j])
        squares[j] = dot(columns[j], columns[j])
    return residual, squares


@kernel
def _draw_singly(
    coef: Array, columns: Array, squares: Array, residual: Array, variance: Array, sigma: float, rng: np.random.Generator
) -> None:
    for j in range(len(coef)):
        share = variance[j] / (1 + squares[j] * variance[j])
        new = share * (dot(columns[j], residual) + squares[j] * coef[j]) + sigma * math.sqrt(share) * rng.standard_normal()
        subtract(residual, new - coef[j], columns[j])
        coef[j] = new


@kernel
def _stretch(
    coef: Array, columns: Array, squares: Array, residual: Array, old: Array, new: Array, sigma: float
) -> tuple[float, Array, Array]:
    """Change the prior variances. Coefficients that the data hardly see stretch along, and the others stay.

    Returns the gain in log density, the coefficients and the residual.
    """
    gain, moved, left = 0.0, coef.copy(), residual.copy()
    for j in range(len(coef)):
        # The test is the same in both directions, which keeps the move reversible.
        if old[j] * new[j] * squares[j] ** 2 < 1:
            moved[j] *= math.sqrt(new[j] / old[j])
            subtract(left, moved[j] - coef[j], columns[j])
        else:
            gain -= 0.5 * (math.log(new[j] / old[j]) + (coef[j] / sigma) ** 2 * (1 / new[j] - 1 / old[j]))
    return gain + (dot(residual, residual) - dot(left, left)) / (2 * sigma * sigma), moved, left


@kernel
def _common_ratio(new: Array, old: Array) -> float:
    """The number by which all the variances have been multiplied, or 0 if there is none."""
    ratio = new[0] / old[0]
    for j in range(len(new)):
        if abs(new[j] - ratio * old[j]) > 1e-13 * new[j]:
            return 0.0
    return ratio


@kernel
def _overrelaxed_gamma(present: float, shape: float, rng: np.random.Generator) -> float:
    """Neal's ordered overrelaxation: of a few fresh draws and the present one, take the opposite rank."""
    values, rank = np.full(12, present), 0
    for k in range(1, len(values)):
        value, at = rng.standard_gamma(shape), k
        rank += value < present
        while at and values[at - 1] > value:
            values[at], at = values[at - 1], at - 1
        values[at] = value
    return values[len(values) - 1 - rank]


@numba.njit(
    types.void(
        _PROBLEM, *map(types.FunctionType, (VARIANCE, LATENT, DENSITY, DENSITY, DENSITY, PRECISION, FIT)),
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
    fit_of: Any,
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
            rest, mixed = np.zeros(len(response)), np.zeros(len(response))
            subtract(rest, 1.0, problem.response)
            for j in range(len(coef)):
                subtract(rest if j < first else mixed, -coef[j], problem.columns[j])
            # Near separation the precisions hold back the size of the coefficients, so move that without them.
            growth, eta = 1.0, _sum(rest, 1.0, mixed)
            height = fit_of(eta, problem.pull, problem.size) if problem.centred_moves else 0.0
            for _ in range(problem.centred_moves):
                jump = _jump(state[GROWTH_STEP], rng)
                grown = _sum(rest, growth * jump, mixed)
                new_height = fit_of(grown, problem.pull, problem.size)
                gain = log_prior(scale_density, scale * jump, problem.scale_constants) + new_height - height
                if _accept(gain - log_prior(scale_density, scale, problem.scale_constants), state, GROWTH_STEP, adapt, rng):
                    growth, scale, eta, height = growth * jump, scale * jump, grown, new_height
            root = draw_precision(eta, problem.size, rng)
            for i in range(len(root)):
                root[i] = math.sqrt(root[i])
                response[i] = problem.pull[i] / root[i] + problem.response[i] * root[i] if root[i] else 0.0
            for j in range(len(coef)):
                for i in range(len(root)):
                    columns[j, i] = problem.columns[j, i] * root[i]
            gram, moment = _normal_equations(columns, response, tall)

        variance = _variances(problem, variance_of(latent, scale, problem.prior_constants), sigma)
        gram, gram_variance = gram if tall else weighted_gram(columns[flat:], variance), variance
        factored = factorise(columns, response, gram, 1.0, moment, variance, flat)
        # This is Gamma whatever the scale, so it can be carried across the scale's moves.
        pivot = factored[3] / (2 * sigma * sigma)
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
            times = 1.0 if tall or not len(variance) else _common_ratio(new_variance, gram_variance)
            new_gram = gram if times else weighted_gram(columns[flat:], new_variance)
            proposal = factorise(columns, response, new_gram, times or 1.0, moment, new_variance, flat)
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
            # On wide data sigma and the latent variances hold each other back, unless sigma overshoots.
            shape = problem.sigma_dof / 2
            pivot = rng.standard_gamma(shape) if tall or adapt else _overrelaxed_gamma(pivot, shape, rng)
            sigma = math.sqrt(factored[3] / (2 * pivot))

        _assign(coef, draw_coefficients(factored, columns, response, variance, sigma, tall, rng))
        noise = sigma if len(unit) and not problem.absolute[-1] else 1.0
        height = centred_height(scale, noise) if problem.centred_moves else 0.0
        for _ in range(problem.centred_moves):
            new_scale = scale * _jump(state[CENTRED_STEP], rng)
            new_height = centred_height(new_scale, noise)
            if _accept(new_height - height, state, CENTRED_STEP, adapt, rng):
                scale, height = new_scale, new_height
        residual, squares = _residual(columns, response, coef, problem.single_rounds > 0)
        for count in range(1 + problem.single_rounds):
            if count:
                variance = _variances(problem, variance_of(latent, scale, problem.prior_constants), sigma)
                _draw_singly(coef[flat:], columns[flat:], squares[flat:], residual, variance, sigma, rng)
            if count and len(problem.scale_constants):
                new_scale = scale * _jump(state[STRETCH_STEP], rng)
                new_variance = _variances(problem, variance_of(latent, new_scale, problem.prior_constants), sigma)
                gain, moved, left = _stretch(coef[flat:], columns[flat:], squares[flat:], residual, variance, new_variance, sigma)
                gain += log_prior(scale_density, new_scale, problem.scale_constants)
                if _accept(gain - log_prior(scale_density, scale, problem.scale_constants), state, STRETCH_STEP, adapt, rng):
                    scale, residual = new_scale, left
                    _assign(coef[flat:], moved)
            for j in range(len(unit)):
                unit[j] = coef[first + j] / noise
            _assign(latent, draw_latent(unit, latent, scale, problem.prior_constants, rng))

        state[SIGMA], state[SCALE], row = sigma, scale, out[sweep // sweeps]
        _assign(row, coef)
        row[-2], row[-1] = sigma, scale
