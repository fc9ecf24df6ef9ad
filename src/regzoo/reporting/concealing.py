"""Keeping the data's values out of a picture. An SVG would give the place of each point to six decimals."""

import math

from matplotlib.figure import Figure

from regzoo.plots.style import ROWS


def conceal(figure: Figure, points: bool) -> None:
    """Turn all that is drawn from the rows into pixels. Text stays text."""
    for ax in figure.axes:
        # Limits that are a fixed margin beyond the data would give away the least and the greatest value.
        ax.set(xlim=_rounded_outward(*ax.get_xlim()), ylim=_rounded_outward(*ax.get_ylim()))
        # A curve ends at those values too.
        for artist in [*ax.collections, *ax.lines, *ax.patches]:
            artist.set_rasterized(True)
            if artist.get_gid() == ROWS and not points:
                artist.remove()


def _rounded_outward(low: float, high: float) -> tuple[float, float]:
    if low > high:  # an axis that runs downward
        high, low = _rounded_outward(high, low)
        return low, high
    step = 2.0 ** math.floor(math.log2((high - low) / 30))
    return math.floor(low / step) * step, math.ceil(high / step) * step
