"""Each mistake in a call is named in its error."""

import numpy as np
import pytest

import regzoo as rz
from regzoo import likelihoods, priors
from tests.support import D4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rz.linear("progression ~ bim", rz.load_dataset("diabetes")), "Did you mean 'bmi'"),
        (lambda: rz.linear("y ~ . - xx", D4), "Did you mean 'x'"),
        (lambda: rz.linear("x + y", D4), "no response"),
        (lambda: rz.linear("y ~ x + (x - 3)**2", D4), "crossed with itself"),
        (lambda: rz.linear("y ~ x - 3", D4), r"inside I\(\)"),
        (lambda: rz.linear("y - x ~ 1", D4), r"I\(a - b\)"),
        (lambda: rz.linear("y ~ x", D4 * 1e-200), "too small to square"),
        (lambda: priors.Normal(0, 1), "It comes first"),
        (lambda: priors.Custom("Normal", 0, -1), "not a valid distribution"),
        (lambda: rz.linear("y ~ (x", D4), "Cannot read"),
        (lambda: rz.linear("y ~ x + y", D4), "also a predictor"),
        (lambda: rz.linear(D4, D4.y), "also a column of X"),
        (lambda: rz.linear("y ~ (1 | x)", D4), "4 effects for 4 rows"),
        (lambda: rz.linear("y ~ x"), "formula and then a table"),
        (lambda: rz.linear(np.ones((3, 2)), [1, 2]), "2 rows and the predictors have 3"),
        (lambda: rz.linear("y ~ x", D4[:0]), "no rows"),
        (lambda: rz.linear("y ~ x", D4.assign(y=list("abab"))), "'y' must be numbers"),
        (lambda: rz.linear("y + x ~ 1", D4), r"multivariate\(\)"),
        (lambda: rz.linear("y ~ x", D4, priors=None), "Did you mean 'prior'"),
        (lambda: rz.linear("y ~ x", D4, prior=priors.HalfNormal(1)), "positive quantities"),
        (lambda: rz.linear("y ~ x", D4, sigma=priors.Normal(1)), "allows negative"),
        (lambda: rz.linear("y ~ x", D4, prior={"z": priors.Flat()}), "not a term"),
        (lambda: rz.linear("y ~ x", D4, weights=[1, -1, 1, 1]), "negative in row 1"),
        (lambda: rz.ridge("y ~ x", D4, scale=0), "must be positive"),
        (lambda: rz.ridge("y ~ x", D4, scale=priors.Jeffreys()), "needs a proper prior"),
        (lambda: rz.ridge("y ~ x", D4, scale=2, prior=priors.Normal(1)), "would be ignored"),
        (lambda: rz.poisson("y ~ x", D4 / 2), "0.5 in row 0.*whole numbers"),
        (lambda: rz.poisson("y ~ x", D4, sigma=1), "no single sigma"),
        (lambda: rz.logistic("y ~ x", D4, trials=2), "outnumber"),
        (lambda: rz.pcr("y ~ x", D4, components=2), "only 1 independent"),
        (lambda: rz.regression("y ~ x", D4, likelihood=likelihoods.Poisson), "instances"),
        (lambda: priors.Custom("Poisson", mu=1), "not a continuous"),
        (lambda: rz.map_estimate(rz.linear("y ~ x", D4), penalty=1), "A penalty needs"),
        (lambda: rz.sample(rz.linear("y ~ x", D4), method="nut"), "Did you mean 'nuts'"),
        (lambda: rz.sample(rz.linear("y ~ x", D4), draws=0), "at least 1"),
        (lambda: rz.loo(rz.linear("y ~ x", D4)), "Expected Posterior"),
        (lambda: rz.mle(rz.linear("y ~ x", D4)).predict(D4, prob=95), "between 0 and 1"),
        (lambda: rz.mle(rz.linear("y ~ x", D4)).predict(np.ones((2, 3))), "needs 1 column"),
        (lambda: rz.mle(rz.poisson("y ~ x", D4, offset=D4.x)).predict(D4), "Pass offset="),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(rz.ModelError, match=message):
        call()
