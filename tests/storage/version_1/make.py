"""Writes the fits in this folder and their answers. It runs under release 0.1.0 (commit f027039) and no other."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

import regzoo as rz
from regzoo import bases, likelihoods, priors

HERE = Path(__file__).parent
DATA = rz.load_dataset("penguins").dropna()[::6]
DATA = DATA.assign(share=np.linspace(0.5, 2.5, len(DATA)), nest=[f"n{at % 20}" for at in range(len(DATA))], eggs=9)
DATA = DATA.assign(hatched=(DATA.body_mass_g // 700).astype(int))
FEW = {"draws": 25, "chains": 2, "seed": 0, "diagnose": False}
BY_TERM = {"year": priors.Flat(), "bill_depth_mm": priors.Normal(100, 20), "island": priors.StudentT(200, 4)}

FITS = {
    "lasso": lambda: rz.sample(
        rz.lasso("body_mass_g ~ bs(bill_length_mm, df=4) + C(species, contr.sum) * sex", DATA), **FEW
    ),
    "lasso_map": lambda: rz.map_estimate(rz.lasso("body_mass_g ~ year * sex + island + bill_depth_mm", DATA)),
    "polynomial": lambda: rz.mle(rz.polynomial("body_mass_g ~ flipper_length_mm + sex", DATA, degree="auto")),
    "polynomial_ridge": lambda: rz.closed_form(
        rz.ridge("body_mass_g ~ year + bill_depth_mm", DATA, basis=bases.Polynomial(2), scale=priors.HalfNormal(1))
    ),
    "pcr": lambda: rz.closed_form(
        rz.pcr(
            "body_mass_g ~ bill_length_mm + bill_depth_mm + species",
            DATA.set_axis(pd.date_range("2020", periods=len(DATA), tz="CET")),
            components=2,
        )
    ),
    "multivariate": lambda: rz.compare(
        rz.sample(rz.multivariate("body_mass_g + bill_depth_mm + bill_length_mm ~ poly(year, 2)", DATA), **FEW)
    ),
    "multivariate_lasso": lambda: rz.compare(
        rz.sample(
            rz.lasso("body_mass_g + bill_depth_mm ~ sex + year", DATA, likelihood=likelihoods.MvNormal("diagonal")),
            **FEW,
        )
    ),
    "logistic": lambda: rz.laplace_approximation(
        rz.logistic("sex ~ scale(body_mass_g) + island", DATA.set_index(["year", "island"], drop=False))
    ),
    "firth": lambda: rz.map_estimate(rz.logistic("hatched ~ sex", DATA, trials="eggs", prior=priors.Jeffreys())),
    "fractional_weights": lambda: rz.mle(rz.poisson("hatched ~ sex", DATA, weights="share", basis=bases.Basis())),
    "counts": lambda: rz.sample(
        rz.negative_binomial("body_mass_g ~ sex + offset(log(year))", DATA, weights="year - 2006"), **FEW
    ),
    "horseshoe": lambda: rz.sample(rz.horseshoe("body_mass_g ~ species + sex + year + island", DATA), **FEW),
    "by_term": lambda: rz.sample(
        rz.ridge("body_mass_g ~ year + bill_depth_mm + island + sex", DATA, scale=0.5, prior=BY_TERM), **FEW
    ),
    "custom": lambda: rz.map_estimate(rz.robust("bill_depth_mm ~ sex", DATA, prior=priors.Custom("Cauchy", 0, beta=2))),
    "path": lambda: rz.path(rz.elastic_net("body_mass_g ~ sex + island", DATA), 5),
    "raw": lambda: rz.closed_form(
        rz.linear(
            "bill_depth_mm ~ nest + sex",
            DATA,
            prior=priors.Normal(2),
            intercept_prior=priors.Normal(10, loc=15),
            sigma=priors.Gamma(2, 1),
            weights="share",
            standardize=False,
        )
    ),
    "partitioned": lambda: rz.map_estimate(rz.logistic("sex ~ body_mass_g + species", dd.from_pandas(DATA, 2))),
    "model": lambda: rz.ridge("body_mass_g ~ 0 + species + year", DATA, sigma=400.0),
}


def answers(fit):
    found = {"type": type(fit).__name__}
    if isinstance(fit, rz.Model):
        return found | {"closed_form": answers(rz.closed_form(fit))}
    if isinstance(fit, rz.Comparison):
        parts = ("mle", "map", "closed_form", "laplace", "posterior")
        return found | {part: answers(getattr(fit, part)) for part in parts if getattr(fit, part)}
    found["predict"] = fit.predict(DATA[::12]).to_numpy().tolist()
    for name in ("coef", "stderr", "mean", "sd", "sigma", "penalty"):
        if getattr(fit, name, None) is not None:
            found[name] = np.asarray(getattr(fit, name), dtype=float).tolist()
    if isinstance(fit, rz.Posterior):
        found["summary"] = fit.summary()["mean"].to_dict()
        found["log_prior"] = float(sum(rz.log_prior(fit).log_prior.data_vars.values()).mean())
        found["log_likelihood"] = float(rz.log_likelihood(fit).log_likelihood["y"].mean())
    return found


expected = {"comparison": None}
for name, make in FITS.items():
    rz.save(fit := make(), HERE / f"{name}.nc")
    expected[name] = answers(fit)
DATA[::12].to_csv(HERE / "new.csv", index=False)
expected["comparison"] = answers(rz.load(HERE / "comparison.nc"))
(HERE / "answers.json").write_text(json.dumps(expected) + "\n")
