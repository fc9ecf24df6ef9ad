"""A saved fit gives no rows away, takes back only its own, and replaces only another fit."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo.models.data import rows
from regzoo.storage import codec, container
from regzoo.storage.fingerprint import fingerprint, matches
from tests.support import make

DATA = rz.load_dataset("penguins").dropna()[::4].rename(index="bird-{}".format)
FORMULA = "body_mass_g ~ log(bill_depth_mm) + species + year"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def arrays_in(path):
    return container.unpack(path.read_bytes(), "")[2]


def test_no_rows_labels_or_observed_data(path):
    comparison = rz.compare(rz.linear(FORMULA, DATA), seed=0, method="exact", draws=200)
    assert "observed_data" in comparison.posterior.idata
    rz.save(comparison, path)
    assert b"bird-" not in path.read_bytes()
    assert not any(len(DATA) in array.shape for array in arrays_in(path))
    with xr.open_datatree(path) as tree:
        assert set(tree.children) == {"posterior", "regzoo"}
    pd.testing.assert_frame_equal(rz.load(path).mle.interval(), comparison.mle.interval())
    rz.save(comparison, path, data=True)
    assert b"bird-" in path.read_bytes()


WIDE = {
    "ridge": lambda x, y: rz.closed_form(rz.ridge(x, y)),
    "lasso": lambda x, y: rz.map_estimate(rz.lasso(x, y), 2.0),
    "logistic lasso": lambda x, y: rz.map_estimate(rz.logistic(x, y > np.median(y), prior=rz.priors.Laplace(1))),
    "logistic": lambda x, y: rz.laplace_approximation(rz.logistic(x, y > np.median(y))),
}


@pytest.mark.parametrize("name", WIDE)
@pytest.mark.parametrize("shape", [(12, 30), (12, 11), (40, 10)], ids=["wide", "square", "constant column"])
def test_the_summaries_do_not_depend_on_which_row_is_which(name, shape, path):
    """So they cannot be the rows, however scaled or shifted."""
    x, y = make(*shape)
    x[:, 2] = 1
    saved = []
    for order in (slice(None), slice(None, None, -1)):
        fit = WIDE[name](x[order], y[order])
        rz.save(fit, path)
        saved.append(np.concatenate([np.abs(array).ravel() for array in arrays_in(path)]))
        assert_allclose(rz.load(path).predict(x), fit.predict(x), rtol=1e-6)
    assert_allclose(*saved, atol=1e-4, rtol=1e-4)


def test_draws_come_with_no_sums_of_products(path):
    rz.save(rz.sample(rz.ridge(*make(12, 30)), 20, seed=0, diagnose=False), path)
    assert [array.shape for array in arrays_in(path) if array.ndim > 1 and array.shape[:2] != (4, 20)] == []
    with pytest.raises(rz.NoAnswerError, match="data=True"):
        rz.closed_form(rz.load(path).model)


def test_a_large_logistic_fit_keeps_its_standard_errors(path):
    x, y = make(60_000, 20, kind="binary")
    fit = rz.mle(rz.logistic(x, y))
    assert fit.mode.information is None
    rz.save(fit, path)
    assert_allclose(rz.load(path).stderr, sm.Logit(y, sm.add_constant(x)).fit(fit.coef, disp=0).bse, rtol=1e-6)


ESTIMATES = {
    "clusters": lambda: rz.mle(rz.linear(FORMULA, DATA), cluster="island"),
    "sampling weights": lambda: rz.mle(rz.logistic("sex ~ body_mass_g", DATA, sampling_weights="bill_depth_mm")),
    "heavy tails": lambda: rz.mle(rz.robust(FORMULA, DATA, nu=4)),
}


@pytest.mark.parametrize("name", ESTIMATES)
def test_errors_that_come_from_the_rows_are_kept(name, path):
    fit = ESTIMATES[name]()
    rz.save(fit, path)
    loaded = rz.load(path)
    pd.testing.assert_frame_equal(loaded.interval(), fit.interval())
    pd.testing.assert_frame_equal(loaded.coef_cov, fit.coef_cov)
    pd.testing.assert_frame_equal(loaded.predict(DATA), fit.predict(DATA))
    assert loaded.log_likelihood == fit.log_likelihood
    again = rz.mle(rz.load(path, data=DATA).model, cluster="island")
    assert_allclose(again.stderr, rz.mle(fit.model, cluster="island").stderr)


def test_rows_come_back_even_through_csv_or_in_partitions(path):
    posterior = rz.sample(rz.linear(FORMULA, DATA), 200, seed=0)
    rz.save(posterior, path)
    whole = rz.load(path, data=pd.read_csv(io.StringIO(DATA.to_csv()), index_col=0))
    pd.testing.assert_frame_equal(whole.predict(), posterior.predict())
    assert whole.idata.observed_data.equals(posterior.idata.observed_data)
    for again in (whole, rz.load(path, data=dd.from_pandas(DATA, 2))):
        assert_allclose(rz.mle(again.model).coef, rz.mle(posterior.model).coef)
    with pytest.raises(rz.DataError, match=r"fingerprint.*83 usable rows"):
        rz.load(path, data=DATA[1:])
    with pytest.raises(rz.DataError, match="fingerprint"):
        rz.load(path, data=dd.from_pandas(DATA.assign(body_mass_g=DATA.body_mass_g.to_numpy()[::-1]), 2))


@pytest.mark.parametrize("seed", range(8))
def test_any_edit_changes_the_fingerprint(seed):
    def of(table):
        model = rz.linear("y ~ a + b + C(g)", table, weights="w")
        return fingerprint(model.rows, model.moments)

    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(1, 2, (400, 4)), columns=[*"yabw"]).assign(g=np.arange(400) % 100)
    table[[*"yab"]] *= 10.0 ** rng.integers(-6, 6, 3)
    column, row, nudged, moved = "yabw"[seed % 4], rng.integers(400), table.copy(), table.copy()
    nudged.loc[row, column] *= 1 + 1e-8
    moved.loc[row, "g"] = (row + 1) % 100
    for other in (nudged, moved, table[::-1], table.assign(**{column: 2 * table[column]})):
        assert not matches(of(table), of(other))
    assert matches(of(table), of(table.assign(**{column: np.nextafter(table[column], 0)})))


def test_arrays_come_back_with_what_went_beside_them(path):
    (x, y), weights = make(30, 2), np.arange(1.0, 31)
    fit = rz.mle(rz.linear(x, y, weights=weights))
    rz.save(fit, path)
    assert_allclose(rz.load(path, data=(x, y), weights=weights).predict(), fit.predict())
    with pytest.raises(rz.ModelError, match="Pass weights="):
        rz.load(path, data=(x, y))


def test_after_an_edit_to_a_borrowed_array_the_true_rows_are_still_known(path, monkeypatch):
    monkeypatch.setattr(rows, "LARGEST_COPY", 0)
    x, y = make(30, 2)
    original, posterior = x.copy(), rz.sample(rz.linear(x, y), 20, seed=0, diagnose=False)
    x[3, 1] = 99
    with pytest.warns(UserWarning, match="X was changed"):
        rz.save(posterior, path, data=True)
    assert_allclose(rz.load(path, data=(original, y)).predict(), posterior.predict(original))
    with pytest.raises(rz.DataError, match="fingerprint"):
        rz.load(path, data=(x, y))


def test_a_bare_model_needs_its_data(path):
    model = rz.linear(FORMULA, DATA)
    with pytest.raises(rz.ModelError, match="data=True"):
        rz.save(model, path)
    rz.save(model, path, data=True)
    assert rz.mle(rz.load(path)).coef.equals(rz.mle(model).coef)


@pytest.mark.parametrize("write", [DATA.to_csv, xr.Dataset({"a": ("b", [1])}).to_netcdf], ids=["csv", "netcdf"])
def test_only_a_fit_is_replaced(path, write):
    fit = rz.mle(rz.linear(FORMULA, DATA))
    write(path)
    before = path.read_bytes()
    with pytest.raises(rz.ModelError, match=r"not a saved regzoo fit.*overwrite=True"):
        rz.save(fit, path)
    assert path.read_bytes() == before
    rz.save(fit, path, overwrite=True)
    assert rz.load(path).coef.equals(fit.coef)


def test_what_would_not_load_is_not_saved(path, monkeypatch):
    monkeypatch.setattr(codec, "build_index", lambda description: 1 / 0)
    with pytest.raises(rz.ModelError, match="Nothing was saved"):
        rz.save(rz.linear(FORMULA, DATA), path, data=True)
    assert not path.exists()
