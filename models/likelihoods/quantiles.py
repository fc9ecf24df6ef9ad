"""Quantiles over draws, for prediction intervals. Draws run along the first axis."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, ndtri

from ..data.block import Block
from ..types import Array, Parameters

_GOLDEN = (5**0.5 - 1) / 2

type Cdf = Callable[[Array, Array, Block, Parameters], Array]


def even_levels(count: int) -> Array:
    """Evenly spread probabilities, in a scrambled order."""
    order = np.argsort(np.arange(count) * _GOLDEN % 1)
    return (np.argsort(order) + 0.5) / count


def tail_quantiles(draws: Array, levels: tuple[float, float]) -> Array:
    """A low and a high quantile."""
    values = np.array(draws.reshape(len(draws), -1).T, dtype=float, order="C")
    quantiles = [at_rank(values, rank) for rank in ranks_of(len(draws), levels)]
    return np.reshape(quantiles, (2, *draws.shape[1:]))


def quantiles_with_noise(noise: Array, levels: tuple[float, float]) -> Callable[[Array, Array | None], Array]:
    """A function of eta and each row's precision, for the `tail_quantiles` of eta plus a value of noise for each draw.

    Two draws can change places only if their noise is closer than eta's range, so the others need no ordering.
    """
    order = np.argsort(noise)
    rising = noise[order]

    def quantiles(eta: Array, precisions: Array | None) -> Array:
        if precisions is not None:
            return quantiles(eta * np.sqrt(precisions), None) / np.sqrt(precisions)
        reach, found = np.nan_to_num(np.ptp(eta, axis=0).max(), nan=np.inf), []
        for rank in ranks_of(len(noise), levels):
            first = np.searchsorted(rising, rising[math.floor(rank)] - reach, side="left")
            last = np.searchsorted(rising, rising[math.ceil(rank)] + reach, side="right")
            found.append(at_rank(np.take(eta.T, order[first:last], axis=1) + rising[first:last], rank - first))
        return np.array(found)

    return quantiles


def ranks_of(count: int, levels: tuple[float, float]) -> list[float]:
    """Counted from 0, and not whole."""
    return [min(max(level * count - 0.5, 0), count - 1) for level in levels]


def at_rank(values: Array, rank: float) -> Array:
    """Of each row, between the two values on either side of the rank. It reorders the rows' values."""
    above = math.ceil(rank)
    values.partition(above, axis=1)
    high, low = values[:, above], values[:, : max(above, 1)].max(axis=1)
    return high - (above - rank) * (high - low)


def _nodes(eta: Array, parameters: Parameters, levels: tuple[float, float]) -> tuple[Array, Parameters]:
    """For each row, the draws at evenly spaced ranks of its first predictor."""
    first = eta if eta.ndim == 2 else eta[:, 0]
    # Ranks do not spread the other predictors evenly, which takes more nodes.
    count = min(max(64 if eta.ndim == 2 else 256, int(4 / levels[0])), len(eta))
    ranks = ((np.arange(count) + 0.5) / count * len(eta)).astype(int)
    picked = np.argsort(first.T, axis=1)[:, ranks].T
    nodes = np.take_along_axis(eta, picked if eta.ndim == 2 else picked[:, None], axis=0)
    return nodes, {name: np.broadcast_to(value, (len(eta), 1))[picked, 0] for name, value in parameters.items()}


