"""The Gibbs chain, in Numba."""

import math
from typing import Any

import numba
import numpy as np
from numba import types

from regzoo.models.types import Array

from ...linalg.kernels import assign, dot, kernel, subtract
from .collapsed_step import collapsed_step
from .kernels import MATRIX, RNG, SIGNATURES, VECTOR
from .latent_step import centred_step, latent_step, single_rounds
from .moves import GROWTH_STEP, SCALE, SIGMA, accept, propose
from .problem import Problem

_FIELD_TYPES = {Array: VECTOR, int: types.int64, float: types.float64}
_PROBLEM = types.NamedTuple(
    [MATRIX, *(_FIELD_TYPES[kind] for kind in list(Problem.__annotations__.values())[1:])], Problem
)


@kernel
def _with_normal_equations(columns: Array, response: Array) -> tuple[Array, Array, Array, Array]:
    """They are empty for wide data."""
    tall = len(columns) <= len(response)
    moment = np.empty(len(columns) * tall)
    for j in range(len(moment)):
        moment[j] = dot(columns[j], response)
    return columns, response, columns @ columns.T if tall else np.empty((0, 0)), moment


@kernel
def _grow(
    problem: Problem, fit_of: Any, scale_density: Any, coef: Array, state: Array, rng: np.random.Generator
) -> Array:
    """Return eta, after moves that multiply the scale and its coefficients together.

    Near separation the rows' precisions hold back the size of the coefficients, so these moves go without them.
    """
    eta, mixed = np.zeros(len(problem.response)), np.zeros(len(problem.response))
    subtract(eta, 1.0, problem.response)
    for j in range(len(coef)):
        subtract(eta if j < problem.flat + len(problem.fixed_variance) else mixed, -coef[j], problem.columns[j])
    subtract(eta, -1.0, mixed)
    first, height = state[SCALE], fit_of(eta, problem.pull, problem.size) if problem.centred_moves else 0.0
    for _ in range(problem.centred_moves):
        scale, gain = propose(state[SCALE], state[GROWTH_STEP], scale_density, problem.scale_constants, rng)
        grown = eta.copy()
        subtract(grown, (state[SCALE] - scale) / first, mixed)
        new_height = fit_of(grown, problem.pull, problem.size)
        if accept(gain + new_height - height, state, GROWTH_STEP, rng):
            state[SCALE], eta, height = scale, grown, new_height
    return eta


@kernel
def _weighted(problem: Problem, precision: Array) -> tuple[Array, Array]:
    """The least-squares problem that these precisions make of the likelihood."""
    columns, response = problem.columns.copy(), problem.response.copy()
    for i in range(len(response)):
        precision[i] = root = math.sqrt(precision[i])
        response[i] = problem.pull[i] / root + response[i] * root if root else 0.0
    for j in range(len(columns)):
        for i in range(len(response)):
            columns[j, i] *= precision[i]
    return columns, response


@numba.njit(
    types.void(_PROBLEM, *map(types.FunctionType, SIGNATURES), VECTOR, VECTOR, VECTOR, MATRIX, types.int64, RNG),
    cache=True,
    nogil=True,
    error_model="numpy",
)
def advance(
    problem: Problem, variance_of: Any, draw_latent: Any, coef_density: Any, scale_density: Any, sigma_density: Any,
    draw_precision: Any, fit_of: Any, coef: Array, latent: Array, state: Array, out: Array, sweeps: int,
    rng: np.random.Generator,
) -> None:  # fmt: skip
    """Fill each row of `out` with the coefficients, sigma and the scale, after so many more sweeps."""
    data = _with_normal_equations(problem.columns, problem.response)
    for sweep in range(len(out) * sweeps):
        if len(problem.size):
            eta = _grow(problem, fit_of, scale_density, coef, state, rng)
            columns, response = _weighted(problem, draw_precision(eta, problem.size, rng))
            data = _with_normal_equations(columns, response)
        assign(coef, collapsed_step(problem, data, variance_of, scale_density, sigma_density, latent, state, rng))
        centred_step(problem, coef_density, scale_density, coef, state, rng)
        latent_step(problem, draw_latent, coef, latent, state, rng)
        if problem.single_rounds:
            single_rounds(problem, data[0], data[1], variance_of, draw_latent, scale_density, coef, latent, state, rng)
        row = out[sweep // sweeps]
        assign(row, coef)
        row[-2], row[-1] = state[SIGMA], state[SCALE]
