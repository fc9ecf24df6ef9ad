"""Likelihoods: how the response scatters around the linear predictor."""

from .base import Augmented, Discrete, Likelihood, Location
from .bernoulli import Bernoulli
from .counts import NegativeBinomial, Poisson
from .normal import Gaussian, MvNormal, Normal
from .student_t import StudentT

# Every likelihood has a score, so the parent that stood for having one is the base itself.
Smooth = Likelihood

__all__ = [
    "Augmented",
    "Bernoulli",
    "Discrete",
    "Gaussian",
    "Likelihood",
    "Location",
    "MvNormal",
    "NegativeBinomial",
    "Normal",
    "Poisson",
    "Smooth",
    "StudentT",
]
