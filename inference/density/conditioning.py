"""How near some columns of a dense design are to being collinear."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from regzoo.models.data.least_squares import Factor
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.data.moments import Moments, triangle
from regzoo.models.model import Model, remembered
from regzoo.models.terms.coordinates import Coordinates
from regzoo.models.terms.joint_coordinates import JointCoordinates
from regzoo.models.types import Array


def dense_factor(model: Model) -> Factor:
    """The least-squares problem of a model that is known to have no indexed columns."""
    assert isinstance(model.least_squares, Factor)
    return model.least_squares


@remembered
def magnitudes(model: Model) -> Array:
    """The length of each column of the design before centring, which sets its rounding error."""
    joint, moments = model.coordinates, model.moments
    if not isinstance(joint, JointCoordinates):
        return _magnitudes(joint, moments)
    first = _magnitudes(joint.first, moments)
    if joint.to_classes is not None:
        return first[joint.owners]
    each = zip(joint.further.values(), moments.further, joint.units, strict=True)
    return np.concatenate([first, *(unit * _magnitudes(own, own_moments) for own, own_moments, unit in each)])


def _magnitudes(coordinates: Coordinates, moments: Moments) -> Array:
    squares = (moments.mean**2 + moments.sd**2)[: len(coordinates.centre)]
    slopes = np.sqrt(LinearMap(coordinates.axes.to_features.T).squared(squares))
    return np.sqrt(moments.weight) * np.concatenate([np.ones(int(coordinates.intercept)), np.where(slopes, slopes, 1)])


def conditioning(model: Model, index: Array) -> float:
    """Roughly the smallest singular value of these columns, each divided by its magnitude."""
    upper = triangle(dense_factor(model).root[:, index] / magnitudes(model)[index], always=True)
    if len(upper) < len(index):
        return 0.0
    return float(lapack.dtrcon(upper)[0] * np.abs(upper).sum(axis=0).max())


@remembered
def preconditioner(model: Model) -> tuple[Array, Array] | tuple[None, None]:
    """R and its inverse, if the design is so ill-conditioned that Z'WZ must be formed from Z R^-1."""
    if model.n <= model.size or not 1e-13 < conditioning(model, np.arange(model.size)) < 1e-4:
        return None, None
    upper = dense_factor(model).root[: model.size]
    return upper, solve_triangular(upper, np.eye(model.size))
