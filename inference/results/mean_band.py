"""The `tail_quantiles` of many rows, from only the few draws that lie near each."""

import math
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from scipy.special import ndtri

from regzoo.models.likelihoods.quantiles import at_rank, ranks_of, tail_quantiles
from regzoo.models.types import Array

# One prediction goes through so many tiles before the kernel is worth loading, or compiling.
_TILES_WITHOUT = 75
# So many places are kept on either side of a rank, for a window that should hold `_REACH` draws on either side.
_PLACES, _REACH = 48, 16


def near_normal_quantiles(levels: tuple[float, float]) -> Callable[[Array], Array]:
    """A function of draws that equals `tail_quantiles`, and is faster on many tiles of roughly Normal draws."""
    tiles = count()

    def quantiles(draws: Array) -> Array:
        if next(tiles) < _TILES_WITHOUT and not _kernel.cache_info().currsize:
            return tail_quantiles(draws, levels)
        return _from_windows(draws, levels, _kernel())

    return quantiles


@cache
def _kernel() -> Any:
    from ..linalg.compiling import compiled

    return compiled(_fill_windows)


def _from_windows(draws: Array, levels: tuple[float, float], fill: Callable[..., None]) -> Array:
    values, found = np.ascontiguousarray(draws.reshape(len(draws), -1).T), []
    for rank in ranks_of(len(draws), levels):
        above, windows = math.ceil(rank), np.empty((len(values), 2 * _PLACES))
        fill(values, above, float(ndtri((above + 0.5) / len(draws))), windows)
        # A window that misses the rank has an infinity there.
        with np.errstate(invalid="ignore"):
            found.append(at_rank(windows, _PLACES - (above - rank)))
    quantiles = np.array(found)
    if (missed := ~np.isfinite(quantiles).all(axis=0)).any():
        quantiles[:, missed] = tail_quantiles(values[missed].T, levels)
    return quantiles.reshape(2, *draws.shape[1:])


def _fill_windows(values: Array, rank: int, z: float, windows: Array) -> None:
    """Each row's values near a rank, among infinities that move that rank to the middle of its window."""
    size = values.shape[1]
    # Flags are searched eight at a time.
    words = np.zeros(size // 8 + 1, np.uint64)
    inside = words.view(np.uint8)
    for row in range(len(values)):
        own, window = values[row], windows[row]
        total, squares, some = 0.0, 0.0, min(size, 512)
        for at in range(some):
            total += own[at] - own[0]
            squares += (own[at] - own[0]) ** 2
        sd = math.sqrt(abs(squares / some - (total / some) ** 2))
        # Newton's steps on the count below a guess, with a Normal's distance between neighbouring values.
        guess, spacing = own[0] + total / some + z * sd, sd * math.sqrt(2 * math.pi) * math.exp(z * z / 2) / size
        for _ in range(8):
            short = rank
            for at in range(size):
                short -= own[at] < guess
            guess += short * spacing
            if abs(short) <= _REACH:
                break
        low, high, start = guess - _REACH * spacing, guess + _REACH * spacing, _PLACES - rank
        for at in range(size):
            start += own[at] < low
            inside[at] = (own[at] >= low) & (own[at] < high)
        for at in range(len(window)):
            window[at] = -np.inf if at < start else np.inf
        end = start
        for word in range(len(words)):
            if words[word]:
                for at in range(8 * word, 8 * word + 8):
                    if inside[at]:
                        if 0 <= end < len(window):
                            window[end] = own[at]
                        end += 1
        if start < 0 or end > len(window):
            window[:] = np.inf
