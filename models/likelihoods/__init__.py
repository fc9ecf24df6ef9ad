"""Likelihoods: how the response scatters around the linear predictor."""

from .base import Augmented, Discrete, Likelihood, Location, Smooth
from .bernoulli import Bernoulli
from .counts import NegativeBinomial, Poisson
from .normal import Gaussian, MvNormal, Normal
from .student_t import StudentT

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
