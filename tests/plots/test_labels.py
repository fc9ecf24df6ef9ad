"""Labels stay distinct, and a figure is shown once."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import regzoo as rz
from regzoo.plots.names import distinct
from regzoo.plots.style import detached, new_figure


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("ab_ (1)…\n", max_size=40), max_size=8))
def test_no_two_labels_are_alike(middles):
    labels = distinct([f"a_long_shared_start_{middle}_and_a_long_shared_end" for middle in middles], 22)
    assert len(set(labels)) == len(middles)


def test_the_legend_of_a_path_tells_long_names_apart_by_their_own_colours():
    rng, kinds = np.random.default_rng(0), ["spend", "visits", "returns", "refunds"]
    x = pd.DataFrame(rng.normal(size=(60, 4)), columns=[f"customer_average_{k}_in_last_twelve_months" for k in kinds])
    with detached():
        ax = rz.plots.path(rz.lasso(x, x @ [1, 2, 3, 4] + rng.normal(size=60)), mark=False)
    legend, colors = ax.get_legend(), {line.get_gid(): line.get_color() for line in ax.lines}
    for kind, name in zip(kinds, x, strict=True):
        (at,) = (at for at, text in enumerate(legend.get_texts()) if kind in text.get_text())
        assert legend.get_lines()[at].get_color() == colors[name]


def test_a_figure_that_a_notebook_has_shown_is_not_left_open_to_be_shown_again(monkeypatch):
    figure = new_figure(3, 3)
    figure._repr_mimebundle_(include=None, exclude=None)
    assert plt.fignum_exists(figure.number)
    monkeypatch.setattr(plt, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_(include=None, exclude=None)
    assert not plt.fignum_exists(figure.number)
