"""Fits saved by release 0.1.0 open whole, and give the answers that they gave then."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import regzoo as rz

FOLDER = Path(__file__).with_name("version_1")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
NEW = pd.read_csv(FOLDER / "new.csv")


def assert_gives(fit, expected):
    for name, value in expected.items():
        if name == "type":
            assert type(fit).__name__ == value
        elif isinstance(fit, rz.Model):
            assert_gives(rz.closed_form(fit), value)
        elif isinstance(fit, rz.Comparison):
            assert_gives(getattr(fit, name), value)
        elif name == "predict":
            assert_allclose(fit.predict(NEW), value, rtol=1e-6)
        elif name == "summary":
            assert fit.summary()["mean"].to_dict() == pytest.approx(value)
        elif name == "log_prior":
            assert float(sum(rz.log_prior(fit).log_prior.data_vars.values()).mean()) == pytest.approx(value)
        elif name == "log_likelihood":
            assert float(rz.log_likelihood(fit).log_likelihood["y"].mean()) == pytest.approx(value)
        else:
            assert_allclose(np.asarray(getattr(fit, name), dtype=float), value, rtol=1e-6, atol=1e-9)


# Intervals are worked out on loading. For heavy tails and for a lasso, 0.1.0 made them too narrow.
WIDER_NOW = ("custom", "path")


@pytest.mark.parametrize("name", WIDER_NOW)
def test_it_gives_the_estimates_that_it_gave(name):
    fit, expected = rz.load(FOLDER / f"{name}.nc"), ANSWERS[name]
    assert_gives(fit, {key: value for key, value in expected.items() if key not in ("predict", "stderr")})
    assert_allclose(fit.predict(NEW)["mean"], np.array(expected["predict"])[:, 0], rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in ANSWERS if name not in WIDER_NOW])
def test_it_gives_the_answers_that_it_gave(name):
    fit = rz.load(FOLDER / f"{name}.nc")
    assert_gives(fit, ANSWERS[name])
    assert str(getattr(fit, "model", fit)).startswith("Bayesian")


@pytest.mark.parametrize("name", ["lasso_map", "firth", "custom"])
def test_its_model_can_be_fitted_again_under_the_priors_that_it_had(name):
    fit = rz.load(FOLDER / f"{name}.nc")
    again = rz.map_estimate(fit.model, fit.penalty if name == "lasso_map" else None)
    assert_allclose(again.coef, fit.coef, rtol=1e-4, atol=1e-8)


def test_the_files_hold_every_class_of_the_format():
    held = set()
    for file in FOLDER.glob("*.nc"):
        with xr.open_datatree(file, engine="h5netcdf", decode_cf=False) as tree:
            held |= {entry["class"] for entry in json.loads(tree["regzoo"]["document"].to_numpy().tobytes())}
    assert held == set(json.loads((FOLDER / "fields.json").read_text()))
