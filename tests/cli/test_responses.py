"""Classes, links, further predictors and censoring, from the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

import regzoo as rz
from regzoo.cli.declare import declaration

QUICK = "--draws 100 --chains 2 --seed 1"


@pytest.fixture
def data(tmp_path):
    rng = np.random.default_rng(0)
    x, site = rng.normal(size=150), rng.choice(["1.1", "1.10"], 150)
    level, y = (
        np.digitize(x + rng.normal(size=150), [-0.5, 0.5]),
        x + np.where(site == "1.1", 1, 3) * rng.normal(size=150),
    )
    frame = pd.DataFrame(
        {
            "x": x,
            "site": site,
            "rating": np.array(["None", "mild, or less", "bad"])[level],
            "code": np.array(["-1", "2.10", "2.1"])[level],
            "y": y.clip(-1),
            "side": np.where(y < -1, "left", "none"),
        }
    )
    pd.concat([frame, frame.head(1).assign(code="NA")]).to_csv(tmp_path / "gaps.csv", index=False)
    frame.to_csv(tmp_path / "d.csv", index=False)
    return frame.assign(level=level)


def table(output):
    return pd.read_csv(io.StringIO(output.out), index_col=0)


def test_an_ordinal_fit_writes_its_cutpoints(run, data):
    options = """--model ordinal --link probit --order 'None,"mild, or less",bad' --format csv"""
    found = table(run(f"fit d.csv 'rating ~ x' {options} {QUICK}"))["mle"]
    peer = OrderedModel(data.level, data[["x"]], distr="probit").fit(method="newton", disp=0)
    assert list(found.index) == ["x", "cutpoint[None|mild, or less]", "cutpoint[mild, or less|bad]"]
    assert_allclose(found, [peer.params["x"], *peer.model.transform_threshold_params(peer.params)[1:-1]], atol=1e-4)
    assert "--order A,B" in run("fit d.csv 'rating ~ x' --model ordinal", status=1).err


def test_classes_are_read_as_written_and_predicted(run, data):
    fitted = json.loads(run(f"fit gaps.csv 'code ~ x' --model categorical --save f.nc --format json {QUICK}").out)
    assert fitted["dropped_rows"] == 1
    found = table(run("predict f.nc d.csv --format csv"))
    peer = sm.MNLogit(data.code, sm.add_constant(data.x)).fit(disp=0).predict()
    probabilities = found[["mean[-1]", "mean[2.1]", "mean[2.10]"]].to_numpy()
    assert_allclose(probabilities, peer, atol=0.05)
    assert list(found["likeliest"]) == list(np.array(["'-1", "2.1", "2.10"])[probabilities.argmax(axis=1)])


def test_a_formula_for_sigma_keeps_its_labels_beside_censoring(run, data):
    found = table(run(f"fit d.csv 'y ~ x' --sigma '~ C(site)' --censored side --save f.nc --format csv {QUICK}"))
    library = rz.mle(rz.linear("y ~ x", data, sigma="~ C(site)", censored="side"))
    assert_allclose(found["mle"], library.summary()["mean"], rtol=1e-6)
    bands = table(run("predict f.nc d.csv --format csv"))
    widths = (bands.upper - bands.lower).groupby(data.site).mean()
    assert widths["1.10"] > 2 * widths["1.1"]


@pytest.mark.parametrize(
    ("typed", "prior"),
    [
        (["normal(scale=0.5)"], rz.priors.Normal(0.5)),
        (["x=normal(0.5, per=sd)"], {"x": rz.priors.Normal(0.5, per="sd")}),
    ],
)
def test_a_formula_takes_one_prior_or_priors_by_term(data, typed, prior):
    model = declaration({"model": "poisson", "zero": "~ x", "zero_prior": typed})("level ~ x", data)
    assert str(model) == str(rz.poisson("level ~ x", data, zero="~ x", zero_prior=prior))
