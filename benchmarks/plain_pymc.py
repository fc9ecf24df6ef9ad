"""The peer: each model as a user would write it in PyMC, on standardized columns."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def plain_model(z: Any, y: Any, prior: str, likelihood: str, scale: float | None = None) -> pm.Model:
    rows, columns = z.shape
    with pm.Model() as model:
        if likelihood == "mvnormal":
            _several_targets(z, y, prior, scale)
            return model
        if likelihood == "categorical":
            _classes(z, y, prior, scale)
            return model
        sigma = 1.0
        if likelihood in ("normal", "student_t"):
            sigma = pm.Deterministic("sigma", pt.exp(pm.Flat("log_sigma")))
        eta = pm.Flat("intercept") + z @ _slopes("beta", prior, scale, sigma, (columns,))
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
            case "ordinal":
                steps = pt.concatenate([[0.0], pm.Gamma("gaps", 1, 0.2, shape=int(y.max()) - 1).cumsum()])
                pm.OrderedLogistic("y", eta, steps - steps.mean(), compute_p=False, observed=y)
            case "extra_zeros":
                pm.ZeroInflatedPoisson("y", pt.sigmoid(-pm.Normal("zero", 0, 10)), pt.exp(eta), observed=y)
    return model


def _slopes(name: str, prior: str, scale: float | None, sigma: Any, shape: tuple[int, ...]) -> Any:
    """A horseshoe's `scale` is that of its half-Cauchy. Other priors learn theirs if it is None."""
    if prior in ("flat", "jeffreys"):
        return pm.Flat(name, shape=shape)
    if prior == "horseshoe":
        spread = pm.HalfCauchy("scale", scale) * pm.HalfCauchy("local", 1, shape=shape)
        sd = sigma * spread / pt.sqrt(1 + spread**2 / pm.InverseGamma("slab", 2, 8))
        return pm.Deterministic(name, sd * pm.Normal("standard", shape=shape))
    spread = sigma * (pm.HalfCauchy("scale", np.prod(shape) ** -0.5) if scale is None else scale)
    match prior:
        case "normal":
            return pm.Normal(name, 0, spread, shape=shape)
        case "laplace":
            return pm.Laplace(name, 0, spread, shape=shape)
        case "non-centred laplace":
            return pm.Deterministic(name, spread * pm.Laplace("standard", 0, 1, shape=shape))
        case "student_t":
            return pm.StudentT(name, nu=3, sigma=spread, shape=shape)
    beta = pm.Laplace(name, 0, 2 * spread, shape=shape)
    pm.Potential("elastic_net", -((beta / spread) ** 2).sum() / 4)
    return beta


def _classes(z: Any, y: Any, prior: str, scale: float | None) -> None:
    """Each class has slopes of its own, which are reported less those of the first."""
    count = int(y.max()) + 1
    own = _slopes("own", prior, scale, 1.0, (z.shape[1], count))
    beta = pm.Deterministic("beta", own[:, 1:] - own[:, :1])
    log_odds = pm.Flat("intercept", shape=count - 1) + z @ beta
    pm.Categorical("y", logit_p=pt.concatenate([pt.zeros((len(y), 1)), log_odds], axis=1), observed=y)


def _several_targets(z: Any, y: Any, prior: str, scale: float | None) -> None:
    """The Jeffreys prior is flat on the log sds and on a unit triangle whose rows give the correlations."""
    count = y.shape[1]
    sigma = pm.Deterministic("sigma", pt.exp(pm.Flat("log_sigma", shape=count)))
    root = pt.eye(count)[np.tril_indices(count, -1)].set(pm.Flat("triangle", shape=count * (count - 1) // 2))
    chol = sigma[:, None] * root / pt.sqrt((root**2).sum(axis=1, keepdims=True))
    beta = _slopes("beta", prior, scale, sigma, (z.shape[1], count))
    pm.MvNormal("y", pm.Flat("intercept", shape=count) + z @ beta, chol=chol, observed=y)
