"""Saved fits open whole, and bad files are refused."""

import os
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest

import regzoo as rz
from regzoo import priors
from regzoo.storage import codec
from tests.support import D4

DATA = rz.load_dataset("penguins").dropna()[::5].rename(columns={"bill_length_mm": "bill/length (mm)"})
DATA = DATA.assign(laid=pd.date_range("2008-11-01", periods=len(DATA)))
NESTS = rz.load_dataset("penguins").dropna().assign(nest=lambda table: [f"n{at % 100}" for at in range(len(table))])
SCALES = {"year": priors.Normal(priors.HalfNormal(50), per="unit"), "island": priors.Normal(priors.HalfNormal(500))}
FITS = {
    "posterior": lambda: rz.sample(
        rz.lasso("body_mass_g ~ bs(`bill/length (mm)`, df=4) + C(species, contr.sum) * sex", DATA), seed=0
    ),
    "polynomial": lambda: rz.mle(rz.polynomial("body_mass_g ~ flipper_length_mm + sex", DATA, degree="auto")),
    "pcr": lambda: rz.closed_form(
        rz.pcr("body_mass_g ~ .", DATA.set_axis(pd.date_range("2020", periods=len(DATA), tz="CET")))
    ),
    "multivariate": lambda: rz.compare(rz.multivariate("body_mass_g + bill_depth_mm ~ poly(year, 2)", DATA), seed=0),
    "logistic": lambda: rz.laplace_approximation(
        rz.logistic("sex ~ scale(body_mass_g)", DATA.set_index(["year", "island"], drop=False))
    ),
    "counts": lambda: rz.sample(
        rz.negative_binomial("body_mass_g ~ sex + offset(log(year))", DATA, weights="year - 2006"), seed=0
    ),
    "horseshoe": lambda: rz.sample(
        rz.horseshoe("body_mass_g ~ .", DATA, prior={"year": priors.Flat()}), 100, seed=0, diagnose=False
    ),
    "custom": lambda: rz.map_estimate(rz.robust("bill_depth_mm ~ sex", DATA, prior=priors.Custom("Cauchy", 0, beta=2))),
    "scales": lambda: rz.sample(
        rz.linear("body_mass_g ~ year + island + laid", DATA, prior=SCALES), 50, seed=0, diagnose=False
    ),
    "indexed": lambda: rz.closed_form(rz.ridge("body_mass_g ~ bill_depth_mm + nest", NESTS)),
    "indexed counts": lambda: rz.map_estimate(rz.poisson("flipper_length_mm ~ sex + nest", NESTS)),
    "nested": lambda: rz.mle(rz.linear("body_mass_g ~ island / species", DATA)),
    "path": lambda: rz.path(rz.elastic_net("body_mass_g ~ sex + island", DATA), 5),
}


@pytest.mark.parametrize("name", FITS)
def test_round_trip(name, tmp_path):
    fit = FITS[name]()
    rz.save(fit, tmp_path / "fit.nc", data=True)
    loaded = rz.load(tmp_path / "fit.nc")
    assert type(loaded) is type(fit)
    assert (str(loaded), str(loaded.model)) == (str(fit), str(fit.model))
    new = NESTS[:9] if "indexed" in name else DATA[:9]
    pd.testing.assert_frame_equal(loaded.predict(new), fit.predict(new), check_exact=True)
    pd.testing.assert_frame_equal(loaded.predict(), fit.predict())
    if isinstance(fit, rz.Posterior):
        assert az.from_netcdf(tmp_path / "fit.nc").posterior["coef"].equals(fit.idata.posterior["coef"])

    rz.save(fit, tmp_path / "fit.nc")
    shared = rz.load(tmp_path / "fit.nc")
    assert (type(shared), str(shared), str(shared.model)) == (type(fit), str(fit), str(fit.model))
    pd.testing.assert_frame_equal(shared.predict(new), fit.predict(new), rtol=1e-9)
    assert np.allclose(shared.weights(), fit.weights())
    with pytest.raises(rz.NoAnswerError, match=r"load\(path, data=frame\).*data=True"):
        shared.predict()


def test_a_fit_with_many_levels_is_about_the_size_of_its_numbers(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(5000) % 1000, "x": rng.normal(size=5000), "y": rng.normal(size=5000)})
    rz.save(rz.mle(rz.linear("y ~ x + C(g)", data)), tmp_path / "fit.nc")
    assert (tmp_path / "fit.nc").stat().st_size < 400_000


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path, fit = tmp_path / "fit.nc", rz.mle(rz.linear("y ~ x", D4))
    rz.save(fit, path)
    before = path.read_bytes()

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(rz.ModelError, match="No space left"):
        rz.save(rz.closed_form(fit.model), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_bad_files_are_named(tmp_path):
    path, posterior = tmp_path / "fit.nc", rz.sample(rz.linear("y ~ x", D4, sigma=1), seed=0)

    def refused(message):
        with pytest.raises(rz.DataError, match=message):
            rz.load(path)

    refused("Cannot open")
    path.write_text("x,y\n1,2\n")
    refused("not a saved regzoo fit")
    posterior.idata.to_netcdf(path)
    refused("not a saved regzoo fit")
    rz.save(posterior, path, overwrite=True)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    refused("truncated")
    path.write_bytes(whole.replace(posterior.theta[1, 7].tobytes(), bytes(16)))
    refused("checksum")
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["regzoo_format"] = 99
    refused("version 99.*Upgrade")


def test_a_file_cannot_run_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = rz.mle(rz.linear("y ~ log(x)", D4))
    object.__setattr__(fit.model.encoder.terms[0][0].variable, "text", "open('made', 'w')")
    rz.save(fit, "fit.nc")
    with pytest.raises(rz.FormulaError, match="cannot call 'open'"):
        rz.load("fit.nc").predict(D4)
    with pytest.raises(codec.UnknownRecordError):
        codec.read({"result": {"record": 0}, "records": [{"type": "os.mkdir", "fields": {"path": "made"}}]}, [])
    assert not Path("made").exists()
