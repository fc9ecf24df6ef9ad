"""Classes, ratings, amounts, shares, extra zeros, varying noise and censoring: against nutpie, and the MLE's peers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

import regzoo as rz

from .common import Row, clock, data, duration, ratio, timed, verdict
from .samplers import least_ess

KINDS = ["categorical", "ordinal", "probit", "cloglog", "gamma", "beta", "extra zeros", "varying sigma", "censored"]


def response(kind: str, rows: int, columns: int) -> tuple[Any, Any]:
    x, rng = data(rows, columns)[0], np.random.default_rng(1)
    eta, other = (x @ rng.standard_normal((columns, 2)) / np.sqrt(2 * columns)).T
    noise = rng.standard_normal(rows)
    makers = {
        "categorical": lambda: (np.column_stack([0 * eta, eta, other]) + rng.gumbel(size=(rows, 3))).argmax(axis=1),
        "ordinal": lambda: np.digitize(eta + rng.logistic(size=rows), [-1.5, -0.5, 0.5, 1.5]),
        "probit": lambda: eta + noise > 0,
        "cloglog": lambda: eta + rng.gumbel(size=rows) > 0,
        "gamma": lambda: rng.gamma(3, np.exp(eta) / 3),
        "beta": lambda: rng.beta(20 * expit(eta), 20 * expit(-eta)),
        "extra zeros": lambda: rng.poisson(np.exp(1 + eta / 2)) * (rng.random(rows) > expit(x[:, 0] / 2 - 1)),
        "varying sigma": lambda: eta + np.exp(0.3 * x[:, 0]) * noise,
        "censored": lambda: np.maximum(eta + noise, -0.5),
    }
    return x, makers[kind]().astype(float)


def declare(kind: str, x: Any, y: Any) -> rz.Model:
    match kind:
        case "probit" | "cloglog":
            return rz.logistic(x, y, link=kind)
        case "extra zeros":
            return rz.poisson(x, y, zero="~ x0")
        case "varying sigma":
            return rz.linear(x, y, sigma="~ x0")
        case "censored":
            return rz.linear(x, y, censored=np.where(y > -0.5, "none", "left"))
    return getattr(rz, kind)(x, y)


def plain_model(kind: str, x: Any, y: Any) -> Any:
    """As a user would write it in PyMC, on standardized columns, with priors as weak as ours."""
    import pymc as pm

    z = (x - x.mean(axis=0)) / x.std(axis=0)
    with pm.Model() as model:
        shape = (2,) if kind == "categorical" else ()
        eta = z @ pm.Normal("beta", 0, 2.5, shape=(z.shape[1], *shape))
        if kind != "ordinal":
            eta = eta + pm.Flat("intercept", shape=shape)
        if kind in ("extra zeros", "varying sigma"):
            further = pm.Normal("further_intercept", 0, 5) + pm.Normal("further_beta", 0, 2.5) * z[:, 0]
        match kind:
            case "categorical":
                pm.Categorical("y", logit_p=pm.math.concatenate([0 * eta[:, :1], eta], axis=1), observed=y)
            case "ordinal":
                ordered = {"transform": pm.distributions.transforms.ordered, "initval": np.arange(4) - 1.5}
                pm.OrderedLogistic("y", eta, pm.Normal("cuts", 0, 5, shape=4, **ordered), compute_p=False, observed=y)
            case "probit":
                pm.Bernoulli("y", pm.math.invprobit(eta), observed=y)
            case "cloglog":
                pm.Bernoulli("y", 1 - pm.math.exp(-pm.math.exp(eta)), observed=y)
            case "gamma":
                shape = 1 / pm.Exponential("dispersion", 1)
                pm.Gamma("y", shape, shape * pm.math.exp(-eta), observed=y)
            case "beta":
                pm.Beta("y", mu=pm.math.sigmoid(eta), nu=pm.HalfCauchy("precision", 10), observed=y)
            case "extra zeros":
                pm.ZeroInflatedPoisson("y", pm.math.sigmoid(-further), pm.math.exp(eta), observed=y)
            case "varying sigma":
                pm.Normal("y", eta, pm.math.exp(further), observed=y)
            case "censored":
                pm.Censored("y", pm.Normal.dist(eta, pm.HalfNormal("sigma", 5)), lower=-0.5, upper=None, observed=y)
    return model


def own_posterior(kind: str, x: Any, y: Any, seed: int = 0) -> rz.Posterior:
    posterior = rz.sample(declare(kind, x, y), seed=seed, diagnose=False, progress=False)
    assert posterior.idata is not None
    return posterior


def _posterior_row(kind: str) -> Row:
    import nutpie

    x, y = response(kind, 1500, 4)
    seconds, posterior = timed(partial(own_posterior, kind, x, y), 1.0)
    rate = least_ess(posterior.idata.posterior.dataset) / seconds
    compiled, runs = nutpie.compile_pymc_model(plain_model(kind, x, y)), []
    for adaptation in ("diag", "low_rank"):
        options = {"chains": 4, "draws": 1000, "cores": 2, "seed": 1, "progress_bar": False, "save_warmup": False}
        theirs, trace = clock(partial(nutpie.sample, compiled, adaptation=adaptation, **options))
        runs.append(least_ess(trace.posterior.dataset) / theirs)
    slopes = trace.posterior["beta"]
    own = posterior.coef.filter(like="x", axis=0).to_numpy().T * x.std(axis=0)
    gap = float(np.abs((own.T - slopes.mean(("chain", "draw"))) / slopes.std(("chain", "draw"))).max())
    return {
        "workload": f"posterior, {kind}, 1,500 x 4",
        "ours": f"{rate:,.0f} ESS/s",
        "peer": f"nutpie, {max(runs):,.0f}",
        "ratio": ratio(rate / max(runs)),
        "same answer": verdict(gap < 0.15, f"{gap:.2f} sd"),
    }


def mle_peers(kind: str, x: Any, y: Any) -> dict[str, Callable[[], Any]]:
    """Each gives the slopes. Neither library has a varying sigma or censoring."""
    import statsmodels.api as sm
    from sklearn import linear_model as sk
    from statsmodels.miscmodels.ordinal_model import OrderedModel
    from statsmodels.othermod.betareg import BetaModel

    design, count, families = sm.add_constant(x), x.shape[1], sm.families
    newton, lbfgs = {"alpha": 0, "solver": "newton-cholesky", "tol": 1e-8}, {"alpha": 0, "tol": 1e-8, "max_iter": 1000}

    def against_first(fit: Any) -> Any:
        return (fit.coef_[1:] - fit.coef_[0]).T

    def glm(family: Any) -> Callable[[], Any]:
        return lambda: sm.GLM(y, design, family).fit().params[1:]

    quiet = {"disp": 0, "maxiter": 1000}
    peers: dict[str, dict[str, Callable[[], Any]]] = {
        "categorical": {
            "MNLogit": lambda: sm.MNLogit(y, design).fit(**quiet).params[1:],
            "LogisticRegression, Newton": lambda: against_first(sk.LogisticRegression(**newton).fit(x, y)),
            "LogisticRegression, L-BFGS": lambda: against_first(sk.LogisticRegression(**lbfgs).fit(x, y)),
        },
        "ordinal": {
            "OrderedModel": lambda: OrderedModel(y, x, distr="logit").fit(method="bfgs", **quiet).params[:count]
        },
        "probit": {"Probit": lambda: sm.Probit(y, design).fit(**quiet).params[1:]},
        "cloglog": {"GLM": glm(families.Binomial(families.links.CLogLog()))},
        "gamma": {
            "GLM": glm(families.Gamma(families.links.Log())),
            "GammaRegressor, Newton": lambda: sk.GammaRegressor(**newton).fit(x, y).coef_,
            "GammaRegressor, L-BFGS": lambda: sk.GammaRegressor(**lbfgs).fit(x, y).coef_,
        },
        "beta": {"BetaModel": lambda: BetaModel(y, design).fit(**quiet).params[1:-1]},
        "extra zeros": {
            "ZeroInflatedPoisson": lambda: sm.ZeroInflatedPoisson(y, design, design[:, :2]).fit(**quiet).params[3:]
        },
    }
    return peers.get(kind, {})


def own_slopes(kind: str, x: Any, y: Any) -> Any:
    return rz.mle(declare(kind, x, y)).coef.to_numpy()[-x.shape[1] :]


def _mle_row(kind: str, count: int, columns: int) -> Row | None:
    x, y = response(kind, count, columns)
    peers = {name: timed(fit, 0.5) for name, fit in mle_peers(kind, x, y).items()}
    if not peers:
        return None
    fastest = min(peers, key=lambda name: peers[name][0])
    (seconds, slopes), (theirs, truth) = timed(partial(own_slopes, kind, x, y), 0.5), peers[fastest]
    gap = np.abs(slopes - truth).max()
    return {
        "workload": f"MLE, {kind}, {count:,} x {columns}",
        "ours": duration(seconds),
        "peer": f"{fastest}, {duration(theirs)}",
        "ratio": ratio(theirs / seconds),
        "same answer": verdict(gap < 1e-3, f"{gap:.0e}"),
    }


def rows(wanted: str) -> Iterator[Row]:
    yield from (_posterior_row(kind) for kind in KINDS if wanted in f"posterior, {kind}")
    for count, columns in ((5_000, 10), (50_000, 20)):
        yield from filter(None, (_mle_row(kind, count, columns) for kind in KINDS if wanted in f"MLE, {kind}"))
