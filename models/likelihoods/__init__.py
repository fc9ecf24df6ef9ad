"""Likelihoods: how the response scatters around the linear predictor."""

from .amounts import Beta, Gamma
from .base import Augmented, Discrete, Likelihood, Location, Smooth
from .bernoulli import Bernoulli, CLogLog, Probit
from .classes import Categorical
from .counts import NegativeBinomial, Poisson
from .normal import Gaussian, MvNormal, Normal
from .ordinal import Ordinal
from .student_t import StudentT

__all__ = [
    "Augmented",
    "Bernoulli",
    "Beta",
    "CLogLog",
    "Categorical",
    "Discrete",
    "Gamma",
    "Gaussian",
    "Likelihood",
    "Location",
    "MvNormal",
    "NegativeBinomial",
    "Normal",
    "Ordinal",
    "Poisson",
    "Probit",
    "Smooth",
    "StudentT",
]
