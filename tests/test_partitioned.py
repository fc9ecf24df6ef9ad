"""Dask data give the answers of the same rows in memory."""

import os
import signal
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import regzoo as rz
from regzoo import priors
from tests.support import assert_agrees, draws_of, make, summaries

pytestmark = pytest.mark.filterwarnings("ignore::regzoo.DataWarning")


def table(rows=400):
    rng, (x, y) = np.random.default_rng(0), make(rows, 3)
    data = pd.DataFrame(x + np.array([0, 1e6, 0]), columns=list("abc")).assign(
        y=y, y2=y + rng.standard_normal(rows), g=rng.choice(["q", "r"], rows)
    )
    data = data.assign(
        w=rng.uniform(1, 2, rows),
        n=rng.poisson(rng.gamma(4, np.exp(y / 3) / 4)),
        label=np.where(y + rng.logistic(size=rows) > 3, "yes", "no"),
    )
    data.loc[rows - 12 :, "g"] = "p"
    data.loc[5:9, "a"] = np.nan
    return data


DATA = table()


def split(data, cuts, reads=None):
    pieces = [data[start:stop] for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), len(data)], strict=True)]

    def read(at):
        if reads is not None:
            reads.append(at)
        return pieces[at]

    return dd.from_delayed([dask.delayed(read)(at) for at in range(len(pieces))], meta=data[:0])


GAUSSIAN = [
    lambda d: rz.linear("y ~ a * g + poly(b, 3) + scale(c)", d, weights="w"),
    lambda d: rz.ridge("y ~ a + b + c + g", d),
    lambda d: rz.lasso("y ~ a + b + c + g", d),
    lambda d: rz.polynomial("y ~ a + b + g", d, degree=3, prior=priors.Normal(1, relative=True)),
    lambda d: rz.pcr("y ~ a + b + c", d, components=2),
    lambda d: rz.multivariate("y + y2 ~ a + C(g)", d),
]


@pytest.mark.parametrize("declare", GAUSSIAN)
@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(cuts=st.lists(st.sampled_from([0, 1, 5, 10, 11, 170, 388, 399, 400]), max_size=6))
def test_any_partitioning_gives_the_same_answers_in_two_passes(declare, cuts):
    reads = []
    whole, parts = declare(DATA), declare(split(DATA, cuts, reads))
    assert (parts.n, parts.dropped, list(parts.terms)) == (whole.n, whole.dropped, list(whole.terms))
    for answer in (rz.mle, rz.map_estimate):
        assert_allclose(answer(parts).coef, answer(whole).coef, rtol=1e-8)
        assert_allclose(answer(parts).predict(DATA), answer(whole).predict(DATA), rtol=1e-8)
    comparison = rz.compare(parts, seed=0, draws=300)
    assert comparison.posterior is not None
    if comparison.closed_form:
        assert_allclose(comparison.closed_form.sd, rz.closed_form(whole).sd, rtol=1e-8)
    assert len(reads) <= 2 * (len(cuts) + 1)


def test_plain_numbers_take_one_pass():
    reads = []
    model = rz.lasso("y ~ a + log(b)", split(DATA, [100], reads))
    rz.path(model), rz.sample(model)
    assert sorted(reads) == [0, 1]


def test_arrays_and_series():
    x, y = make(100, 3)
    frame = dd.from_pandas(pd.DataFrame(x).add_prefix("x").assign(y=y), npartitions=3)
    for model in (
        rz.ridge(da.from_array(x, chunks=(30, 2)), da.from_array(y, chunks=45)),
        rz.ridge(frame.drop(columns="y"), frame.y),
    ):
        assert_allclose(rz.closed_form(model).mean, rz.closed_form(rz.ridge(x, y)).mean, rtol=1e-8)
        assert_allclose(
            rz.mle(model).predict(da.from_array(x, chunks=40)).compute(), rz.mle(rz.linear(x, y)).predict(x)
        )


