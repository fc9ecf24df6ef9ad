"""The MAP beside group effects or smooths under heavy-tailed priors, as a sequence of MAPs under Normal ones."""

from dataclasses import replace

import numpy as np

from regzoo.models.model import Model
from regzoo.models.parameters import Unconstrained
from regzoo.models.priors import Normal, Penalty
from regzoo.models.terms.term import Term
from regzoo.models.types import Array

from .marginal_mode import MarginalMode, marginal_mode
from .newton import NotConverged
from .penalty import loss_unit

_MOST_ROUNDS = 300
# In spreads from the prior's centre. A prior at odds with the data has a mode near it, and one near the data.
_STARTS = 0.0, 1e10


def reweighted_mode(model: Model) -> MarginalMode:
    """No term but the effects may have a learned scale."""
    terms = [term for term in model.predictor.terms if not isinstance(term.prior, Penalty)]
    found = max((_climb(model, terms, start) for start in _STARTS), key=lambda own: _height(model, own))
    mode, curvature = found.mode, found.mode.curvature.copy()
    for term in terms:
        u, spread = _standardised(term, found), term.spread(mode.parameters)
        bend = (_score(term, u - 1e-5) - _score(term, u + 1e-5)) / 2e-5
        curvature[:, term.span] = bend.clip(0) / spread**2 * loss_unit(model, mode.parameters)
    return replace(found, mode=replace(mode, curvature=curvature))


def _climb(model: Model, terms: list[Term], start: float) -> MarginalMode:
    """Each Normal touches its prior from below at the last mode, so every round goes uphill."""
    at = {term: np.full(len(term), start) for term in terms}
    for _ in range(_MOST_ROUNDS):
        stand_ins = tuple(_stand_in(term, at[term]) if term in at else term for term in model.predictor.terms)
        found = marginal_mode(replace(model, predictor=replace(model.predictor, terms=stand_ins)), with_prior=True)
        at, before = {term: _standardised(term, found) for term in terms}, at
        if all(np.allclose(at[term], before[term], rtol=1e-5, atol=1e-5) for term in terms):
            return found
    raise NotConverged("the search did not settle, since the posterior is all but flat near its mode. Use sample().")


def _stand_in(term: Term, u: Array) -> Term:
    """With a Normal prior that has the slope of the term's own at u."""
    u = np.maximum(np.abs(u), 1e-8)
    prior = Normal(term.prior.scale, relative=term.relative, loc=term.prior.loc)
    return replace(term, prior=prior, unit=term.unit * np.sqrt(-u / _score(term, u)))


def _score(term: Term, u: Array) -> Array:
    return term.prior.score(u)  # type: ignore[attr-defined]


def _standardised(term: Term, found: MarginalMode) -> Array:
    return np.ravel(term.deviation(found.mode.theta) / term.spread(found.mode.parameters))


def _height(model: Model, found: MarginalMode) -> float:
    unconstrained, mode = Unconstrained(model.learned), found.mode
    free = unconstrained.free(mode.parameters)[None]
    terms = [term for term in model.predictor.terms if term.proper and not term.integrated]
    log_prior = sum(np.sum(term.log_density(mode.theta, mode.parameters)) for term in terms)
    return float(found.log_likelihood + log_prior + np.sum(unconstrained.log_prior(free, unconstrained.values(free))))