def count_quantiles(
    cdf: Cdf, eta: Array, block: Block, parameters: Parameters, levels: tuple[float, float], guess: Array | None = None
) -> Array:
    """Where the CDF, averaged over evenly spaced ranks of the draws, reaches each level: by level and row."""
    (nodes, at_nodes), block = _nodes(eta, parameters, levels), block.responses
    if guess is None:
        middle = {name: np.median(value, axis=0, keepdims=True) for name, value in at_nodes.items()}
        guess = _least_count(cdf, nodes[[len(nodes) // 2]], block, middle, levels, np.zeros((2, len(block))))
    return _least_count(cdf, nodes, block, at_nodes, levels, guess)


def poisson_mixture_bounds(
    cdf: Cdf, parameters: Parameters, levels: tuple[float, float]
) -> Callable[[Array, Block], Array]:
    """A function for the `count_quantiles` of a Poisson with log mean eta, or of a gamma mixture with a dispersion.

    Such a CDF bends so little that its value at the mean of the draws settles most rows, with no error.
    """
    typical = {name: np.exp(np.log(value).mean()) for name, value in parameters.items()}
    dispersion, log_dispersion_sd = sum(typical.values()), sum(np.log(value).std() for value in parameters.values())
    level = np.array(levels)[:, None]
    largest_shape = max(1 / np.min(parameters["dispersion"]), 1.0) if parameters else np.inf

    def bounds(eta: Array, block: Block) -> Array:
        centre = np.ones(len(eta)) @ eta / len(eta)
        with np.errstate(all="ignore"):
            sd = np.sqrt(np.abs(np.vecdot(eta.T, eta.T) / len(eta) - centre**2))
            # Wilson and Hilferty's cube root, from the squared coefficient of variation.
            spread = (np.exp(-centre) + dispersion) / 9
            guess = np.exp(centre) * (1 - spread + ndtri(level) * np.sqrt(spread)) ** 3
            guess = np.fmin(np.fmax(guess, 0), 1e15).round()
            counts = guess + np.arange(-2, 2)[:, None, None]
            excess = cdf(np.maximum(counts, 0), centre, block, typical) - level
            error = taylor_remainder(np.minimum(counts + 1, largest_shape), sd, log_dispersion_sd)
        crosses = ((excess < -error) | (counts < 0))[:-1] & ((excess > error) & (counts >= 0))[1:]
        found = (counts[1:] * crosses).sum(axis=0)
        if len(rows := np.flatnonzero(~crosses.any(axis=0).all(axis=0))):
            found[:, rows] = count_quantiles(
                cdf, eta[:, rows], block.responses[rows], parameters, levels, guess[:, rows]
            )
        return found

    return bounds


def taylor_remainder(shape: Array, eta_sd: Array, log_dispersion_sd: float) -> Array:
    """The most that the mean of such a CDF over draws can differ from its value at their mean.

    In eta the CDF at k is that of a sum of the logs of two gammas, of shapes k + 1 and 1 / dispersion, and bends no
    more than either does. `shape` is the smaller, or 1 if that is more. The constants hold at a shape of 1, the worst.
    """
    return (0.56 * np.sqrt(shape) * eta_sd + 0.7 * log_dispersion_sd) ** 2 / 2


def share_quantiles(cdf: Cdf, eta: Array, block: Block, parameters: Parameters, levels: tuple[float, float]) -> Array:
    """The same for a response between 0 and 1, whose eta is on the scale of its log odds."""
    from scipy.optimize import elementwise

    (nodes, at_nodes), block = _nodes(eta, parameters, levels), block.responses

    def excess(log_odds: Array, rows: Array, level: Array) -> Array:
        own = {name: value[:, rows] for name, value in at_nodes.items()}
        return cdf(expit(log_odds), nodes[:, rows], block[rows], own).mean(axis=0) - level

    arguments = np.tile(np.arange(len(block)), 2), np.repeat(levels, len(block))
    centre = nodes[len(nodes) // 2, arguments[0]]
    bracket = elementwise.bracket_root(excess, centre - 1, centre + 1, args=arguments).bracket
    found = elementwise.find_root(excess, bracket, args=arguments, tolerances={"xatol": 1e-5})
    return expit(found.x).reshape(2, len(block))


def _least_count(
    cdf: Cdf, nodes: Array, block: Block, parameters: Parameters, levels: tuple[float, float], guess: Array
) -> Array:
    """By level and row, the least count whose average CDF reaches it: gallop away from the guess, then bisect."""
    guess, level = guess.ravel(), np.repeat(levels, len(block))
    low, high = np.full(len(guess), -1.0), np.full(len(guess), np.inf)
    trial, stride, left = guess.copy(), 1.0, np.arange(len(guess))
    while len(left):
        rows = left % len(block)
        own = {name: value[:, rows] for name, value in parameters.items()}
        reached = cdf(trial[left], nodes[..., rows], block[rows], own).mean(axis=0) >= level[left]
        high[left] = np.where(reached, trial[left], high[left])
        low[left] = np.where(reached, low[left], trial[left])
        left = left[(high[left] - low[left] > np.maximum(1, 1e-12 * low[left])) & (low[left] < 1e18)]
        middle = np.floor((low + high) / 2)
        trial = np.where(high > guess, np.minimum(low + stride, middle), np.maximum(high - stride, middle))
        stride *= 2
    return high.reshape(2, -1)
