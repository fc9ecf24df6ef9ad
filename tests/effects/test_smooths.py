import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import minimize_scalar

import regzoo as rz
from tests.effects.tables import DATA
from tests.support import reference

Z = np.linspace(0, 12, 200, endpoint=False)
NOISE = np.random.default_rng(0).normal(0, 0.1, 200)


def mean(fit, **columns):
    return fit.predict(pd.DataFrame(columns))["mean"].to_numpy()


@pytest.mark.parametrize("answer", [lambda model: rz.mle(model, reml=True), rz.map_estimate, rz.closed_form])
def test_mgcv(answer):
    data, answers = reference("peers/mcycle")
    truth = answers["computed"]["smooth"]
    fit = answer(rz.linear(truth["formula"], data))
    assert np.abs((mean(fit, **truth["new"]) - truth["mean"]) / truth["stderr"]).max() < 0.5
    # The reference counts the intercept too.
    assert 1 + fit.edf.iloc[0] == pytest.approx(truth["edf"], abs=1)


def test_with_a_knot_at_each_value_it_is_a_smoothing_spline():
    z, y = Z[::10], (np.sin(Z) + 3 * NOISE)[::10]
    fit = rz.mle(rz.linear("y ~ s(z)", pd.DataFrame({"z": z, "y": y})), reml=True)

    def gap(log_penalty):
        return np.sum((make_smoothing_spline(z, y, lam=np.exp(log_penalty))(z) - mean(fit, z=z)) ** 2)

    closest = minimize_scalar(gap, bounds=(-8, 8), options={"xatol": 1e-7})
    assert closest.fun < 1e-10
    hat = [make_smoothing_spline(z, unit, lam=np.exp(closest.x))(z) for unit in np.eye(20)]
    assert 1 + fit.edf["s(z)"] == pytest.approx(np.trace(hat), abs=1e-3)


def test_it_goes_on_along_its_last_tangent():
    fit = rz.closed_form(rz.linear("y ~ s(z)", pd.DataFrame({"z": Z, "y": np.sin(Z) + NOISE})))
    for end, outwards in ((Z[0], -1), (Z[-1], 1)):
        points = end + outwards * np.array([-1e-4, 0, 1, 50])
        slopes = np.diff(mean(fit, z=points)) / np.diff(points)
        assert_allclose(slopes, slopes[0], rtol=1e-5)


def test_a_periodic_curve_repeats_and_joins_smoothly():
    fit = rz.mle(rz.linear("y ~ s(z, period=6)", pd.DataFrame({"z": Z, "y": np.sin(Z * np.pi / 3) + NOISE})))
    assert_allclose(mean(fit, z=Z - 600), mean(fit, z=Z), atol=1e-9)
    assert_allclose(mean(fit, z=Z), np.sin(Z * np.pi / 3), atol=0.06)
    assert abs(np.diff(mean(fit, z=[6 - 1e-4, 6, 6 + 1e-4]), 2)[0]) < 1e-7


def test_each_level_has_its_own_curve_and_smoothness():
    c = np.tile(["line", "wave"], 100)
    truth = np.where(c == "wave", np.sin(Z), 2 + Z / 4)
    fit = rz.mle(rz.linear("y ~ s(z, by=c)", pd.DataFrame({"z": Z, "c": c, "y": truth + NOISE})), reml=True)
    assert_allclose(mean(fit, z=Z, c=c), truth, atol=0.15)
    assert fit.edf["s(z):c[wave]"] > 3 * fit.edf["s(z):c[line]"]


def test_a_number_in_by_multiplies_the_curve():
    x = np.tile([-1, 0.5, 2, 1], 50)
    fit = rz.mle(rz.linear("y ~ s(z, by=x)", pd.DataFrame({"z": Z, "x": x, "y": 1 + x * np.sin(Z) + NOISE})))
    assert_allclose(mean(fit, z=Z, x=np.ones(200)), 1 + np.sin(Z), atol=0.15)


def test_a_saved_smooth_does_not_work_its_basis_out_again(tmp_path, monkeypatch):
    fit = rz.closed_form(rz.linear("y ~ s(z)", DATA))
    rz.save(fit, tmp_path / "fit.nc")
    svd = np.linalg.svd

    def with_other_signs(*arguments, **options):
        left, lengths, right = svd(*arguments, **options)
        return -left, lengths, -right

    monkeypatch.setattr(np.linalg, "svd", with_other_signs)
    assert_allclose(mean(rz.load(tmp_path / "fit.nc"), z=Z), mean(fit, z=Z))