@pytest.mark.parametrize(
    ("declare", "passes"),
    [
        (lambda d: rz.logistic("label ~ a + g", d), 12),
        (lambda d: rz.logistic("label ~ a + g", d, prior=priors.Jeffreys()), 24),
        (lambda d: rz.poisson("n ~ a + b", d, offset="log(w)"), 12),
        (lambda d: rz.negative_binomial("n ~ a", d), 36),
    ],
)
def test_other_likelihoods_are_exact_in_a_few_passes(declare, passes):
    reads = []
    whole, parts = declare(DATA), declare(split(DATA, [0, 150], reads))
    assert_allclose(rz.map_estimate(parts).coef, rz.map_estimate(whole).coef, rtol=1e-6)
    reads.clear()
    posterior = rz.sample(parts, seed=0)
    assert reads.count(0) <= passes
    assert_agrees(draws_of(posterior, "coef"), *summaries(draws_of(rz.sample(whole, seed=1, method="hmc"), "coef")))


def test_bad_mixing_and_separation_are_said():
    x, y = make(100, 50, kind="binary")
    model = rz.logistic(da.from_array(x, chunks=50), da.from_array(y, chunks=50), prior=priors.Normal(10))
    with pytest.raises(rz.NoAnswerError, match="mix too badly"):
        rz.sample(model, seed=0)
    with pytest.raises(rz.SeparationError):
        rz.mle(model)


def test_what_needs_the_rows_says_so_and_reads_nothing():
    reads = []
    model = rz.ridge("y ~ a", split(DATA, [100], reads))
    posterior = rz.sample(model, seed=0)
    reads.clear()
    for call in (
        model.to_pymc,
        lambda: rz.sample(model, method="nuts"),
        lambda: rz.loo(posterior),
        lambda: rz.posterior_predictive(posterior),
    ):
        with pytest.raises(rz.NoAnswerError, match="rows in memory"):
            call()
    lazy = posterior.predict(split(DATA, [0, 100], reads))
    assert not reads
    pd.testing.assert_frame_equal(lazy.compute(), posterior.predict(DATA))
    with pytest.raises(rz.DataError, match="knots="):
        rz.linear("y ~ bs(b, df=4)", split(DATA, [100]))


def test_saved_fits_hold_summaries_not_rows(tmp_path):
    sizes = []
    for rows in (400, 40_000):
        fit = rz.closed_form(rz.ridge("y ~ a + g", split(table(rows), [100])))
        rz.save(fit, tmp_path / "fit.nc")
        sizes.append((tmp_path / "fit.nc").stat().st_size)
        assert rz.load(tmp_path / "fit.nc").predict(DATA).equals(fit.predict(DATA))
    assert sizes[1] < sizes[0] + 1000


def test_a_cluster_gives_the_same_answers_even_if_a_worker_is_killed(tmp_path):
    marker, pieces = tmp_path / "killed", [DATA[start : start + 50] for start in range(0, 400, 50)]

    def read(at, fatal):
        if fatal and at == 5 and not marker.exists():
            marker.touch()
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGKILL)
        return pieces[at]

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 60,
    }
    with LocalCluster(**options, local_directory=tmp_path) as cluster, Client(cluster):
        frames = [
            dd.from_delayed([dask.delayed(read)(at, fatal) for at in range(8)], meta=DATA[:0])
            for fatal in (False, True)
        ]
        calm, disturbed = (rz.closed_form(rz.ridge("y ~ a + b + g", frame)) for frame in frames)
        logistic = rz.mle(rz.logistic("label ~ a + g", frames[0]))
        predicted = calm.predict(frames[0]).compute()
    assert marker.exists()
    assert disturbed.mean.equals(calm.mean)
    assert_allclose(predicted, rz.closed_form(rz.ridge("y ~ a + b + g", DATA)).predict(DATA), rtol=1e-8)
    assert_allclose(logistic.coef, rz.mle(rz.logistic("label ~ a + g", DATA)).coef, rtol=1e-8)
