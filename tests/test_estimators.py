"""The scikit-learn wrappers."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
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


def test_many_classes_are_shaped_as_scikit_learn_shapes_them():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 2)) * [1, 3] + [2, 0]
    y = np.array(["c", "a", "b"])[((x - [2, 0]) @ [[1, -1, 0], [0, 0.3, -0.2]] + rng.gumbel(size=(900, 3))).argmax(1)]
    fitted, peer = BayesianClassifier(draws=500).fit(x, y), LogisticRegression().fit(x, y)
    assert_allclose(fitted.coef_, peer.coef_, atol=0.02)
    assert_allclose(fitted.intercept_, peer.intercept_, atol=0.04)
    assert_allclose(fitted.predict_proba(x), peer.predict_proba(x), atol=0.01)
    assert_allclose(fitted.decision_function(x), peer.decision_function(x), atol=0.1)
    content = pickle.dumps(fitted)
    assert not any(value.tobytes() in content for value in x[:100].ravel())
    assert_allclose(pickle.loads(content).predict_proba(x[:5]), fitted.predict_proba(x[:5]))


def test_a_regressor_refuses_a_model_of_classes():
    with pytest.raises(rz.ModelError, match="BayesianClassifier"):
        BayesianRegressor("ordinal").fit(*make(30, 2, kind="binary"))


def test_grid_search_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), BayesianRegressor())
    search = GridSearchCV(pipeline, {"bayesianregressor__scale": [0.001, 1.0]}).fit(*make(60, 3))
    assert search.best_params_ == {"bayesianregressor__scale": 1.0}


@pytest.mark.parametrize("estimator", [BayesianRegressor(), BayesianClassifier()], ids=repr)
def test_a_pickle_predicts_and_holds_no_rows(estimator):
    x, y = make(60, 2, kind="binary")
    content = pickle.dumps(estimator.fit(x, y))
    assert not any(value.tobytes() in content for value in x.ravel())
    assert_allclose(pickle.loads(content).predict(x), estimator.predict(x))
    assert len(estimator.posterior_.predict()) == 60


def test_a_polynomial_has_a_coefficient_for_each_feature():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    y = x[:, 2] ** 2 - 3 * x[:, 0] + rng.normal(0, 0.01, 300)
    estimator = BayesianRegressor("polynomial", degree=3)
    assert_allclose(estimator.fit(x, y).coef_[[0, 1, 3]], [-3, 0, 0], atol=0.01)
    assert abs(estimator.coef_[2]) == pytest.approx(np.std(x[:, 2] ** 2) / np.std(x[:, 2]), rel=0.01)
    assert list(RFE(estimator, n_features_to_select=2).fit(x, y).support_) == [True, False, True, False]
