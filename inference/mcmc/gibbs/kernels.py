"""Compiling the kernels of priors and likelihoods. The chain calls them by pointer, and knows none by name."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from regzoo.models.model import Model
from regzoo.models.priors import Density, PowerLaw
from regzoo.models.types import Array

VECTOR, MATRIX = types.float64[::1], types.float64[:, ::1]
RNG = numba.typeof(np.random.default_rng(0))
_DENSITY = VECTOR(VECTOR, VECTOR)
# In the order of `kernels_for`.
SIGNATURES = [
    VECTOR(VECTOR, types.float64, VECTOR),
    VECTOR(VECTOR, VECTOR, types.float64, VECTOR, RNG),
    *[_DENSITY] * 3,
    VECTOR(VECTOR, VECTOR, RNG),
    types.float64(VECTOR, VECTOR, VECTOR),
]


def kernels_for(model: Model, prior: Any) -> list[Any]:
    """One that will not be called is filled by a stand-in."""

    def density(owner: Any) -> Any:
        return owner.density_kernel if isinstance(owner, Density) and not isinstance(owner, PowerLaw) else _power_law

    functions = [
        prior.variance_kernel,
        prior.latent_kernel,
        *map(density, (prior, model.positives.get("scale"), model.positives.get("sigma"))),
        getattr(model.likelihood, "precision_kernel", _no_precision),
        getattr(model.likelihood, "fit_kernel", _no_fit),
    ]
    return list(map(_compiled, functions, SIGNATURES))


@cache
def _compiled(function: Callable[..., Any], signature: Any) -> Any:
    # A kernel typed at a prompt has no file to be cached beside.
    on_disk = os.path.isfile(function.__code__.co_filename)
    return numba.njit(signature, cache=on_disk, nogil=True, error_model="numpy")(function)


def _power_law(x: Array, constants: Array) -> Array:
    return constants[0] * np.log(x)


def _no_precision(eta: Array, size: Array, rng: np.random.Generator) -> Array:
    return size


def _no_fit(eta: Array, pull: Array, size: Array) -> float:
    return 0.0
