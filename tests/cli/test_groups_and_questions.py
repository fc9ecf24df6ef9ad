"""Group effects, smooths, R², contrasts and slopes from the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import regzoo as rz


@pytest.fixture
def data(tmp_path):
    rng = np.random.default_rng(0)
    level, x = np.repeat(np.arange(8), 10), rng.uniform(0, 5, 80)
    frame = pd.DataFrame({"g": level, "x": x, "arm": np.tile(["a", "b"], 40)})
    frame["y"] = 2 * rng.normal(size=8)[level] + x + (frame.arm == "b") + rng.normal(size=80)
    frame.to_csv(tmp_path / "d.csv", index=False)
    return frame


def test_reml_and_a_named_prior_reach_the_model(run, data):
    command = 'fit d.csv "y ~ x + (1 | g)" --reml --term-prior "1|g=normal(half_cauchy(5))" --seed 0 --format json'
    found = json.loads(run(command).out)
    sd = {row["parameter"]: row["mle"] for row in found["parameters"]}["group_sd[Intercept|g]"]
    assert sd**2 == pytest.approx(smf.mixedlm("y ~ x", data, groups="g").fit().cov_re.iloc[0, 0], rel=2e-3)
    assert "HalfCauchy(5)" in found["description"] and "REML" in " ".join(found["notes"])
    assert "does not apply" in run('fit d.csv "y ~ x" --reml', 1).err


def test_stderr_and_cluster_give_the_errors_of_statsmodels(run, data):
    def errors(command):
        printed = run(f"fit {command} --draws 200 --seed 0 --format csv").out
        return pd.read_csv(io.StringIO(printed))["mle_stderr"].tolist()

    peer = smf.ols("y ~ x", data)
    clustered = peer.fit(cov_type="cluster", cov_kwds={"groups": data.g}).bse.tolist()
    assert errors('d.csv "y ~ x" --stderr robust') == pytest.approx(peer.fit(cov_type="HC1").bse.tolist())
    assert errors('d.csv "y ~ x" --cluster g') == pytest.approx(clustered)
    data.set_index("g")[["x", "y"]].to_parquet("d.parquet")
    assert errors('d.parquet "y ~ ." --cluster g') == pytest.approx(clustered)
    assert "8 clusters" in run('fit d.csv "y ~ x" --cluster g --draws 200').out
    assert "--cluster cannot be used" in run('fit "d*.csv" "y ~ x" --cluster g --draws 200', 1).err


def test_predict_takes_new_levels_or_no_effects(run, data):
    fit = rz.mle(rz.linear("y ~ x + (1 | g)", data))
    rz.save(fit, "fit.nc")
    pd.DataFrame({"x": [1.0, 1.0], "g": [3.0, 99.0]}).to_csv("new.csv", index=False)
    pd.DataFrame({"x": [1.0], "other": 0}).to_csv("bare.csv", index=False)
    refusal = " ".join(run("predict fit.nc new.csv", 1).err.split())
    assert "--new-levels" in refusal and "--no-effects" in refusal
    means = pd.read_csv(io.StringIO(run("predict fit.nc new.csv --new-levels --format csv").out))["mean"]
    np.testing.assert_allclose(means, fit.coef.sum() + np.array([fit.effects["g"].loc["3", "Intercept"], 0]))
    (row,) = json.loads(run("predict fit.nc bare.csv --no-effects --format json").out)
    assert row["mean"] == pytest.approx(fit.coef.sum())


def test_contrasts_slopes_and_r2_match_least_squares(run, data):
    command, ols = (
        'fit d.csv "y ~ x + arm" --seed 0 --contrast arm --contrast x=1,3 --slopes',
        smf.ols("y ~ x + arm", data),
    )
    truth = ols.fit()
    table = pd.read_csv(io.StringIO(run(f"{command} --format csv").out), index_col=[0, 1])
    assert list(table.index) == [("arm", "b - a"), ("x", "3 - 1"), ("x", "slope")]
    expected = [truth.params["arm[T.b]"], 2 * truth.params["x"], truth.params["x"]]
    assert np.all(np.abs(table["mean"] - expected) < 0.1 * table["sd"])
    shown = run(command).out
    assert f"R²: {truth.rsquared:.3f}" in shown and "arm: b - a" in shown
    assert "Did you mean 'arm'" in run('fit d.csv "y ~ arm" --contrast arms', 1).err
