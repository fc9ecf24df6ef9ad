"""Least squares from the factor, refined in extended precision when rounding would cost digits."""

import numpy as np

from regzoo.models.data.block import Block, tile_rows
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.data.moments import triangle
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..density.conditioning import dense_factor
from ..linalg.double_double import DoubleDouble
from ..linalg.penalised import solve
from ..linalg.triangular import solve_upper
from .penalty import no_penalties

# Refining costs some hundred times a plain pass, so it is for designs of up to so many cells, or,
# when the design is ill-conditioned, for a hundred times as many.
_REFINED_CELLS = 20_000


def least_squares(model: Model) -> tuple[Array, Array, Array]:
    """Theta, the coefficients in the user's terms, and the products of residuals. The design has full rank."""
    if model.coordinates.levels is not None:
        theta = np.array(list(map(solve, model.least_squares.by_target(), no_penalties(model))))
        return theta, model.coordinates.to_coef(theta), model.least_squares.scatter(theta)
    factor, size, to_coef = dense_factor(model), model.size, model.coordinates.to_coef
    joint = triangle(np.hstack([factor.root, factor.response.T]), always=True)
    inverse = solve_upper(joint[:size, :size], np.eye(size))
    theta = solve_upper(joint[:size, :size], joint[:size, size:]).T
    coef, scatter = to_coef(theta), joint[size:, size:].T @ joint[size:, size:]

    if not model.rows.in_memory or model.coordinates.axes.components or not size > model.intercept:
        return theta, coef, scatter

    # The usual first-order bound on the error of each coefficient, for unit columns.
    norms = np.sqrt(factor.diagonal)
    condition = np.linalg.norm(inverse * norms[:, None]) / np.sqrt(size)
    if model.n * size > _REFINED_CELLS * (100 if condition > 1e3 else 1):
        return theta, coef, scatter
    noise = np.linalg.norm(theta * norms, axis=1) + condition * np.sqrt(np.diagonal(scatter))
    spread = np.finfo(float).eps * np.linalg.norm(to_coef(inverse.T), axis=0)
    error = np.outer(noise, spread) * min(condition, 300)
    if np.all(error <= 1e-12 * np.abs(coef)):
        return theta, coef, scatter
    # A step's own error, for each unit of its length, with a wide margin.
    step_error = 1e4 * size * condition**2 * spread
    refined = [_refine(model, at, own, inverse, step_error) for at, own in enumerate(theta)]
    return theta, np.array(refined), scatter


def _refine(model: Model, target: int, theta: Array, inverse: Array, step_error: Array) -> Array:
    """Iterate on the normal equations, whose residual is computed from the data as given, to 32 digits."""
    coordinates, intercept = model.predictor.first, int(model.intercept)
    basis, to_features = coordinates.basis, LinearMap(coordinates.axes.to_features)

    def features(x: Array) -> DoubleDouble:
        return DoubleDouble.stack(basis.feature_columns([DoubleDouble.of(column) for column in x.T]))

    origin = features(np.zeros((1, len(model.encoder.names))))
    centre = DoubleDouble.of(coordinates.centre[:, None]) if intercept else origin

    def on_features(step: Array) -> Array:
        return np.concatenate([step[:intercept], to_features(step[intercept:])])

    def slope(tile: Block, weights: DoubleDouble) -> DoubleDouble:
        columns = features(tile.x) - centre
        ones = np.ones((intercept, len(tile)))
        columns = DoubleDouble(np.vstack([ones, columns.high]), np.vstack([0 * ones, columns.low]))
        residual = DoubleDouble.of(tile.y[:, target]) - (columns * weights[:, None]).sum()
        residual = residual if tile.offset is None else residual - tile.offset
        return (columns * (residual if tile.weights is None else residual * tile.weights)).transposed.sum()

    weights, previous_length = DoubleDouble.of(on_features(theta)), np.inf
    norms, sizes = np.sqrt(model.least_squares.diagonal), np.abs(coordinates.to_coef(theta))
    for _ in range(6):
        gradient = model.rows.sum(lambda tile, at=weights: slope(tile, at), tile_rows(8 * model.size)).high  # type: ignore[misc]
        gradient[intercept:] = LinearMap(to_features.matrix.T)(gradient[intercept:])
        step = inverse @ (gradient @ inverse)
        weights += on_features(step)
        length = np.linalg.norm(step * norms)
        error = np.minimum(np.abs(coordinates.to_coef(step)), length * step_error)
        # A coefficient that is truly zero is never known to a share of its size, but the steps stop shrinking.
        if np.all(error <= 1e-14 * sizes) or not 0 < length < previous_length:
            break
        previous_length = length

    exact = weights.fractions()
    constant, slopes = basis.exact_terms(exact[intercept:])
    if intercept:
        shift = sum(mean * slope for mean, slope in zip(centre[:, 0].fractions(), exact[1:], strict=True))
        slopes = [exact[0] + constant - shift, *slopes]
    return np.array([float(value) for value in slopes])
