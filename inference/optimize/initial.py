"""A rough fit, from which to look for a mode."""

import numpy as np

from regzoo.models.likelihoods import Gaussian
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.terms.joining import class_contrasts
from regzoo.models.types import Array, Parameters

from ..linalg.penalised import Penalty, solve

# Theta by target and coefficient, and the likelihood's parameters.
type Point = tuple[Array, Parameters]


def intercept_alone(model: Model) -> Array:
    theta = np.zeros(model.predictor.shape)
    if not model.coordinates.intercept:
        return theta
    of_means = [model.likelihood.initial_intercepts(mean) for mean in model.response_mean]
    intercepts, index = np.nan_to_num(of_means, posinf=0, neginf=0), model.predictor.terms[0].index
    if not model.likelihood.additive and "offset" in model.encoder.reader.formula.extras:
        intercepts -= model.rows.reduce(lambda block: np.sum(block.offset)) / model.n  # type: ignore[arg-type]
    if model.likelihood.classes and model.likelihood.stacked:
        count = len(model.likelihood.classes)
        is_symmetric = len(index) < count
        intercepts = (
            np.linalg.solve(class_contrasts(count), intercepts[0]) if is_symmetric else np.append(0, intercepts)
        )
    theta[:, index] = intercepts
    return theta


def initial_point(model: Model) -> Point:
    """Where the noise is additive, a lightly ridged least-squares fit, which needs no pass over the rows."""
    if not model.likelihood.additive:
        return at_theta(model, intercept_alone(model))
    problem = model.least_squares
    ridge = problem.diagonal * (1e-8 if model.n > 2 * model.size else 0.1) + 1e-100
    ridge[: int(model.coordinates.intercept)] = 0
    penalty = Penalty(np.zeros(model.size), ridge, model.predictor.loc)
    return at_theta(model, np.array([solve(target, penalty) for target in problem.by_target()]))


def at_theta(model: Model, theta: Array) -> Point:
    """With rough values of the likelihood's parameters, and of any further predictor."""
    likelihood, further = model.likelihood, model.predictor.index(lambda term: term.predictor)
    if len(further):
        theta = theta.copy()
        theta[:, further] = 0
    scatter = model.least_squares.scatter(theta) / model.n if likelihood.additive else np.ones((1, 1))
    if isinstance(likelihood, Gaussian) and likelihood.multivariate:
        # Half the correlations, so that even too few rows give a covariance that can be inverted.
        variances = np.diag(np.diagonal(scatter) + 1e-200)
        cov = scatter if model.n > 2 * (model.size + len(scatter)) else (scatter + variances) / 2
        return theta, likelihood.noise_parameters(likelihood.restrict(cov + 1e-12 * variances))
    sd = float(np.sqrt(scatter[0, 0].clip(0)))
    for term in model.predictor.terms:
        if term.predictor and term.is_intercept:
            # One zero in four rows is as good a guess as any.
            theta[:, term.span] = np.log(max(sd, 1e-8 * model.fixed[SIGMA])) if term.predictor == SIGMA else -1.0
    return theta, model.fixed | {own.name: likelihood.initial(own.name, sd) for own in model.noise if own.learned}
