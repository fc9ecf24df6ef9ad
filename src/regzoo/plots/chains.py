"""Whether the chains agree."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from matplotlib.figure import Figure

from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import Comparison

from .inputs import positions, posterior_of
from .names import distinct
from .style import SERIES, caption, figure_of, is_narrow, panels

MOST_TRACES = 6


def trace(posterior: Posterior | Comparison, terms: str | Iterable[str] | None = None) -> Figure:
    """Each chain's draws in order. Chains that have mixed look like one band of noise.

    Args:
        posterior: A posterior, or a comparison that has one.
        terms: Rows of `posterior.summary()`; by default the six with the fewest effective draws.
    """
    posterior = posterior_of(posterior)
    labels, table = posterior.labels, posterior.diagnostics.table
    worst = np.sort(np.argsort(table["ess_bulk"].to_numpy(), kind="stable")[:MOST_TRACES])
    shown = list(worst) if terms is None else positions("parameter", terms, labels)
    values = {at: draws.copy() for at, draws in enumerate(chain.from_iterable(posterior.batches())) if at in shown}
    axes, names = panels(len(shown), 2, 4.6, 1.3 if is_narrow() else 1.7), distinct(labels, 34)
    for ax, at in zip(axes, shown, strict=True):
        for number, draws in enumerate(values[at]):
            color = SERIES[number % len(SERIES)]
            ax.plot(draws, color=color, lw=0.5, alpha=0.7, rasterized=True)
        ax.margins(x=0)
        checks = f"R-hat {table['r_hat'].iloc[at]:.3f}, ESS {table['ess_bulk'].iloc[at]:,.0f}"
        ax.set_title(f"{names[at]}\n{checks}", loc="left", fontsize=8.5)
    part = f" These {len(shown)} of {len(labels):,} parameters have the fewest effective draws."
    caption(
        figure_of(axes[0]),
        "Draws in order, a colour for each chain." + part * (terms is None and len(shown) < len(labels)),
    )
    return figure_of(axes[0])
