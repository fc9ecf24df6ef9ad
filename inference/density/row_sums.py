"""The log likelihood and its derivatives, as sums over the rows. Each method is one pass."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from regzoo.models.data.block import TILE_CELLS, Block, add, tile_rows
from regzoo.models.likelihoods import Gaussian, Smooth
from regzoo.models.model import Model, remembered
from regzoo.models.terms.coordinates import Factor
from regzoo.models.threads import slices, thread_map
from regzoo.models.types import Array, Parameters

from ..existence.collinearity import conditioning

# A design up to this many cells is kept; a larger one is made again, tile by tile, on each pass.
_LARGEST_KEPT_DESIGN = 2**22
_POINTS_PER_BATCH = 128

type _Summand = Callable[[Block, Array, Parameters], Any]


def linear_predictor(tile: Block, theta: Array) -> Array:
    """For a tile whose x is the design. Many points are laid out so that sums over rows vectorise."""
    eta = theta @ tile.x.T if theta.ndim != 2 or len(theta) < 16 else (tile.x @ theta.T).T
    if tile.offset is not None:
        eta += tile.offset
    return eta


@remembered
def design_block(model: Model) -> Block:
    """All the rows, with the design in place of x."""
    return model.coordinates.designed(model.rows.loaded("This").block)


class RowSums:
    """`theta` is a stack of points, and `parameters` holds the likelihood's parameters, a column of them each."""

    def __init__(self, model: Model, block: Block | None = None) -> None:
        """`block` stands in for the model's rows, with the design as its x."""
        assert isinstance(model.likelihood, Smooth)
        self.model, self.likelihood = model, model.likelihood
        small = model.n * model.size <= _LARGEST_KEPT_DESIGN or model.n < model.size
        self.block = design_block(model) if block is None and model.rows.in_memory and small else block

    def _over_blocks[T](self, summarise: Callable[[Block, Callable[[Block], Block]], T], merge: Any = add) -> T:
        if self.block is not None:
            return summarise(self.block, lambda tile: tile)
        designed = self.model.coordinates.designed
        return self.model.rows.reduce(lambda block: summarise(block, designed), merge)

    def over_tiles[T](self, summarise: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        rows = 3 * tile_rows(self.model.size)
        return self._over_blocks(lambda block, made: block.fold(lambda t: summarise(made(t)), merge, rows), merge)

    def _over_points(self, summand: _Summand, theta: Array, parameters: Parameters) -> Any:
        """Few points share the cores by rows, and many points by batches of points."""
        rows = TILE_CELLS // min(len(theta), _POINTS_PER_BATCH)
        if len(theta) <= _POINTS_PER_BATCH:
            if self.block is not None and len(self.block) <= rows:
                return summand(self.block, theta, parameters)
            rows = min(rows, tile_rows(self.model.size))
            return self._over_blocks(lambda b, made: b.fold(lambda t: summand(made(t), theta, parameters), add, rows))

        def summarise(block: Block, made: Callable[[Block], Block]) -> Array:
            def over_rows(part: Block) -> Array:
                tiles = [part[span] for span in slices(len(part), rows)]

                def batch(at: slice) -> Array:
                    own = {name: value[at] if np.ndim(value) else value for name, value in parameters.items()}
                    return reduce(add, (summand(tile, theta[at], own) for tile in tiles))

                return np.concatenate(thread_map(batch, slices(len(theta), _POINTS_PER_BATCH)))

            return reduce(add, (over_rows(made(block[span])) for span in slices(len(block), 64 * rows)))

        return self._over_blocks(summarise)

    def value(self, theta: Array, parameters: Parameters) -> Array:
        density = self.likelihood.total_log_density
        return self._over_points(
            lambda tile, at, own: density(linear_predictor(tile, at), tile, own), theta, parameters
        )

    def gradient(self, theta: Array, parameters: Parameters) -> Array:
        score = self.likelihood.score
        return self._over_points(lambda t, at, own: score(linear_predictor(t, at), t, own) @ t.x, theta, parameters)

    def information(self, theta: Array, parameters: Parameters) -> Array:
        """Z'WZ at each point."""
        information = self.likelihood.information

        def summand(tile: Block, at: Array, own: Parameters) -> Array:
            weights = information(linear_predictor(tile, at), tile, own)
            if len(at) < tile.x.shape[1] or tile.x.shape[1] > 60:
                return np.array([(tile.x.T * row) @ tile.x for row in weights])
            products = (tile.x[:, :, None] * tile.x[:, None, :]).reshape(len(tile), tile.x.shape[1] ** 2)
            return (weights @ products).reshape(len(at), *tile.x.shape[1:] * 2)

        return self._over_points(summand, theta, parameters)

    def log_volume(self, theta: Array, parameters: Parameters) -> Array:
        """The log of the Jeffreys prior, |Z'WZ|^(1/2)."""
        volumes = []
        for at in slices(len(theta), 2**23 // self.model.size**2):
            own = {name: value[at] if np.ndim(value) else value for name, value in parameters.items()}
            sign, volume = np.linalg.slogdet(self.information(theta[at], own))
            volumes.append(np.where(sign > 0, volume / 2, -np.inf))
        return np.concatenate(volumes)

    def log_volume_gradient(self, theta: Array, parameters: Parameters, information: Array | None = None) -> Array:
        """Half the sum over rows of W' z' (Z'WZ)^-1 z times z."""
        information = self.information(theta, parameters) if information is None else information
        inverse, weights = _inverse(information), self.likelihood.information

        def summand(tile: Block, at: Array, own: Parameters) -> Array:
            eta, step = linear_predictor(tile, at), 1e-5
            slope = (weights(eta + step, tile, own) - weights(eta - step, tile, own)) / (2 * step)
            leverage = np.einsum("sij,ij->si", tile.x @ own["inverse"], tile.x)
            return (0.5 * slope * leverage) @ tile.x

        return self._over_points(summand, theta, parameters | {"inverse": inverse})

    def expand(self, theta: Array, parameters: Parameters, volume: bool = False) -> tuple[float, Factor]:
        """The value at one point, and the least-squares problem with the same slope and information there."""
        likelihood, rows = self.likelihood, self.model.n
        wide = self.block is not None and len(self.block) < len(theta)
        kept = self.block is not None
        whitener = None if wide else _whitener(self.model)

        def summarise(tile: Block) -> tuple[Array, Array, Array]:
            eta = linear_predictor(tile, theta)
            value, score = likelihood.total_log_density(eta, tile, parameters), likelihood.score(eta, tile, parameters)
            root = np.sqrt(likelihood.information(eta, tile, parameters))
            if wide:
                return value, score / np.maximum(root, 1e-100), tile.x * root[:, None]
            slope, columns = score @ tile.x, tile.x if whitener is None else tile.x @ whitener[1]
            weighted = np.multiply(columns, root[:, None], out=None if kept else columns)
            return value, slope, weighted.T @ weighted

        with np.errstate(over="ignore", invalid="ignore"):
            value, slope, root = summarise(self.block) if wide and self.block else self.over_tiles(summarise)
        if not (np.isfinite(value) and np.isfinite(root).all()):
            return -np.inf, self.model.factor
        if not wide:
            # A trace of damping lets a singular information be factored, and does not move the mode.
            diagonal = np.diagonal(root)
            root = lapack.dpotrf(root + np.diag(1e-13 * diagonal + 1e-100))[0]
            root = root if whitener is None else root @ whitener[0]
            if volume:
                value += np.log(np.abs(np.diagonal(root))).sum()
                slope += self.log_volume_gradient(theta[None], parameters, (root.T @ root)[None])[0]
            slope = solve_triangular(root, slope, trans="T", check_finite=False)
        return float(value), Factor(root, (root @ theta + slope)[None], rows)

    def recentre(self, local: Factor, theta: Array, parameters: Parameters) -> tuple[float, Factor]:
        """As `expand`, but keeping the information of a point close by, which spares most of the work."""
        likelihood = self.likelihood

        def summarise(tile: Block) -> tuple[Array, Array]:
            eta = linear_predictor(tile, theta)
            return likelihood.total_log_density(eta, tile, parameters), likelihood.score(eta, tile, parameters) @ tile.x

        value, slope = self.over_tiles(summarise)
        slope = solve_triangular(local.root, slope, trans="T", check_finite=False)
        return float(value), Factor(local.root, (local.root @ theta + slope)[None], local.rows)


class FactorSums(RowSums):
    """The same for Gaussian noise on one target, from the factor alone."""

    def __init__(self, model: Model) -> None:
        self.model, self.factor = model, model.factor

    def value(self, theta: Array, parameters: Parameters) -> Array:
        sigma = np.ravel(parameters["sigma"])
        return -0.5 * (self.factor.residual(theta) ** 2).sum(axis=1) / sigma**2 - self.factor.rows * np.log(sigma)

    def gradient(self, theta: Array, parameters: Parameters) -> Array:
        return self.factor.residual(theta) @ self.factor.root / parameters["sigma"] ** 2

    def expand(self, theta: Array, parameters: Parameters, volume: bool = False) -> tuple[float, Factor]:
        factor, sigma = self.factor, parameters["sigma"]
        return float(self.value(theta[None], parameters)[0]), Factor(
            factor.root / sigma, factor.response / sigma, factor.rows
        )


def sums_for(model: Model) -> RowSums:
    return FactorSums(model) if isinstance(model.likelihood, Gaussian) else RowSums(model)


@remembered
def _whitener(model: Model) -> tuple[Array, Array] | None:
    """R and its inverse, if the design is so ill-conditioned that Z'WZ must be formed from Z R^-1."""
    if model.n <= model.size or not 1e-13 < conditioning(model, np.arange(model.size)) < 1e-4:
        return None
    upper = model.factor.root[: model.size]
    return upper, solve_triangular(upper, np.eye(model.size))


def _inverse(matrices: Array) -> Array:
    """Far out in the tails the information underflows. The sampler rejects such points anyway."""
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return np.linalg.pinv(np.nan_to_num(matrices), hermitian=True)
