"""The scikit-learn wrappers."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import regzoo as rz
from regzoo.estimators import BayesianClassifier, BayesianRegressor
from tests.support import make


@pytest.mark.filterwarnings("ignore::regzoo.ConvergenceWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [BayesianRegressor(), BayesianClassifier()], ids=repr)
def test_check_estimator(estimator):
    assert [
        check["check_name"] for check in check_estimator(estimator, on_fail=None) if check["status"] == "failed"
    ] == []


def test_return_std_is_the_predictive_sd():
    x, y = make(30, 2)
    truth = sm.OLS(y, sm.add_constant(x)).fit().get_prediction()
    assert_allclose(
        BayesianRegressor("linear").fit(x, y).predict(x, return_std=True),
        [truth.predicted_mean, truth.se_obs * np.sqrt(27 / 25)],
    )
    assert_allclose(
        BayesianRegressor("lasso", scale=100).fit(x, y).predict(x, return_std=True)[1],
        truth.se_obs,
        rtol=0.03,
    )


def test_probabilities_are_the_posteriors():
    x, y = make(60, 2, kind="binary")
    fitted = BayesianClassifier().fit(x, np.where(y, "cat", "dog"))
    assert list(fitted.classes_) == ["cat", "dog"]
    assert_allclose(fitted.predict_proba(x)[:, 0], rz.sample(rz.logistic(x, y), seed=1).predict()["mean"], atol=0.02)


def test_grid_search_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), BayesianRegressor())
    search = GridSearchCV(pipeline, {"bayesianregressor__scale": [0.001, 1.0]}).fit(*make(60, 3))
    assert search.best_params_ == {"bayesianregressor__scale": 1.0}
