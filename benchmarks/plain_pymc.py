"""The peer: each model as a user would write it in PyMC, on standardized columns."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def plain_model(z: Any, y: Any, prior: str, likelihood: str, scale: float | None = None) -> pm.Model:
    rows, columns = z.shape
    with pm.Model() as model:
        if likelihood == "mvnormal":
            _several_targets(z, y, prior)
            return model
        sigma = 1.0
        if likelihood in ("normal", "student_t"):
            sigma = pm.Deterministic("sigma", pt.exp(pm.Flat("log_sigma")))
        intercept = pm.Flat("intercept")
        if prior in ("flat", "jeffreys"):
            beta = pm.Flat("beta", shape=columns)
        elif prior == "horseshoe":
            spread = pm.HalfCauchy("scale", scale) * pm.HalfCauchy("local", 1, shape=columns)
            sd = sigma * spread / pt.sqrt(1 + spread**2 / pm.InverseGamma("slab", 2, 8))
            beta = pm.Deterministic("beta", sd * pm.Normal("standard", shape=columns))
        else:
            spread = sigma * (pm.HalfCauchy("scale", columns**-0.5) if scale is None else scale)
            family = {"normal": pm.Normal, "laplace": pm.Laplace}.get(prior)
            beta = family("beta", 0, spread, shape=columns) if family else _other_prior(prior, spread, columns)
        eta = intercept + z @ beta
        if prior == "jeffreys":
            design = np.column_stack([np.ones(rows), z])
            weights = pt.sigmoid(eta) * pt.sigmoid(-eta)
            pm.Potential("jeffreys", pt.linalg.slogdet((design.T * weights) @ design)[1] / 2)
        match likelihood:
            case "normal":
                pm.Normal("y", eta, sigma, observed=y)
            case "student_t":
                pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=eta, sigma=sigma, observed=y)
            case "bernoulli":
                pm.Bernoulli("y", logit_p=eta, observed=y)
            case "poisson":
                pm.Poisson("y", pt.exp(eta), observed=y)
            case "negative_binomial":
                pm.NegativeBinomial("y", mu=pt.exp(eta), alpha=1 / pm.Gamma("dispersion", 1, 1), observed=y)
    return model


def _other_prior(prior: str, spread: Any, columns: int) -> Any:
    if prior == "student_t":
        return pm.StudentT("beta", nu=3, sigma=spread, shape=columns)
    beta = pm.Laplace("beta", 0, 2 * spread, shape=columns)
    pm.Potential("elastic_net", -((beta / spread) ** 2).sum() / 4)
    return beta


def _several_targets(z: Any, y: Any, prior: str) -> None:
    """The Jeffreys prior is flat on the log sds and on a unit triangle whose rows give the correlations."""
    count = y.shape[1]
    sigma = pm.Deterministic("sigma", pt.exp(pm.Flat("log_sigma", shape=count)))
    root = pt.eye(count)[np.tril_indices(count, -1)].set(pm.Flat("triangle", shape=count * (count - 1) // 2))
    chol = sigma[:, None] * root / pt.sqrt((root**2).sum(axis=1, keepdims=True))
    shape = (z.shape[1], count)
    beta = pm.Flat("beta", shape=shape) if prior == "flat" else pm.Laplace("beta", 0, 0.5 * sigma, shape=shape)
    pm.MvNormal("y", pm.Flat("intercept", shape=count) + z @ beta, chol=chol, observed=y)
