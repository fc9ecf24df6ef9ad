"""Bases: the columns that the coefficients multiply."""

from .base import Basis, Identity
from .polynomial import Polynomial
from .principal import PrincipalComponents

__all__ = ["Basis", "Identity", "Polynomial", "PrincipalComponents"]
