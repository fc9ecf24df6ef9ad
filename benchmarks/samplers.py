"""Effective draws per second, against nutpie."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import arviz_stats
import numpy as np
from arviz_stats.base import array_stats

import regzoo as rz
from regzoo import priors

from .common import Row, clock, data, duration, ratio, verdict


@dataclass(frozen=True)
class Case:
    name: str
    rows: int
    columns: int
    kind: str
    declare: Callable[..., rz.Model]
    plain: tuple[Any, ...] | None
    target: float | None = None
    effects: int = 10


def _logistic(prior: Any) -> Callable[..., rz.Model]:
    return partial(rz.logistic, prior=prior)


def _horseshoe(name: str, kind: str, declare: Any, likelihood: str, rows: int = 300, columns: int = 20) -> Case:
    declare = partial(declare, prior=priors.Horseshoe())
    return Case(f"{name}, horseshoe", rows, columns, kind, declare, ("horseshoe", likelihood), 5, effects=3)


def _weak_lasso(name: str, kind: str, declare: Any, likelihood: str) -> Case:
    """With no real effect, the scale may be near zero. NUTS then needs the non-centred form."""
    declare = partial(declare, prior=priors.Laplace())
    return Case(f"{name}, weak lasso", 300, 10, kind, declare, ("non-centred laplace", likelihood), 5, effects=0)


CASES = [
    Case("ridge, learned scale", 500, 10, "normal", rz.ridge, ("normal", "normal"), 15),
    Case("ridge, learned scale", 10_000, 50, "normal", rz.ridge, ("normal", "normal"), 300),
    Case("lasso, learned scale", 500, 10, "normal", rz.lasso, ("laplace", "normal"), 8),
    Case("lasso, learned scale", 10_000, 50, "normal", rz.lasso, ("laplace", "normal"), 100),
    Case("lasso, scale 0.2", 100, 500, "normal", partial(rz.lasso, scale=0.2), ("laplace", "normal", 0.2), 15),
    Case("lasso, learned scale", 100, 500, "normal", rz.lasso, None),
    Case("logistic", 500, 10, "binary", rz.logistic, ("normal", "bernoulli", 2.5), 10),
    Case("logistic", 10_000, 50, "binary", rz.logistic, ("normal", "bernoulli", 2.5), 30),
    Case("logistic", 300, 60, "binary", rz.logistic, ("normal", "bernoulli", 2.5), 8),
    Case("logistic", 100, 1_000, "binary", rz.logistic, ("normal", "bernoulli", 2.5), 5),
    Case("logistic, Laplace(1)", 500, 10, "binary", _logistic(priors.Laplace(1)), ("laplace", "bernoulli", 1)),
    Case("logistic, learned Laplace", 300, 60, "binary", _logistic(priors.Laplace()), ("laplace", "bernoulli")),
    Case("logistic, Jeffreys", 500, 10, "binary", _logistic(priors.Jeffreys()), ("jeffreys", "bernoulli")),
    Case("multivariate, 3 targets", 500, 10, "targets", rz.multivariate, ("flat", "mvnormal")),
    Case(
        "multivariate, Laplace",
        500,
        10,
        "targets",
        partial(rz.multivariate, prior=priors.Laplace(0.5, True)),
        ("laplace", "mvnormal", 0.5),
    ),
    Case("polynomial, degree 4", 500, 3, "normal", partial(rz.polynomial, degree=4), ("flat", "normal")),
    Case("pcr, 10 components", 2_000, 50, "normal", partial(rz.pcr, components=10), ("flat", "normal")),
    Case("horseshoe", 80, 300, "sparse", partial(rz.horseshoe, expected=4), ("horseshoe", "normal"), 20, 4),
    Case("elastic net", 500, 10, "normal", rz.elastic_net, ("elastic_net", "normal")),
    Case(
        "Student-t prior",
        500,
        10,
        "normal",
        partial(rz.linear, prior=priors.StudentT(1, relative=True)),
        ("student_t", "normal", 1),
    ),
    Case("robust", 500, 10, "heavy", rz.robust, ("flat", "student_t")),
    Case("Poisson", 500, 10, "poisson", rz.poisson, ("normal", "poisson", 2.5)),
    Case(
        "negative binomial",
        500,
        10,
        "overdispersed",
        rz.negative_binomial,
        ("normal", "negative_binomial", 2.5),
    ),
    _horseshoe("robust", "heavy", rz.robust, "student_t"),
    _horseshoe("Poisson", "poisson", rz.poisson, "poisson"),
    _horseshoe("Poisson", "poisson", rz.poisson, "poisson", 100, 150),
    _horseshoe("negative binomial", "overdispersed", rz.negative_binomial, "negative_binomial"),
    _horseshoe("3 targets", "targets", rz.multivariate, "mvnormal"),
    _horseshoe("3 classes", "classes", rz.categorical, "categorical"),
    _horseshoe("ordinal", "ratings", rz.ordinal, "ordinal"),
    _weak_lasso("3 classes", "classes", rz.categorical, "categorical"),
    _weak_lasso("ordinal", "ratings", rz.ordinal, "ordinal"),
    _weak_lasso("extra zeros", "zeros", partial(rz.poisson, zero="~ 1"), "extra_zeros"),
]


def data_for(case: Case) -> tuple[Any, Any]:
    if case.kind not in ("classes", "ratings", "zeros"):
        return data(case.rows, case.columns, case.kind, case.effects)
    x, y = data(case.rows, case.columns, "poisson" if case.kind == "zeros" else "normal", case.effects)
    rng = np.random.default_rng(1)
    if case.kind == "zeros":
        return x, np.where(rng.random(case.rows) < 0.3, 0, y)
    if case.kind == "ratings":
        return x, np.digitize(y + rng.logistic(size=case.rows), [-1.5, 0, 2])
    return x, np.argmax(np.outer(y, [0, 1, -1]) + rng.gumbel(size=(case.rows, 3)), axis=1)


def least_ess(posterior: Any) -> float:
    """Of bulk and tail ESS, over all variables, by ArviZ."""
    return min(
        float(v.min()) for method in ("bulk", "tail") for v in arviz_stats.ess(posterior, method=method).values()
    )


def ours(case: Case, x: Any, y: Any) -> tuple[float, float, rz.Posterior]:
    """The median ESS and time over five seeds, from arrays to `.idata`."""

    def run(seed: int) -> rz.Posterior:
        posterior = rz.sample(case.declare(x, y), seed=seed, diagnose=False, progress=False)
        assert posterior.idata is not None
        return posterior

    repeats = 5 if clock(lambda: run(0))[0] < 2 else 3
    times, fits = zip(*(clock(partial(run, seed)) for seed in range(1, repeats + 1)), strict=True)
    return (
        statistics.median(least_ess(fit.idata.posterior.dataset) for fit in fits),
        statistics.median(times),
        fits[0],
    )


def peer(case: Case, model: rz.Model, y: Any) -> tuple[float, Any]:
    """ESS per second with the better adaptation, compilation left out."""
    import nutpie

    from .plain_pymc import plain_model

    assert case.plain is not None
    z, (prior, likelihood, *scale) = model.design().to_numpy()[:, 1:], case.plain
    if isinstance(model.prior, priors.Weak):
        scale = [scale[0] * model.predictor.slopes[0].unit]
    if isinstance(model.prior, priors.Horseshoe):
        scale = [model.prior.scale.scale]
    positives = [own.name for own in model.learned if own.name != "corr"]
    compiled = nutpie.compile_pymc_model(plain_model(z, y, prior, likelihood, *scale))
    runs = []
    # On wide data the low-rank adaptation is tens of times slower.
    for adaptation in ("diag", "low_rank") if case.rows > case.columns else ("diag",):
        options = {
            "chains": 4,
            "draws": 1000,
            "cores": 2,
            "seed": 1,
            "progress_bar": False,
            "save_warmup": False,
        }
        seconds, trace = clock(partial(nutpie.sample, compiled, adaptation=adaptation, **options))
        runs.append((least_ess(trace.posterior.dataset[["intercept", "beta", *positives]]) / seconds, trace))
    return max(runs, key=lambda run: run[0])


def largest_gap(posterior: rz.Posterior, trace: Any) -> float:
    """Between the two samplers' means of the slopes, in Monte Carlo standard errors."""
    theta, coordinates = posterior.theta, posterior.model.coordinates
    if getattr(coordinates, "to_classes", None) is not None:
        theta = (theta[:, :, 0] @ coordinates.to_classes.toarray().T).reshape(4, 1000, len(coordinates.parts), -1)
    own = np.swapaxes(theta[..., 1 : 1 + trace.posterior["beta"].shape[2]], 2, -1)
    both = [np.moveaxis(draws.reshape(4, 1000, -1), 2, 0) for draws in (own, trace.posterior["beta"].to_numpy())]
    gap = both[0].mean(axis=(1, 2)) - both[1].mean(axis=(1, 2))
    return float(np.abs(gap / np.hypot(*map(array_stats.mcse, both))).max())


def rows(wanted: str) -> Iterator[Row]:
    for case in CASES:
        name = f"{case.name}, {case.rows:,} x {case.columns}"
        if wanted not in name:
            continue
        x, y = data_for(case)
        ess, seconds, posterior = ours(case, x, y)
        row = {
            "model": name,
            "engine": posterior.method,
            "least ESS": f"{ess:,.0f}",
            "time": duration(seconds),
            "ESS/s": f"{ess / seconds:,.0f}",
        }
        if case.plain is None:
            yield row | {"nutpie": "", "ratio": "", "target": "ESS 600", "same answer": ""}
            continue
        rate, trace = peer(case, posterior.model, y)
        gap = largest_gap(posterior, trace)
        yield row | {
            "nutpie": f"{rate:,.0f}",
            "ratio": ratio(ess / seconds / rate),
            "target": f"{case.target or ''}",
            "same answer": verdict(gap < 5, f"{gap:.1f} MCSE"),
        }
