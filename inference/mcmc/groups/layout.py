"""Theta in stages: each column of effects, the largest factor's first, and last the coefficients with a fixed prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regzoo.models.model import Model
from regzoo.models.parameters import Unconstrained
from regzoo.models.terms.effects import Grouped
from regzoo.models.terms.term import Term
from regzoo.models.types import Array


@dataclass(frozen=True, eq=False)
class Stage:
    """Coefficients that are independent under the prior, given the later columns with which they are correlated.

    Attributes:
        number: Where its log precision lies among the prior's terms.
        partners: For each such column, where the slope on it lies among the prior's terms, and its span.
    """

    number: int
    span: slice
    partners: list[tuple[int, slice]]

    @property
    def size(self) -> int:
        return self.span.stop - self.span.start

    def prior_mean(self, theta: Array, terms: Array) -> Any:
        return sum(terms[:, at, None] * theta[:, partner] for at, partner in self.partners)


def staged_terms(model: Model) -> list[Term]:
    """Those with the most levels first."""
    terms = [term for term in model.predictor.terms if term.integrated or term.learned]
    return sorted(terms, key=lambda term: -len(term.by_level) if isinstance(term, Grouped) else 0)


class Layout:
    """Its theta is the model's at `order`, less the priors' centres."""

    def __init__(self, model: Model) -> None:
        self.model, self.size, self.unconstrained = model, model.size, Unconstrained(model.learned)
        self.terms, self.stages = staged_terms(model), list[Stage]()
        widths = [len(term.columns) if isinstance(term, Grouped) else 1 for term in self.terms]
        start, next_slope = 0, sum(widths)
        for term, width in zip(self.terms, widths, strict=True):
            levels = len(term) // width
            spans = [slice(start + at * levels, start + (at + 1) * levels) for at in range(width)]
            for at, span in enumerate(spans):
                partners = list(enumerate(spans[at + 1 :], next_slope))
                self.stages.append(Stage(len(self.stages), span, partners))
                next_slope += len(partners)
            start += len(term)
        self.population = slice(start, model.size)
        rest = model.predictor.index(lambda term: term not in self.terms)
        # A term's columns go in reverse, so that slopes are built on intercepts, of which the data say more.
        staged = [term.index.reshape(width, -1)[::-1].ravel() for term, width in zip(self.terms, widths, strict=True)]
        self.order = np.concatenate([*staged, rest])
        self.places = np.argsort(self.order)
        precision = np.zeros((1, model.size))
        for term in model.predictor.terms:
            if term.proper and term not in self.terms:
                precision[:, term.span] = term.spread(model.fixed) ** -2.0
        self.fixed_precision = precision[0, self.order]

    def model_theta(self, theta: Array) -> Array:
        return np.take(theta, self.places, axis=1) + self.model.predictor.loc

    def prior_terms(self, free: Array) -> tuple[Array, Array]:
        """By row: the stages' log precisions and then their slopes on their partners; and the log prior of `free`."""
        parameters = self.model.fixed | self.unconstrained.values(free)
        log_precisions, slopes = [], []
        for term in self.terms:
            if isinstance(term, Grouped) and term.correlated:
                # The inverse of the root regresses each column on those before it, which are later stages.
                sd, width = term.sd(parameters) * np.ones((len(free), 1)), len(term.columns)
                corr = term.covariance(parameters) / (sd[:, :, None] * sd[:, None, :])
                corr = np.where(np.isfinite(corr).all(axis=(1, 2), keepdims=True), corr, np.eye(width))
                inverse = (np.linalg.inv(np.linalg.cholesky(corr)) / sd[:, None, :])[:, ::-1, ::-1]
                diagonal, (first, second) = np.diagonal(inverse, axis1=1, axis2=2), np.triu_indices(width, 1)
                log_precisions.append(2 * np.log(diagonal))
                slopes.append(-inverse[:, first, second] / diagonal[:, first])
            else:
                log_precisions.append(np.zeros((len(free), 1)) - 2 * np.log(term.spread(parameters)).reshape(-1, 1))
        return np.concatenate(log_precisions + slopes, axis=1), self.unconstrained.log_prior(free, parameters)
