"""A zoo of Bayesian regressions: the MLE, the MAP, the closed form and the posterior, from one declaration."""

from importlib import import_module, metadata
from typing import TYPE_CHECKING, Any

from regzoo.datasets import load_dataset
from regzoo.files import read_table
from regzoo.inference.answers.estimates import closed_form, laplace_approximation, map_estimate, mle
from regzoo.inference.answers.path import Path, path
from regzoo.inference.answers.sampling import sample
from regzoo.inference.questions.averages import average, contrast, slopes
from regzoo.inference.questions.probability import probability
from regzoo.inference.questions.r2 import r2
from regzoo.inference.questions.table import table
from regzoo.inference.results.closed_form import ClosedForm
from regzoo.inference.results.diagnostics import Diagnostics
from regzoo.inference.results.estimate import Approximation, Estimate
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import Comparison, compare
from regzoo.inference.workflow.loo import bayes_factor, log_bayes_factor, loo, rank
from regzoo.inference.workflow.pointwise import log_likelihood
from regzoo.inference.workflow.predictive import posterior_predictive, prior_predictive, simulate
from regzoo.inference.workflow.selection import pcr, polynomial
from regzoo.inference.workflow.sensitivity import log_prior, sensitivity
from regzoo.inference.workflow.whiten_targets import Whitening, whiten
from regzoo.models import likelihoods, priors
from regzoo.models.errors import (
    ConvergenceWarning,
    DataError,
    DataWarning,
    FormulaError,
    ImproperPosteriorError,
    LimitError,
    ModelError,
    NoAnswerError,
    RankError,
    SeparationError,
)
from regzoo.models.model import Model
from regzoo.models.presets import (
    beta,
    categorical,
    elastic_net,
    gamma,
    horseshoe,
    lasso,
    linear,
    logistic,
    multivariate,
    negative_binomial,
    ordinal,
    poisson,
    regression,
    ridge,
    robust,
)
from regzoo.models.terms import bases
from regzoo.reporting.page import report
from regzoo.storage.netcdf import load, save

if TYPE_CHECKING:
    from regzoo import plots

    __version__: str

__all__ = [
    "Approximation",
    "ClosedForm",
    "Comparison",
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "Diagnostics",
    "Estimate",
    "FormulaError",
    "ImproperPosteriorError",
    "LimitError",
    "Model",
    "ModelError",
    "NoAnswerError",
    "Path",
    "Posterior",
    "RankError",
    "SeparationError",
    "Whitening",
    "average",
    "bases",
    "bayes_factor",
    "beta",
    "categorical",
    "closed_form",
    "compare",
    "contrast",
    "elastic_net",
    "gamma",
    "horseshoe",
    "laplace_approximation",
    "lasso",
    "likelihoods",
    "linear",
    "load",
    "load_dataset",
    "log_bayes_factor",
    "log_likelihood",
    "log_prior",
    "logistic",
    "loo",
    "map_estimate",
    "mle",
    "multivariate",
    "negative_binomial",
    "ordinal",
    "path",
    "pcr",
    "plots",
    "poisson",
    "polynomial",
    "posterior_predictive",
    "prior_predictive",
    "priors",
    "probability",
    "r2",
    "rank",
    "read_table",
    "regression",
    "report",
    "ridge",
    "robust",
    "sample",
    "save",
    "sensitivity",
    "simulate",
    "slopes",
    "table",
    "whiten",
]


def __getattr__(name: str) -> Any:
    # Matplotlib takes as long to import as all the rest.
    if name == "plots":
        return import_module("regzoo.plots")
    if name == "__version__":
        return metadata.version("regzoo")
    raise AttributeError(f"module 'regzoo' has no attribute {name!r}")
