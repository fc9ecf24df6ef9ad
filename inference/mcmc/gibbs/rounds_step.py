"""The step for a prior such as the horseshoe, whose latent variables move slowly and only in compiled code."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from regzoo.models.data.linear_map import as_dense
from regzoo.models.terms.term import Term
from regzoo.models.types import Array

from ...density.gaussian import noise_whitener
from ...linalg.compiling import compiled_for
from ...linalg.kernels import assign
from ..random_walk import Walk, new_walk
from ..rounds import STRETCH_MOVES, Jumps, PriorKernels, Regression, single_rounds
from .conditional import Conditional, State
from .steps import Step, rounds_for

# Where the quadratic fits so badly that fewer proposals are accepted, they are made shorter.
_LEAST_ACCEPTANCE = 0.25


class RoundsStep(Step):
    """Draw a term's latent variables. Then run many single rounds on the quadratic, as one Metropolis proposal.

    The rounds are reversible for the quadratic, so the ratio needs only what the true likelihood has beyond it.
    """

    def __init__(self, conditional: Conditional, term: Term, notice: Callable[[], None]) -> None:
        self.conditional, self.term, self.notice = conditional, term, notice
        self.rounds, self.acceptance = rounds_for(conditional.model, term), list[float]()
        self.walk = new_walk(STRETCH_MOVES if term.learned else 0, step_size=0.7)
        prior: Any = term.prior
        self.kernels = PriorKernels.of(prior), Jumps.of(prior) if self.rounds else None
        self.advance: Any = None
        self.equations: Any = None

    def __call__(self, state: State, rng: np.random.Generator) -> State:
        # Two proposals are accepted more often than one that is twice as long.
        return self._move(self._move(state, rng), rng)

    def _move(self, state: State, rng: np.random.Generator) -> State:
        conditional, term, chains = self.conditional, self.term, len(state.theta)
        parameters, deviation = conditional.parameters(state), term.deviation(state.theta)
        scale = np.ravel(parameters[term.scale_name] if term.learned else term.scale.value) * np.ones(chains)
        unit = np.broadcast_to(term.spread(parameters) / scale[:, None, None], deviation.shape)
        columns, residual = self._regression(state, parameters, unit)
        coef, latent = np.ascontiguousarray(deviation / unit).reshape(chains, -1), state.latent[term].copy()
        squares = np.einsum("cr,cr->c", residual, residual)

        arguments = columns, coef, residual, latent, scale, self.rounds, self.walk, rng
        self.advance = self.advance or compiled_for(_advance, self.kernels, arguments, self.notice)
        new_latent = self.advance(*arguments)

        theta, free = state.theta.copy(), state.free.copy()
        theta[..., term.span] = term.prior.loc + coef.reshape(unit.shape) * unit
        if term.learned:
            free[:, conditional.unconstrained.span(term.scale_name)] = np.log(scale)[:, None]
        proposal = conditional.at(replace(state, free=free), theta)
        log_ratio = (
            proposal.log_likelihood - state.log_likelihood + (np.einsum("cr,cr->c", residual, residual) - squares) / 2
        )
        accepted = log_ratio > -rng.standard_exponential(chains)
        self.acceptance.append(accepted.mean())
        latent = np.where(accepted[:, None], new_latent, latent)
        return replace(state.moved(accepted, proposal), latent=state.latent | {term: latent})

    def adapt(self, free: Array, last: bool) -> None:
        self.walk["adapting"] = not last
        if np.mean(self.acceptance) < _LEAST_ACCEPTANCE:
            self.rounds = math.ceil(self.rounds / 2)
        self.acceptance.clear()

    def _regression(self, state: State, parameters: Any, unit: Array) -> tuple[Array, Array]:
        """By chain, the quadratic as least squares under unit noise: a row for each coefficient, and the residual."""
        conditional, chains = self.conditional, len(unit)
        if self.equations is not conditional.equations:
            self.equations = conditional.equations
            self.root = self.inverse_root = np.zeros((len(self.term), 0))
            if self.rounds:
                self.root, self.inverse_root = _roots(
                    as_dense(self.equations.gram[self.term.index][:, self.term.index])
                )
        slope = self.equations.slope(state.theta)
        if conditional.predictor.width > 1:
            whitener = noise_whitener(conditional.model, parameters)
        else:
            weight, shift = conditional.weight_and_shift(state)
            whitener, slope = np.sqrt(weight), slope + shift
        residual = whitener @ (slope[..., self.term.span] @ self.inverse_root)
        by_target = np.swapaxes(whitener, 1, 2)[:, :, None] * unit[..., None]
        columns = np.multiply(by_target[..., None], self.root[:, None], order="C")
        return columns.reshape(chains, unit[0].size, residual[0].size), residual.reshape(chains, residual[0].size)


def _roots(block: Array) -> tuple[Array, Array]:
    """R, where R R' is a term's block of the Gram matrix, and the transpose of its left inverse."""
    # In units of each column's length, so that the rank does not depend on the columns' own.
    lengths = np.sqrt(np.diagonal(block))[:, None] + 1e-100
    values, vectors = np.linalg.eigh(block / lengths / lengths.T)
    kept = values > 1e-10
    vectors, roots = vectors[:, kept], np.sqrt(values[kept])
    return vectors * roots * lengths, vectors / roots / np.where(lengths > 1e-100, lengths, 1.0)


def _advance(
    prior: PriorKernels,
    jumps: Jumps | None,
    columns: Array,
    coef: Array,
    residual: Array,
    latent: Array,
    scale: Array,
    rounds: int,
    walk: Walk,
    rng: np.random.Generator,
) -> Array:
    """For each chain, draw `latent` in place. The rest, changed in place, and the latent result are the proposal."""
    proposed = latent.copy()
    for chain in range(len(coef)):
        drawn = prior.draw_latent(coef[chain], latent[chain], scale[chain], prior.constants, rng)
        assign(latent[chain], drawn)
        if jumps is not None:
            data = Regression(columns[chain], coef[chain], residual[chain], 1.0)
            drawn, scale[chain] = single_rounds(prior, jumps, data, drawn, scale[chain], rounds, walk, rng)
        assign(proposed[chain], drawn)
    return proposed
