"""Gibbs sampling under Gaussian noise, a family of nested factors at a time.

Each family is drawn together with the population coefficients, after its scales and sigma have moved with all of
those integrated out. No matrix is ever made of one large factor against another.
"""

import math

import numpy as np
from scipy import sparse

from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.model import Model
from regzoo.models.parameters import Unconstrained
from regzoo.models.terms.effects import Grouped
from regzoo.models.types import Array

from ...density.joint import ONLY_IN_PYMC
from ...density.marginal import is_gaussian
from ...optimize.ascend import ascend, derivatives
from ..run import Draws, Run, mixes_well, sweeps_per_draw
from ..thinning import Record
from .elimination import BySize, Factored, elimination
from .families import Column, families

# The coefficients outside the factors are in every block, and each candidate costs a factorisation of them.
_MOST_DENSE = 200
# Parameters move in groups of at most so many, which one fitted proposal can follow.
_GROUP = 4
_DOF = 6.0
# No log scale is believed so far from where it starts, where factorisations would fail.
_REACH = 25.0
# With up to so many coefficients, drawing them all together is worth trying if the blocks mix badly.
_FEW_COEFFICIENTS = 1000
_SEARCHES, _ROUNDS = 4, (25, 50)


def obstacle(model: Model) -> str | None:
    if not (is_gaussian(model, with_prior=True) and any(term.learned for term in _grouped(model))):
        return "it needs Gaussian noise on one target, Normal priors, and a group sd to learn"
    if not all(parameter.in_numpy for parameter in model.learned):
        return ONLY_IN_PYMC
    few = model.size - sum(map(len, _grouped(model))) <= _MOST_DENSE
    return None if few else f"it is for up to {_MOST_DENSE} coefficients beside the group effects"


def _grouped(model: Model) -> list[Grouped]:
    return [term for term in model.predictor.effects if isinstance(term, Grouped)]


class Problem:
    """The normal equations about the priors' centres, and for flat coefficients about a rough fit."""

    def __init__(self, model: Model) -> None:
        equations, predictor = model.least_squares.equations, model.predictor
        self.model, self.unconstrained, self.grouped = model, Unconstrained(model.learned), _grouped(model)
        self.gram = sparse.csr_array(equations.gram)
        self.dense = predictor.index(lambda term: term not in self.grouped)
        self.dense_terms = [term for term in predictor.terms if term.proper and term not in self.grouped]
        self.origin = predictor.loc.copy()
        self.origin[predictor.flat] = equations.origin[0, predictor.flat]
        self.slope, self.rss = equations.slope(self.origin[None])[0], float(equations.rss(self.origin[None]))

        sigma = model.fixed.get(SIGMA, math.sqrt(self.rss / model.n) or 1.0)
        start = {own.name: np.zeros(own.size) for own in model.learned} | {SIGMA: np.array([sigma])}
        for term in predictor.learned:
            start[term.scale_name] = np.full(term.scale.size, 0.5 if term.relative else 0.5 * sigma)
        self.start = self.unconstrained.free(start)


