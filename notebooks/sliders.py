"""Move a running notebook's sliders as a reader would. run.py calls this after the last cell."""

import gc
import itertools
import warnings
from collections.abc import Iterator
from unittest.mock import patch

import ipywidgets as widgets
import matplotlib.pyplot as plt
import numpy as np

MOST_STOPS = 14


def stops(slider: widgets.IntSlider | widgets.FloatLogSlider) -> list[float]:
    """Evenly spread values that the slider can take, both ends among them."""
    steps = round((slider.max - slider.min) / slider.step)
    chosen = np.unique(np.linspace(0, steps, MOST_STOPS).round().astype(int))
    values = (slider.min + slider.step * chosen).tolist()
    return [slider.base**value for value in values] if isinstance(slider, widgets.FloatLogSlider) else values


def positions(panel: widgets.interactive) -> Iterator[dict[str, float]]:
    """Each slider along its track while the others rest, and then every combination of their ends."""
    tracks = {slider.description: stops(slider) for slider in panel.kwargs_widgets}
    rest = {slider.description: slider.value for slider in panel.kwargs_widgets}
    for name, track in tracks.items():
        for value in track:
            yield rest | {name: value}
    for ends in itertools.product(*((track[0], track[-1]) for track in tracks.values())):
        yield dict(zip(tracks, ends, strict=True))


def visit() -> None:
    """Raise if any position fails or warns."""
    problems = []
    for panel in [found for found in gc.get_objects() if type(found) is widgets.interactive]:
        for position in positions(panel):
            # Figures are built and then dropped, since painting them would take most of the time.
            with patch.object(plt, "show", lambda: plt.close("all")), warnings.catch_warnings(record=True) as caught:
                try:
                    panel.f(**position)
                except Exception as error:
                    error.add_note(f"With the sliders at {position}.")
                    raise
            problems += [f"With the sliders at {position}: {warning.message}" for warning in caught]
    if problems:
        raise AssertionError("\n".join(problems))
