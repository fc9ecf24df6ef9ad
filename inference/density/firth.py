"""The log likelihood with Firth's term, log det(Z'WZ) / 2, which is the Jeffreys prior where W depends on theta."""

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.data.least_squares import Factor, LeastSquares
from regzoo.models.parameters import at_draws
from regzoo.models.threads import slices
from regzoo.models.types import Array, Parameters

from .row_sums import RowSums, with_slope

# Up to so many columns, Z'WZ at many points is one product with the columns' pairwise products.
_FEW_COLUMNS = 60


class FirthSums(RowSums):
    def value(self, theta: Array, parameters: Parameters) -> Array:
        return super().value(theta, parameters) + self.log_prior(theta, parameters)

    def gradient(self, theta: Array, parameters: Parameters) -> Array:
        prior = self._prior_gradient(theta, parameters, self._information(theta, parameters))
        return super().gradient(theta, parameters) + prior

    def expand(self, theta: Array, parameters: Parameters) -> tuple[float, LeastSquares]:
        value, local = super().expand(theta, parameters)
        if not (np.isfinite(value) and isinstance(local, Factor)):
            return value, local
        prior = self._prior_gradient(theta[None], parameters, (local.root.T @ local.root)[None])[0]
        value += np.log(np.abs(np.diagonal(local.root))).sum()
        return value, with_slope(local.root, theta, local.slope(theta)[0] + prior)

    def log_prior(self, theta: Array, parameters: Parameters) -> Array:
        heights = []
        for at in slices(len(theta), 2**23 // self.model.size**2):
            sign, log_determinant = np.linalg.slogdet(self._information(theta[at], at_draws(parameters, at)))
            heights.append(np.where(sign > 0, log_determinant / 2, -np.inf))
        return np.concatenate(heights)

    def _information(self, theta: Array, parameters: Parameters) -> Array:
        def summand(tile: Block, points: Array, own: Parameters) -> Array:
            weights, size = self.likelihood.information(self.eta(tile, points), tile, own), tile.x.shape[1]
            if len(points) < size or size > _FEW_COLUMNS:
                return np.array([tile.columns.gram(row) for row in weights])
            products = (tile.x[:, :, None] * tile.x[:, None, :]).reshape(len(tile), size**2)
            return (weights @ products).reshape(len(points), size, size)

        return self.over_points(summand, theta, parameters)

    def _prior_gradient(self, theta: Array, parameters: Parameters, information: Array) -> Array:
        """Half the sum over rows of W' z' (Z'WZ)^-1 z times z."""
        try:
            inverse = np.linalg.inv(information)
        except np.linalg.LinAlgError:
            # Far out in the tails the information underflows. The sampler rejects such points anyway.
            inverse = np.linalg.pinv(np.nan_to_num(information), hermitian=True)

        def summand(tile: Block, points: Array, own: Parameters) -> Array:
            eta = self.eta(tile, points)
            up, down = (self.likelihood.information(eta + step, tile, own) for step in (1e-5, -1e-5))
            leverage = np.einsum("sij,ij->si", tile.x @ own["inverse"], tile.x)
            return (0.5 * (up - down) / 2e-5 * leverage) @ tile.x

        return self.over_points(summand, theta, parameters | {"inverse": inverse})
