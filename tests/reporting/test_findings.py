"""What the report says was found, on data whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import regzoo as rz
from regzoo.inference.workflow.comparison import Comparison
from regzoo.reporting import sections
from regzoo.reporting.findings import findings
from regzoo.reporting.reading import reading_coefficients


def table(seed, n=200):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=["noise", "a", "b", "c"])
    return frame.assign(arm=rng.choice(["drug", "control"], n), g=rng.integers(12, size=n), time=rng.uniform(1, 30, n))


def estimated(model):
    return Comparison(model, rz.mle(model), None, None, None, None, {})


def said(model):
    parts = list(findings(estimated(model)))
    return " ".join(part.get("words", "") for part in parts), {k: v for p in parts for k, v in p.get("entries", ())}


def test_noise_is_called_nothing():
    verdicts = [said(rz.linear("noise ~ a + b + c + arm", table(seed)))[0] for seed in range(10)]
    assert sum(words.startswith("Nothing was found") for words in verdicts) == 10


def test_an_offset_is_no_finding():
    data = table(0).assign(y=lambda d: np.random.default_rng(1).poisson(d.time))
    assert said(rz.poisson("y ~ a + b", data, offset="log(time)"))[0].startswith("Nothing was found")


def test_direction_size_and_the_share_predicted_match_least_squares():
    data = table(1).assign(y=lambda d: d.noise - 2 * d.a + 1.5 * (d.arm == "drug"))
    (words, inputs), ols = said(rz.linear("y ~ a + b + arm", data)), smf.ols("y ~ a + b + arm", data).fit()
    held_out = 1 - np.sum(ols.get_influence().resid_press ** 2) / ols.centered_tss
    assert f"predicts {held_out:.0%} of the variation in y" in words
    assert list(inputs) == ["a", "arm"]
    assert "lower at" in inputs["a"] and f"{-ols.params['a']:.3g} for each unit" in inputs["a"]
    assert f"{ols.params['arm[T.drug]']:.3g} higher for drug than for control" in inputs["arm"]
    assert "given the other inputs: b." in words


def test_a_curve_with_no_average_slope_is_found():
    data = table(2).assign(y=lambda d: d.noise + 2 * d.a**2)
    assert "rises and falls" in said(rz.linear("y ~ a + I(a**2)", data))[1]["a"]


def test_a_binary_response_is_in_percentage_points_and_its_coefficients_in_log_odds():
    data = table(3).assign(y=lambda d: np.where(d.noise + (d.arm == "drug") > 0.5, "yes", "no"))
    model, shares = rz.logistic("y ~ arm", data), (data.y == "yes").groupby(data.arm).mean()
    size = float(re.search(r"y is yes is ([\d.]+) percentage points higher", said(model)[1]["arm"])[1])
    assert size == pytest.approx(100 * (shares["drug"] - shares["control"]), abs=0.06)
    scale, baseline = reading_coefficients(model)
    assert "log odds that y is yes" in scale and baseline == "The baseline of arm is control."


def test_the_effects_of_single_groups_go_with_the_points(monkeypatch):
    monkeypatch.setattr(sections, "picture_of_rows", lambda _, plot, *args, **options: plot.__name__)
    comparison = estimated(rz.linear("y ~ s(a, k=5) + (1 | g)", table(4).assign(y=lambda d: d.noise + d.g + d.a)))
    assert list(sections._fit(comparison, points=True)) == ["fit", "residuals", "smooth", "effects", "pooling"]
    assert list(sections._fit(comparison, points=False))[1:] == ["fit", "residuals", "smooth"]
    lone = estimated(rz.linear("noise ~ (1 | g)", table(4).assign(g=lambda d: d.g.mask(d.index == 0, 99))))
    assert "pooling" not in list(sections._fit(lone, points=True))
