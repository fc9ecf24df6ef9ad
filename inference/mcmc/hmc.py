"""Hamiltonian Monte Carlo with the Gaussian part of the motion solved exactly, and all chains in one batch."""

import math

import numpy as np

from regzoo.models.model import Model
from regzoo.models.types import Array

from ..optimize.rough import sampler_starts
from . import preconditioner as whitened
from .preconditioner import Whitened, has_funnel
from .run import Draws, Run, Struggling

# Rounds of warm-up, after each of which the number of steps is revised.
_ROUNDS, _ROUND_LENGTH = 5, 12
_MOST_STEPS = 40
_SMALL = 100_000
_DIVERGENT_ENERGY = 1000.0


def obstacle(model: Model) -> str | None:
    return whitened.obstacle(model) if model.rows.in_memory else "it needs the rows in memory, for thousands of passes"


def draw(model: Model, run: Run) -> Draws:
    if run.may_give_up and has_funnel(model):
        raise Struggling
    target = Whitened.fit(model, sampler_starts(model)[0], run.rng)
    # On small data a step costs little more for three walkers than for one. A chain is their runs, end to end.
    walkers = run.chains * (3 if model.n * model.size < _SMALL and run.draws >= 300 else 1)
    length = math.ceil(run.draws * run.chains / walkers)
    chains, steps = _Chains(target, walkers, run.rng), 3
    for count in range(_ROUNDS):
        acceptance = np.mean([np.exp(-np.maximum(chains.move(steps), 0)) for _ in range(_ROUND_LENGTH)])
        if acceptance < 0.8:
            steps = min(math.ceil(steps * min(math.sqrt((1 - acceptance) / 0.17), 2)), _MOST_STEPS)
        elif acceptance > 0.93 and count < _ROUNDS - 2:
            steps = max(steps - 1, 2)

    z, errors = np.empty((walkers, length, len(target.centre))), np.empty((walkers, length))
    for at in range(length):
        errors[:, at] = chains.move(steps)
        z[:, at] = chains.z
        run.progress(at / length)
    run.require_mixing(z)
    z, errors = (values.reshape(run.chains, -1, *values.shape[2:])[:, : run.draws] for values in (z, errors))
    diverging = errors > _DIVERGENT_ENERGY
    if run.may_give_up and diverging.any():
        raise Struggling
    return target.draws(target.points(z), diverging=diverging, acceptance_rate=np.exp(-np.maximum(errors, 0)))


class _Chains:
    """`force` is what the slope of the log density has beyond that of a standard Normal."""

    def __init__(self, target: Whitened, count: int, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.z = rng.standard_normal((count, len(target.centre)))
        self.height, self.force = target.log_density(self.z), target.gradient(self.z) + self.z

    def move(self, steps: int) -> Array:
        """About a quarter turn, which would give an independent draw of a Normal. Returns the energy errors."""
        angle = self.rng.uniform(1.2, 2.0) / steps
        turn = complex(math.cos(angle), -math.sin(angle))
        momentum = self.rng.standard_normal(self.z.shape)
        energy = 0.5 * np.einsum("ij,ij->i", momentum, momentum) - self.height
        # Position and momentum as one complex number, so that the exact motion is a multiplication.
        state = self.z + 1j * (momentum + angle / 2 * self.force)
        for step in range(steps):
            state *= turn
            z = state.real.copy()
            force = self.target.gradient(z) + z
            state.imag += (angle if step < steps - 1 else angle / 2) * force
        height = self.target.log_density(z)
        error = 0.5 * np.einsum("ij,ij->i", state.imag, state.imag) - height - energy
        error[np.isnan(error)] = np.inf
        accept = error < self.rng.standard_exponential(len(z))
        self.z[accept], self.height[accept], self.force[accept] = z[accept], height[accept], force[accept]
        return error
