"""`regression`, and the named models that are each a few lines over the same builder."""

from typing import Any, Unpack

from . import likelihoods, priors
from .build import Options, Positive, build
from .likelihoods.links import require_link
from .model import Model


def regression(formula: Any, data: Any = None, **options: Unpack[Options]) -> Model:
    """Declare any basis x prior x likelihood, from `(formula, data)` or `(X, y)`.

    Keyword Args:
        basis (Basis): From `regzoo.bases`; the identity by default.
        prior (CoefficientPrior | dict): The prior on the slopes, from `regzoo.priors`, or a dict of priors by term.
        likelihood (Likelihood): From `regzoo.likelihoods`; Normal by default.
        intercept_prior (CoefficientPrior): Flat by default. It acts on the intercept at the predictors' means,
            or at zero if `standardize` is false.
        sigma (float | PositivePrior | str): A number fixes the noise, and a prior learns it. Jeffreys by default.
            A formula such as "~ x" gives log sigma a predictor of its own.
        zero (str): For counts, a formula such as "~ 1" or "~ x" for the log odds of an extra zero.
        sigma_prior (CoefficientPrior | dict): As `prior`, for the formula of `sigma`. A dict may name "Intercept".
        zero_prior (CoefficientPrior | dict): The same for the formula of `zero`.
        censored (Any): A column or an array of "left", "right" and "none". The response holds the bound.
        standardize (bool): Whether priors act on the coefficients of standardized predictors. True by default.
        intercept (bool): True by default.
        missing (str): "drop" rows with a missing value (the default), or "raise".
        weights (Any): A column, an expression or an array. Precisions under Normal, MvNormal and Student-t
            likelihoods, and frequencies, which are whole numbers, under the others.
        sampling_weights (Any): The same, for survey or inverse-probability weights, whose scale does not matter.
            They give the MLE and the MAP, with sandwich errors, and no posterior.
        offset (Any): The same, added to the linear predictor.
        trials (Any): The same, making a Bernoulli response a count of successes.
        success (Any): The label of a Bernoulli response that counts as 1.
        order (list): The levels of an ordinal response, from the lowest to the highest.
    """
    return build("regression", formula, data, options, priors.Jeffreys())


def linear(formula: Any, data: Any = None, **options: Unpack[Options]) -> Model:
    """Linear regression under the Jeffreys prior, whose MAP is least squares."""
    return build("linear regression", formula, data, options, priors.Jeffreys())


def multivariate(formula: Any, data: Any = None, *, covariance: str = "full", **options: Unpack[Options]) -> Model:
    """Several targets, as in "y1 + y2 ~ x", whose noise has a "full", "diagonal" or "isotropic" covariance."""
    likelihood = likelihoods.MvNormal(covariance)
    return build("multivariate regression", formula, data, options, priors.Jeffreys(), likelihood)


def logistic(formula: Any, data: Any = None, *, link: str = "logit", **options: Unpack[Options]) -> Model:
    """Logistic regression under a weak prior, or with a "probit" or "cloglog" link. With `trials=`, it takes counts."""
    name, likelihood = {
        "logit": ("logistic regression", likelihoods.Bernoulli()),
        "probit": ("probit regression", likelihoods.Probit()),
        "cloglog": ("complementary log-log regression", likelihoods.CLogLog()),
    }[require_link(link)]
    return build(name, formula, data, options, priors.Weak(), likelihood)


def categorical(formula: Any, data: Any = None, **options: Unpack[Options]) -> Model:
    """Softmax regression on classes with no order, under a weak prior that treats all classes alike."""
    return build("categorical regression", formula, data, options, priors.Weak(), likelihoods.Categorical())


def ordinal(formula: Any, data: Any = None, *, link: str = "logit", **options: Unpack[Options]) -> Model:
    """Ordered levels, with P(y <= k) = F(cutpoint k - eta) for a `link` as in `logistic`. Text needs `order=`."""
    return build("ordinal regression", formula, data, options, priors.Weak(), likelihoods.Ordinal(link))


def ridge(formula: Any, data: Any = None, *, scale: Positive | None = None, **options: Unpack[Options]) -> Model:
    """A Normal prior whose `scale`, in units of sigma, is a number or a prior; by default HalfCauchy(1/sqrt(p))."""
    return build("ridge regression", formula, data, options, priors.Normal(scale, relative=None))


def lasso(formula: Any, data: Any = None, *, scale: Positive | None = None, **options: Unpack[Options]) -> Model:
    """A Laplace prior, with `scale` as in `ridge`. Its mode has exact zeros, and its posterior has none."""
    return build("lasso", formula, data, options, priors.Laplace(scale, relative=None))


def elastic_net(
    formula: Any,
    data: Any = None,
    *,
    scale: Positive | None = None,
    l1_ratio: float = 0.5,
    **options: Unpack[Options],
) -> Model:
    """The product of the lasso's prior and ridge's, in the proportion `l1_ratio`."""
    return build("elastic net", formula, data, options, priors.ElasticNet(scale, l1_ratio, relative=None))


def horseshoe(formula: Any, data: Any = None, *, expected: float | None = None, **options: Unpack[Options]) -> Model:
    """The regularised horseshoe, for about `expected` real effects among many predictors."""
    return build("horseshoe regression", formula, data, options, priors.Horseshoe(expected))


def robust(formula: Any, data: Any = None, *, nu: Positive | None = None, **options: Unpack[Options]) -> Model:
    """Student-t noise. Its degrees of freedom `nu` are a number or are learned; by default under Gamma(2, 0.1)."""
    likelihood = likelihoods.StudentT() if nu is None else likelihoods.StudentT(nu)
    return build("robust regression", formula, data, options, priors.Jeffreys(), likelihood)


def poisson(formula: Any, data: Any = None, **options: Unpack[Options]) -> Model:
    """Counts with a log link, under a weak prior. For rates, pass `offset="log(exposure)"`."""
    return build("Poisson regression", formula, data, options, priors.Weak(), likelihoods.Poisson())


def negative_binomial(
    formula: Any, data: Any = None, *, dispersion: Positive | None = None, **options: Unpack[Options]
) -> Model:
    """Counts with variance mu + dispersion * mu^2. `dispersion` is a number or a prior; by default Gamma(1, 1)."""
    likelihood = likelihoods.NegativeBinomial() if dispersion is None else likelihoods.NegativeBinomial(dispersion)
    return build("negative binomial regression", formula, data, options, priors.Weak(), likelihood)


def gamma(formula: Any, data: Any = None, *, dispersion: Positive | None = None, **options: Unpack[Options]) -> Model:
    """Positive amounts with a log link and variance dispersion * mu^2. `dispersion` is as in `negative_binomial`."""
    likelihood = likelihoods.Gamma() if dispersion is None else likelihoods.Gamma(dispersion)
    return build("gamma regression", formula, data, options, priors.Weak(), likelihood)


def beta(formula: Any, data: Any = None, *, precision: Positive | None = None, **options: Unpack[Options]) -> Model:
    """Shares between 0 and 1, with a logit link. `precision` is a number or a prior; by default HalfCauchy(10)."""
    likelihood = likelihoods.Beta() if precision is None else likelihoods.Beta(precision)
    return build("beta regression", formula, data, options, priors.Weak(), likelihood)
