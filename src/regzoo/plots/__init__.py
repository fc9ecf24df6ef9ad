"""Pictures of models and their answers, in one style.

A plot of one panel takes `ax=` and returns the axes. The others return the figure.
"""

from .answers import coefficients
from .checks import predictive, trace
from .curves import boundary, fit
from .forest import weights
from .geometry import contours
from .noise import residuals, whitening
from .sizes import loadings, path, scree, selection
from .style import COLORS

__all__ = [
    "COLORS",
    "boundary",
    "coefficients",
    "contours",
    "fit",
    "loadings",
    "path",
    "predictive",
    "residuals",
    "scree",
    "selection",
    "trace",
    "weights",
    "whitening",
]
