"""Choosing the steps of a sweep, warming up, and running the chains."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.priors import Density, ScaleMixture
from regzoo.models.terms.term import Term
from regzoo.models.threads import slices
from regzoo.models.types import Array

from ...density.joint import ONLY_IN_PYMC
from ...optimize.initial import initial_point
from ...optimize.sampler_starts import sampler_starts
from ...optimize.settle import typical_scale
from ..run import Draws, Run, mixes_well, sweeps_per_draw
from ..thinning import Record
from .conditional import Conditional, State
from .proposals import ParameterProposal
from .steps import CoefficientStep, CovarianceStep, TermStep

# Several targets' coefficients are drawn together, from a square matrix of this size at most.
_MOST_FOR_SEVERAL_TARGETS = 400
_ROUNDS, _ROUND_LENGTH = 4, 25
# Parameters move in groups of at most so many, for which one proposal can be fitted.
_GROUP = 3
# Up to so much arithmetic for each chain, a sweep costs little more for six times the chains.
_CHEAP = 50_000

type Step = Callable[[State, np.random.Generator], State]


def obstacle(model: Model) -> str | None:
    for term in model.predictor.terms:
        if not (term.gaussian or isinstance(term.prior, ScaleMixture)):
            return f"the {type(term.prior).__name__} prior is not known to be a scale mixture of Normals"
    if not all(parameter.in_numpy for parameter in model.learned):
        return ONLY_IN_PYMC
    if model.predictor.width > 1 and math.prod(model.predictor.shape) > _MOST_FOR_SEVERAL_TARGETS:
        return f"for several targets it is for up to {_MOST_FOR_SEVERAL_TARGETS} coefficients in all"
    if not (model.rows.in_memory or isinstance(model.likelihood, Gaussian)):
        return "it needs the rows in memory, for thousands of passes"
    return None


def draw(model: Model, run: Run) -> Draws | None:
    conditional = Conditional(model)
    work = math.prod(model.predictor.shape) ** 3 / 3 + (0 if conditional.exact else 20 * model.n * model.size)
    record = Record(model, run, 6 if work < _CHEAP and run.draws >= 300 else 1)
    state = _initial_state(conditional, record.count, run.rng)
    coefficients = CoefficientStep(conditional, _proposals(conditional))
    steps: list[Step] = [coefficients]
    if isinstance(model.likelihood, Gaussian) and model.likelihood.multivariate:
        steps.append(CovarianceStep(conditional, model.likelihood))
    steps += [
        _term_step(conditional, term)
        for term in [*conditional.independent, *model.predictor.effects]
        if _needs_step(conditional, term)
    ]

    def warm_up(state: State, draws: int) -> tuple[State, Array, Array]:
        theta, free = (np.empty((len(part), draws, *part.shape[1:])) for part in (state.theta, state.free))
        for at in range(draws):
            for step in steps:
                state = step(state, run.rng)
            theta[:, at], free[:, at] = state.theta, state.free
            run.progress(0)
        return state, theta, free

    for count in range(_ROUNDS):
        state, theta, free = warm_up(state, _ROUND_LENGTH)
        coefficients.adapt(np.swapaxes(free, 0, 1))
        if not conditional.exact and count < 2:
            # The mode of a skewed posterior lies off its mean, where the quadratic serves better.
            parameters = model.fixed | conditional.unconstrained.point(free[:, -10:].mean(axis=(0, 1)))
            conditional.approximate(conditional.sums.expand(theta[:, -10:].mean(axis=(0, 1))[0], parameters)[1])
    state, theta, free = warm_up(state, 2 * _ROUND_LENGTH)
    for step in steps:
        if hasattr(step,'settle'): step.settle()
    sweeps = steps * sweeps_per_draw(theta, free)
    for at in range(record.length):
        for step in sweeps:
            state = step(state, run.rng)
        record.add(at, state.theta, state.free)

    # On indexed columns no other engine would do better.
    may_give_up = run.may_give_up and model.coordinates.levels is None
    if may_give_up and not mixes_well(record.by_chain(np.dstack([record.theta, record.free[:, :: record.thin]]))):
        return None
    return record.draws()


def _needs_step(conditional: Conditional, term: Term) -> bool:
    """A Normal term's scale is moved well enough with theta integrated out, where that is exact."""
    return not term.gaussian or (term.learned and not (conditional.exact or term.correlated))


def _term_step(conditional: Conditional, term: Term) -> Step:
    if isinstance(term.prior, Density):
        return TermStep(conditional, term)
    # Importing Numba takes a while.
    from .rounds_step import RoundsStep

    return RoundsStep(conditional, term)


def _proposals(conditional: Conditional) -> list[ParameterProposal]:
    model = conditional.model
    # A first guess at each parameter's sd, from how many rows or coefficients inform it.
    counts = {own.name: len(term) / term.scale.size for term in model.predictor.terms for own in term.parameters}
    moved = [
        (own, span) for own, span in conditional.unconstrained.spans if own.name in counts or model.predictor.width == 1
    ]
    positions = np.array([at for _, span in moved for at in range(span.start, span.stop)], dtype=int)
    sd = np.array([counts.get(own.name, model.n) for own, _ in moved for _ in range(own.size)]) ** -0.5
    groups = slices(len(positions), _GROUP) if moved else []
    return [ParameterProposal(positions[at], sd[at], independent) for at in groups for independent in (True, False)]


def _initial_state(conditional: Conditional, chains: int, rng: np.random.Generator) -> State:
    model = conditional.model
    if conditional.exact:
        theta, parameters = initial_point(model)
    else:
        start = sampler_starts(model)[0]
        theta, parameters = start.theta, start.parameters
        conditional.approximate(start.information)
    for term in model.predictor.terms:
        parameters = parameters | {own.name: np.zeros(own.size) for own in term.parameters}
        if term.learned:
            parameters[term.scale_name] = np.full(
                term.scale.size, max(typical_scale(term, theta, parameters), model.n**-0.5)
            )
    free = conditional.unconstrained.free(parameters)
    latent = {}
    for term in conditional.independent:
        prior: Any = term.prior
        if not term.gaussian:
            own = prior.initial_latent(model.predictor.width * len(term))
            latent[term] = np.tile(own, (chains, 1))
    # Chains start apart, so that R-hat can tell if they have not met.
    state = State(np.tile(theta, (chains, 1, 1)), free + rng.uniform(-0.3, 0.3, (chains, len(free))), latent)
    if conditional.exact:
        return state
    normal = conditional.normal(state)
    return State(normal.theta(0.5 * rng.standard_normal((chains, theta.size)))[:, None], state.free, latent)
