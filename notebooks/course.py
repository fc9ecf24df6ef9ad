"""What the notebooks share: a look for figures, sentences made by code, and a comparison of two samplers."""

from collections.abc import Iterable

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from IPython.display import display

import regzoo as rz

COLORS = rz.plots.COLORS
LARGEST_GAP = 5

plt.rcParams.update(
    {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 10.5,
        "axes.titleweight": "bold",
        "figure.constrained_layout.use": True,
        "font.size": 9.5,
        "legend.frameon": False,
    }
)
pd.set_option("display.precision", 3)


def say(text: str) -> None:
    """Show a paragraph of Markdown, so that the numbers in a sentence can come from the code."""
    paragraph = " ".join(text.split())
    display({"text/markdown": paragraph, "text/plain": paragraph}, raw=True)


def check_agreement(ours: xr.DataTree, by_hand: xr.DataTree, names: Iterable[str]) -> None:
    """Assert that two sets of draws have the same means and sds, up to their Monte Carlo errors."""
    gaps: list[float] = []
    for name in names:
        first, second = (tree.posterior[name].to_numpy() for tree in (ours, by_hand))
        for method, statistic in (("mean", np.mean), ("sd", np.std)):
            gap = statistic(first, axis=(0, 1)) - statistic(second, axis=(0, 1))
            errors = [az.mcse(draws, method=method, chain_axis=0, draw_axis=1) for draws in (first, second)]
            gaps.extend(np.ravel(gap / np.hypot(*errors)))
    largest = np.abs(gaps).max()
    assert largest < LARGEST_GAP, f"The draws differ by {largest:.1f} Monte Carlo standard errors."
    say(f"""Over {len(gaps)} posterior means and standard deviations, the largest gap between regzoo and the
        model written by hand is **{largest:.1f} Monte Carlo standard errors**. Chance alone rarely gives
        more than 3 or 4, and this check fails at {LARGEST_GAP}.""")
