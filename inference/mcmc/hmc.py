"""Split Hamiltonian Monte Carlo: the motion under a standard Normal is solved exactly. All chains move in one batch."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regzoo.models.types import Array

from .preconditioner import Preconditioner
from .run import Run, mixes_well
from .target import Mode, PointFunction, Target

FIRST_STEPS = 3
_MOST_STEPS = 40
# Rounds of warm-up, after each of which the number of steps is revised.
_ROUNDS = 5
_ROUND_LENGTH = 12
DIVERGENT_ENERGY = 1000.0


class State(NamedTuple):
    """A row for each chain. It holds values of one target: if the target changes, make it anew with `at`."""

    position: Array
    log_density: Array
    gradient: Array

    @classmethod
    def at(cls, log_density: PointFunction, gradient: PointFunction, position: Array) -> "State":
        return cls(position, log_density(position), gradient(position))


def transition(
    log_density: PointFunction, gradient: PointFunction, state: State, steps: int, rng: np.random.Generator
) -> tuple[State, Array]:
    """One move of each chain, and its energy error. It is valid for any target, and best near a standard Normal."""
    # A quarter of an orbit gives an independent draw of a standard Normal. Jitter keeps other widths from resonating.
    step_size = rng.uniform(1.2, 2.0) / steps
    rotation = complex(math.cos(step_size), -math.sin(step_size))
    momentum = rng.standard_normal(size=np.shape(state.position))
    # With position and momentum as one complex number, the exact motion is a multiplication.
    # Between rotations, the momentum is kicked by what the gradient has beyond a standard Normal's, which is -position.
    phase = state.position + 1j * (momentum + step_size / 2 * (state.gradient + state.position))
    for step in range(steps):
        phase *= rotation
        position = phase.real.copy()
        slope = gradient(position)
        phase.imag += (step_size if step < steps - 1 else step_size / 2) * (slope + position)
    height = log_density(position)

    energy_error = _kinetic_energy(phase.imag) - _kinetic_energy(momentum) + state.log_density - height
    energy_error[np.isnan(energy_error)] = np.inf
    rejected = energy_error >= rng.standard_exponential(len(position))
    if rejected.any():
        position = np.where(rejected[:, None], state.position, position)
        height = np.where(rejected, state.log_density, height)
        slope = np.where(rejected[:, None], state.gradient, slope)
    return State(position, height, slope), energy_error


def _kinetic_energy(momentum: Array) -> Array:
    return 0.5 * np.einsum("ij,ij->i", momentum, momentum)


def acceptance_probability(energy_errors: Array) -> Array:
    return np.exp(-np.maximum(energy_errors, 0))


def revised_steps(steps: int, energy_errors: Array) -> int:
    """The number of steps to try next in warm-up, given the errors of a dozen or so transitions."""
    rejection = 1 - acceptance_probability(energy_errors).mean()
    if rejection > 0.2:
        # The rejection rate goes with the square of the step size. Aim a little under the limit.
        return min(math.ceil(steps * min(math.sqrt(rejection / 0.17), 2)), _MOST_STEPS)
    if rejection < 0.07:
        return max(steps - 1, 2)
    return steps


@dataclass(frozen=True, eq=False)
class Chains:
    """Each array starts with chain and draw."""

    points: Array
    acceptance_rate: Array
    diverging: Array


def sample(target: Target, mode: Mode, run: Run) -> Chains | None:
    """None if the run may give up and the chains diverge or mix badly."""
    preconditioner = Preconditioner.fit(target, mode, run.rng)
    density = preconditioner.log_density, preconditioner.gradient
    # On a cheap target a step costs little more for three times the chains. Each kept chain is then three, end to end.
    pieces = 3 if target.cheap and run.draws >= 300 else 1
    count, length = run.chains * pieces, math.ceil(run.draws / pieces)
    state = State.at(*density, run.rng.standard_normal((count, target.dimension)))

    steps, errors = FIRST_STEPS, np.empty((count, _ROUND_LENGTH))
    for _ in range(_ROUNDS):
        for at in range(_ROUND_LENGTH):
            state, errors[:, at] = transition(*density, state, steps, run.rng)
        steps = revised_steps(steps, errors)

    z, errors = np.empty((count, length, target.dimension)), np.empty((count, length))
    for at in range(length):
        state, errors[:, at] = transition(*density, state, steps, run.rng)
        z[:, at] = state.position
        run.progress(at / length)
    if run.may_give_up and (errors.max() > DIVERGENT_ENERGY or not mixes_well(z)):
        return None
    z = z.reshape(run.chains, -1, target.dimension)[:, : run.draws]
    errors = errors.reshape(run.chains, -1)[:, : run.draws]
    return Chains(preconditioner.points(z), acceptance_probability(errors), errors > DIVERGENT_ENERGY)
