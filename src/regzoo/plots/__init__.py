"""Pictures of models and their answers, in one style.

A plot of one panel takes `ax=` and returns the axes. The others return the figure.
"""

from .answers import coefficients
from .chains import trace
from .checks import predictive
from .contrasts import contrast
from .curves import fit
from .decision import boundary
from .forest import weights
from .geometry import contours
from .groups import effects, pooling
from .noise import residuals, whitening
from .sizes import loadings, path, scree, selection
from .smooths import smooth
from .style import COLORS

__all__ = [
    "COLORS",
    "boundary",
    "coefficients",
    "contours",
    "contrast",
    "effects",
    "fit",
    "loadings",
    "path",
    "pooling",
    "predictive",
    "residuals",
    "scree",
    "selection",
    "smooth",
    "trace",
    "weights",
    "whitening",
]