class Proposal:
    """For a few free parameters: a step of a random walk, and independent draws of a Student-t."""

    def __init__(self, positions: Array, draws: int) -> None:
        self.draws = draws
        self.positions, self.centre, self.root = positions, np.zeros(len(positions)), np.eye(len(positions))

    def candidates(self, free: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The present values, the step from them, and then the draws; and the Student-t's log density at each."""
        size = len(self.positions)
        noise = rng.standard_normal((1 + self.draws, len(free), size)) @ self.root.T
        candidates = np.tile(free, (len(noise) + 1, 1, 1))
        candidates[1][:, self.positions] += 2 / math.sqrt(size) * noise[0]
        stretch = np.sqrt(_DOF / rng.chisquare(_DOF, (self.draws, len(free), 1)))
        candidates[2:, :, self.positions] = self.centre + stretch * noise[1:]
        squares = (((candidates[..., self.positions] - self.centre) @ np.linalg.inv(self.root).T) ** 2).sum(axis=-1)
        return candidates, -(_DOF + size) / 2 * np.log1p(squares / _DOF)

    def fit(self, free: Array) -> None:
        draws = free[..., self.positions].reshape(-1, len(self.positions))
        self.centre = draws.mean(axis=0)
        self.root = np.linalg.cholesky(0.9 * np.atleast_2d(np.cov(draws.T)) + 0.1 * self.root @ self.root.T)


class Block:
    """A family and the dense coefficients, given the other factors. `step` is theta less the origin, by chain."""

    def __init__(self, problem: Problem, columns: list[Column]) -> None:
        self.problem, self.elimination = problem, elimination(columns, problem.dense, problem.gram)
        self.others = [term for term in problem.grouped if all(column.term is not term for column in columns)]
        self.outside = problem.model.predictor.index(lambda term: term in self.others)
        self.coupling = problem.gram[:, self.outside]
        self.elimination.set_slope(problem.slope[None])
        self.rss, self.scatters = problem.rss, dict[Grouped, Array]()
        held = {own.name for term in self.others for own in term.parameters}
        spans = [span for own, span in problem.unconstrained.spans if own.name not in held]
        moved = np.array([at for span in spans for at in range(span.start, span.stop)], dtype=int)
        # A block with nothing of its own to learn moves the others' parameters, given their effects.
        moved = moved if len(moved) else np.arange(problem.unconstrained.size)
        groups = np.array_split(moved, math.ceil(len(moved) / _GROUP))
        # More draws are worth making where they cost nothing for each level.
        spare = 4 if isinstance(self.elimination, BySize) and len(problem.dense) < 20 else 1
        self.proposals = [Proposal(own, spare + len(own) // 2) for own in groups]

    def condition(self, step: Array) -> None:
        """On the other factors' effects."""
        if not self.others:
            return
        problem, outside = self.problem, np.take(step, self.outside, axis=1)
        slope = problem.slope - (self.coupling @ outside.T).T
        self.elimination.set_slope(slope)
        self.rss = problem.rss - np.vecdot(problem.slope[self.outside] + np.take(slope, self.outside, axis=1), outside)
        effects = {term: step[:, term.span].reshape(len(step), len(term.columns), -1) for term in self.others}
        self.scatters = {term: own @ np.swapaxes(own, 1, 2) for term, own in effects.items()}

    def log_density(self, free: Array) -> tuple[Array, Array, Factored]:
        """With the block integrated out, for free parameters by candidate and chain; and sigma, and the factors."""
        problem, shape = self.problem, free.shape[:2]
        within_reach = np.all(np.abs(free - problem.start) < _REACH, axis=-1)
        free = np.where(within_reach[..., None], free, problem.start)
        parameters = problem.model.fixed | problem.unconstrained.values(free)
        sigma = parameters[SIGMA] * np.ones((*shape, 1))
        total = np.zeros(shape) + problem.unconstrained.log_prior(free, parameters)

        priors, dense_prior = {}, np.zeros((*shape, len(problem.dense)))
        for term in problem.grouped:
            covariance = term.covariance(parameters)
            precision = np.linalg.inv(covariance)
            total -= len(term.by_level) / 2 * np.linalg.slogdet(covariance)[1]
            if term in self.scatters:
                total -= (precision * self.scatters[term]).sum(axis=(-2, -1)) / 2
            else:
                priors[term] = precision * sigma[..., None] ** 2
        for own in problem.dense_terms:
            spread = np.atleast_2d(own.spread(parameters))[..., 0, :] * np.ones(len(own))
            dense_prior[..., np.searchsorted(problem.dense, own.index)] = (sigma / spread) ** 2
            total -= np.log(spread).sum(axis=-1)

        factored = self.elimination.factor(priors, dense_prior)
        spare_rows = problem.model.n - (problem.model.size - len(self.outside))
        total -= spare_rows * np.log(sigma[..., 0]) + factored.log_determinant / 2
        total -= (self.rss - factored.explained) / (2 * sigma[..., 0] ** 2)
        return np.where(within_reach & np.isfinite(total), total, -np.inf), sigma, factored

    def move(self, step: Array, free: Array, rng: np.random.Generator) -> None:
        """Both arrays are changed in place."""
        self.condition(step)
        chains = np.arange(len(free))
        for proposal in self.proposals:
            candidates, log_proposal = proposal.candidates(free, rng)
            height, sigma, factored = self.log_density(candidates)
            # Metropolis decides between the first two. The winner then competes with the independent draws.
            stepped = height[1] - height[0] > -rng.standard_exponential(len(free))
            log_weights = height - log_proposal
            log_weights[np.where(stepped, 0, 1), chains] = -np.inf
            chosen = np.argmax(log_weights + rng.gumbel(size=height.shape), axis=0)
            free[:] = candidates[chosen, chains]
        self.elimination.draw(factored, chosen, sigma[chosen, chains], step, rng)

    def search(self, step: Array, free: Array, rng: np.random.Generator) -> None:
        """For one chain: go to the mode of the parameters, fit the proposals there, and draw the block."""
        self.condition(step)
        for proposal in self.proposals:

            def height(points: Array, positions: Array = proposal.positions) -> Array:
                candidates = np.tile(free, (len(points), 1, 1))
                candidates[:, 0, positions] = points
                return self.log_density(candidates)[0][:, 0]

            centre = free[0, proposal.positions]
            for _ in range(30):
                centre, previous = ascend(height, centre), centre
                if np.abs(centre - previous).max() < 0.01:
                    break
            curvatures, directions = np.linalg.eigh(-derivatives(height, centre)[1])
            proposal.centre, proposal.root = centre, directions / np.sqrt(curvatures.clip(0.5))
            free[0, proposal.positions] = centre
        _, sigma, factored = self.log_density(free[None])
        self.elimination.draw(factored, np.zeros(1, int), sigma[0], step, rng)


def draw(model: Model, run: Run) -> Draws | None:
    problem = Problem(model)
    blocks = [Block(problem, columns) for columns in families(model, problem.gram)]
    # Unless levels are very many, much of a sweep's cost is the same for any number of chains.
    pieces = 3 if model.size < 500 else 2 if model.size < 10_000 else 1
    record = Record(model, run, pieces if run.draws >= 300 else 1)
    step, free = np.zeros((1, model.size)), problem.start[None].copy()
    for block in blocks * _SEARCHES:
        block.search(step, free, run.rng)
    step, free = np.repeat(step, record.count, axis=0), np.repeat(free, record.count, axis=0)
    # Chains start apart, so that R-hat can tell if they have not met.
    for block in blocks:
        for proposal in block.proposals:
            free[:, proposal.positions] += run.rng.uniform(-2, 2, (len(free), len(proposal.root))) @ proposal.root.T

    for length in _ROUNDS:
        history = np.empty((len(free), length, free.shape[1] + len(problem.dense)))
        for at in range(length):
            for block in blocks:
                block.move(step, free, run.rng)
            history[:, at] = np.hstack([free, step[:, problem.dense]])
            run.progress(0)
        for block in blocks:
            for proposal in block.proposals:
                proposal.fit(history[:, length // 5 :])

    sweep = blocks * sweeps_per_draw(history, history[..., : free.shape[1]])
    for at in range(record.length):
        for block in sweep:
            block.move(step, free, run.rng)
        record.add(at, problem.origin + step, free)
    if run.may_give_up and model.size <= _FEW_COEFFICIENTS and not mixes_well(record.reported()):
        return None
    return record.draws()
