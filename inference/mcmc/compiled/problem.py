"""What the compiled chain takes and carries: plain arrays, numbers and functions."""

from collections.abc import Callable
from typing import NamedTuple

from numpy.random import Generator

from regzoo.models.types import Array


class Problem(NamedTuple):
    """Coefficients are ordered: flat, then fixed Normal, then the scale mixture. All have their loc taken off."""

    columns: Array  # A row for each coefficient.
    response: Array  # With Polya-Gamma variables: minus the part of eta that is known.
    flat: int  # How many coefficients have a flat prior.
    fixed_variance: Array
    relative: Array  # For all but the flat coefficients, whether the prior is in units of sigma.
    free_rows: float  # Rows less flat coefficients.
    sigma_dof: float  # The degrees of freedom of sigma's update if it is conjugate, and otherwise 0.
    # Row i has the likelihood exp(kappa eta) / cosh(eta / 2)^shape. Both are empty for Gaussian noise.
    kappa: Array
    shape: Array
    prior_constants: Array
    scale_constants: Array
    sigma_constants: Array
    # The chain calls these kernels by pointer, so it is compiled once for all priors and likelihoods.
    mixture_variance: Callable[[Array, float, Array], Array]
    draw_latent: Callable[[Array, Array, float, Array, Generator], Array]
    coef_density: Callable[[Array, Array], Array]
    scale_density: Callable[[Array, Array], Array]
    sigma_density: Callable[[Array, Array], Array]
    draw_precision: Callable[[Array, Array, Generator], Array]
    log_likelihood: Callable[[Array, Array, Array], float]


class State(NamedTuple):
    coef: Array
    latent: Array  # The scale mixture's latent variables.
    sigma: float
    scale: float
