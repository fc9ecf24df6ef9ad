"""The printed model."""

import regzoo as rz
from tests.support import D4, make


def test_the_printed_model_shows_the_priors_in_force():
    text = str(rz.lasso(*make(20, 4)))
    for line in (
        "scale ~ HalfCauchy(0.5)",
        "beta ~ Laplace(0, scale * sigma)",
        "intercept ~ Flat()",
        "y ~ Normal(eta, sigma)",
    ):
        assert line in text


def test_names_stay_text_in_a_terminal_in_latex_and_in_html():
    model = rz.linear(D4[["x"]].set_axis(["$a_b$ \\input{x} <b>\x1b[31m"], axis=1), D4.y)
    latex, result = model._repr_latex_(), rz.mle(model)
    assert "\x1b" not in str(model) + str(result) + latex
    assert "\\input" not in latex
    assert latex.count("$") - latex.count("\\$") == 4
    assert "&lt;b&gt;" in result._repr_html_()
