"""scikit-learn estimators over regzoo's models. They need the `sklearn` extra."""

from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("regzoo.estimators needs scikit-learn. Install regzoo with its sklearn extra.") from error

from regzoo.inference.answers.estimates import closed_form
from regzoo.inference.answers.sampling import sample
from regzoo.inference.exact import conjugate
from regzoo.inference.workflow.predictive_moments import predictive_moments
from regzoo.models import presets
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.errors import ImproperPosteriorError, ModelError, suggestion, warn
from regzoo.models.model import Model
from regzoo.models.types import Array
from regzoo.storage.sharing import without_rows
from regzoo.zoo import PRESETS


def _overall_slopes(posterior: Any, x: Array) -> Array:
    """For each feature, the sd of its curve over its own sd, with the sign of its trend. For a line it is the slope."""
    model = posterior.model
    coefficients = LinearMap(model.coordinates.axes.to_features)(posterior.theta_centre[0, int(model.intercept) :])
    parts, owners = model.basis.features(x) * coefficients, np.array(model.basis.spread(range(x.shape[1])))
    curves = np.column_stack([parts[:, owners == at].sum(axis=1) for at in range(x.shape[1])])
    trend = ((x - x.mean(axis=0)) * curves).sum(axis=0)
    return np.copysign(curves.std(axis=0) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf), trend)


class _Bayesian(BaseEstimator):
    draws: int
    chains: int
    random_state: Any

    def _fit(self, preset: Any, x: Array, y: Array, options: dict[str, Any]) -> None:
        model = preset(x, y, **{name: value for name, value in options.items() if value is not None})
        if conjugate.obstacle(model) is None:
            self.posterior_: Any = closed_form(model)
        else:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            self.posterior_ = sample(model, self.draws, self.chains, seed, progress=False)

    @property
    def model_(self) -> Model:
        """The model that was fitted."""
        return self.posterior_.model

    def __getstate__(self) -> dict[str, Any]:
        """A pickle is made to be handed on, so it holds no training rows."""
        state = dict(super().__getstate__())
        if "posterior_" in state:
            state["posterior_"] = without_rows(state["posterior_"])
        return state

    def _moments(self, x: Any) -> Array:
        check_is_fitted(self)
        return predictive_moments(self.posterior_, validate_data(self, x, reset=False, dtype=np.float64))


class BayesianRegressor(RegressorMixin, _Bayesian):
    """Predicts the posterior mean, from the closed form where there is one and from draws otherwise.

    Args:
        model: The name of a preset for one numeric response, such as "ridge", "lasso" or "horseshoe".
        prior: Replaces the preset's prior.
        scale: For "ridge", "lasso" and "elastic_net"; None learns it.
        degree: For "polynomial".
        components: For "pcr".
        sigma: A number or a prior.
        fit_intercept: Whether to have an intercept.
        standardize: Whether priors act on standardized predictors.
        draws: For each chain.
        chains: How many chains.
        random_state: The seed.

    Attributes:
        posterior_: A `ClosedForm` or a `Posterior`, and `model_`, its model.
        coef_: The posterior mean of each feature's slope, and `intercept_`. For a polynomial it is the sd of the
            feature's curve over the feature's sd, signed as its trend; `posterior_.mean` has each power.
    """

    def __init__(
        self,
        model: str = "ridge",
        *,
        prior: Any = None,
        scale: Any = None,
        degree: Any = None,
        components: Any = None,
        sigma: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.model, self.prior, self.scale, self.degree, self.components = (
            model,
            prior,
            scale,
            degree,
            components,
        )
        self.sigma, self.fit_intercept, self.standardize = sigma, fit_intercept, standardize
        self.draws, self.chains, self.random_state = draws, chains, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Declare the model and find its posterior."""
        x, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        if self.model not in PRESETS:
            raise ModelError(f"There is no model {self.model!r}. {suggestion(str(self.model), PRESETS)}")
        if self.model in ("categorical", "ordinal"):
            raise ModelError(f"A {self.model} model predicts classes, and not a number. Use BayesianClassifier.")
        options = {
            name: getattr(self, name) for name in ("prior", "scale", "degree", "components", "sigma", "standardize")
        }
        options["intercept"] = self.fit_intercept
        try:
            self._fit(PRESETS[self.model], x, y, options)
        except ImproperPosteriorError as error:
            # With rows to spare, the cause is an exact fit, which scikit-learn requires a regressor to take.
            if self.sigma is not None or len(y) <= x.shape[1] + 1:
                raise
            self._fit(PRESETS[self.model], x, y, options | {"sigma": 1e-9 * (np.abs(y).max() or 1.0)})
            warn(f"{error} This fit is the limit as sigma goes to zero.")
        mean, has_intercept = self.posterior_.mean.to_numpy(), self.model_.intercept
        slopes = mean[int(has_intercept) :]
        self.coef_ = slopes if len(slopes) == x.shape[1] else _overall_slopes(self.posterior_, x)
        self.intercept_ = mean[0] if has_intercept else 0.0
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The posterior mean of the response, and with `return_std` the sd of a new observation."""
        mean, sd = self._moments(X)
        return (mean, sd) if return_std else mean


class BayesianClassifier(ClassifierMixin, _Bayesian):
    """Logistic regression for two classes, and softmax for more. Probabilities are averaged over the posterior.

    Args:
        prior: On the slopes; `priors.Weak()` by default.
        fit_intercept: Whether to have an intercept.
        standardize: Whether the prior acts on standardized predictors.
        draws: For each chain.
        chains: How many chains.
        random_state: The seed.

    Attributes:
        posterior_: A `Posterior`, and `model_`, its model, whose classes are the positions in `classes_`.
        coef_: The posterior means, by class and feature, and `intercept_` by class. Two classes have one row, the
            log odds of the second. More have a row each, and the rows add up to zero.
    """

    def __init__(
        self,
        prior: Any = None,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.prior, self.fit_intercept, self.standardize = prior, fit_intercept, standardize
        self.draws, self.chains, self.random_state = draws, chains, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Declare the model and sample its posterior."""
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ModelError(f"y holds only one class, {self.classes_[0]!r}, and a classifier needs two.")
        options = {"prior": self.prior, "intercept": self.fit_intercept, "standardize": self.standardize}
        self._fit(presets.logistic if self._is_binary else presets.categorical, x, codes, options)
        mean = np.atleast_2d(self.posterior_.mean.to_numpy().T)
        if not self._is_binary:
            against_first = np.vstack([np.zeros(mean.shape[1]), mean])
            mean = against_first - against_first.mean(axis=0)
        self.coef_ = mean[:, int(self.model_.intercept) :]
        self.intercept_ = mean[:, 0] if self.model_.intercept else np.zeros(len(mean))
        return self

    @property
    def _is_binary(self) -> bool:
        return len(self.classes_) == 2

    def predict_proba(self, X: Any) -> Array:
        """The posterior probability of each class, in the order of `classes_`."""
        means, _ = np.split(self._moments(X), 2)
        return np.column_stack([1 - means[0], means[0]]) if self._is_binary else means.T

    def predict_log_proba(self, X: Any) -> Array:
        """The log of `predict_proba`, kept finite."""
        return np.log(self.predict_proba(X).clip(np.finfo(float).tiny))

    def decision_function(self, X: Any) -> Array:
        """For two classes, the log odds of the second. For more, each one's log probability less the row's mean.

        They are of the averaged probabilities, and so agree with `predict`, which `X @ coef_.T + intercept_` may not.
        """
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if self._is_binary else logs - logs.mean(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """The most probable class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]
