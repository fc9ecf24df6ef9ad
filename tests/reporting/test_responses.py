"""What the report says of other links, classes, further predictors and censoring."""

import numpy as np
import pandas as pd
import pytest

import regzoo as rz
from regzoo.inference.workflow.comparison import Comparison
from regzoo.reporting.findings import findings
from regzoo.reporting.reading import reading_coefficients


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    treated, z = rng.integers(2, size=600), rng.normal(size=600)
    kind = np.where(rng.random(600) < 0.1 + 0.6 * treated, "middle", rng.choice(["first", "last"], 600))
    y = treated + 2.0**z * rng.normal(size=600)
    frame = pd.DataFrame({"treated": treated, "z": z, "kind": kind, "y": y, "up": y > 0})
    return frame.assign(bounded=y.clip(0), side=np.where(y < 0, "left", "none"))


def said(model):
    parts = findings(Comparison(model, rz.mle(model), None, None, None, None, {}))
    return " ".join(part.get("words") or " ".join(map(": ".join, part["entries"])) for part in parts)


@pytest.mark.parametrize(("link", "word"), [("logit", "odds"), ("probit", "probits"), ("cloglog", "hazard")])
def test_only_a_logit_has_odds(data, link, word):
    for model in rz.logistic("up ~ z", data, link=link), rz.ordinal("up ~ z", data, link=link):
        words = " ".join(reading_coefficients(model))
        assert word in words
        assert ("odds" in words) == (link == "logit")


def test_a_finding_names_the_class_that_changes_most(data):
    change = 100 * np.ptp((data.kind == "middle").groupby(data.treated).mean().to_numpy())
    words = said(rz.categorical("kind ~ treated", data))
    assert f"the chance that kind is middle is {change:.3g} percentage points higher" in words


def test_censored_data_get_findings_of_the_mean_and_of_sigma(data):
    words = said(rz.linear("bounded ~ treated", data, sigma="~ z", censored="side"))
    assert "no R²" in words and "treated: bounded is" in words and "No clear link" not in words
    assert float(words.split("multiplies the spread of the noise by ")[1].split()[0]) == pytest.approx(2, abs=0.15)
