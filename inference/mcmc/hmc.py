"""Split Hamiltonian Monte Carlo: the motion under a standard Normal is solved exactly. All chains move in one batch."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regzoo.models.types import Array

from .preconditioner import Preconditioner
from .run import Run, mixes_well
from .target import Mode, PointFunction, Target

FIRST_STEPS = 3
# Within a Gibbs sweep, and as the whole sampler.
_MOST_STEPS, _MOST_STEPS_ALONE = 40, 300
# A target that needs more steps gets a new preconditioner from its draws, so many times.
_FEW_STEPS, _REFITS = 12, 4
_MOST_PIECES = 8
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
    # A quarter of an orbit gives an independent draw of a standard Normal. Other targets swing more slowly, so go a
    # little further. Jitter keeps them from resonating.
    step_size = rng.uniform(1.5, 2.2) / steps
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


def revised_steps(steps: int, energy_errors: Array, alone: bool = False) -> int:
    """The number of steps to try next in warm-up, given the errors of a dozen or so transitions.

    Where HMC is `alone`, and not one step of a Gibbs sweep, a rejection repeats a whole draw. So it accepts fewer.
    """
    limit, most = (0.11, _MOST_STEPS_ALONE) if alone else (0.2, _MOST_STEPS)
    rejection = 1 - acceptance_probability(energy_errors).mean()
    if rejection > limit:
        # The rejection rate goes with the square of the step size. Aim a little under the limit.
        return min(math.ceil(steps * min(math.sqrt(rejection / (0.85 * limit)), 2)), most)
    if rejection < 0.35 * limit:
        return max(steps - 1 - steps // 8, 2)
    return steps


@dataclass(frozen=True, eq=False)
class Chains:
    """Each array starts with chain and draw."""

    points: Array
    acceptance_rate: Array
    diverging: Array


class _Batch:
    """The chains as they move, in the coordinates of a preconditioner."""

    def __init__(self, preconditioner: Preconditioner, z: Array, run: Run, steps: int = FIRST_STEPS) -> None:
        self.preconditioner, self.run, self.steps = preconditioner, run, steps
        self.density = preconditioner.log_density, preconditioner.gradient
        self.state = State.at(*self.density, z)

    def advance(self, length: int, moves: int = 1, kept: bool = False) -> tuple[Array, Array]:
        """By chain and draw, z and the largest energy error of the moves that led to it."""
        count, dimension = self.state.position.shape
        z, errors = np.empty((count, length, dimension)), np.full((count, length), -np.inf)
        for at in range(length):
            for _ in range(moves):
                self.state, own = transition(*self.density, self.state, self.steps, self.run.rng)
                errors[:, at] = np.maximum(errors[:, at], own)
            z[:, at] = self.state.position
            self.run.progress(at / length if kept else 0)
        return z, errors

    def warm_up(self, rounds: int, length: int) -> Array:
        """Revise the number of steps after each round. Returns z by chain and draw."""
        drawn = []
        for _ in range(rounds):
            z, errors = self.advance(length)
            self.steps = revised_steps(self.steps, errors, alone=True)
            drawn.append(z)
        return np.hstack(drawn)

    def refitted(self, z: Array) -> "_Batch":
        """With coordinates in which these draws are standard, as far as so few can tell."""
        z = z.reshape(-1, z.shape[2])
        covariance, trust = np.atleast_2d(np.cov(z.T)), len(z) / (len(z) + 3 * z.shape[1])
        even = (np.trace(covariance) / len(covariance) + 1e-3) * np.eye(len(covariance))
        root = np.linalg.cholesky(trust * covariance + (1 - trust) * even).T
        old = self.preconditioner
        new = Preconditioner(old.target, old.points(z.mean(axis=0)), root @ old.axes)
        return _Batch(new, new.coordinates(old.points(self.state.position)), self.run, self.steps)


def sample(target: Target, mode: Mode, run: Run) -> Chains | None:
    """None if the run may give up and the chains diverge or mix badly."""
    # On a cheap target a step costs little more for many chains. Each kept chain is then several, end to end.
    pieces = min(max(run.draws // 100, 1), _MOST_PIECES) if target.cheap else 1
    count, length = run.chains * pieces, math.ceil(run.draws / pieces)
    fitted = Preconditioner.fit(target, mode, run.rng)
    batch = _Batch(fitted, run.rng.standard_normal((count, target.dimension)), run)
    # Many chains show the rate of acceptance in few moves.
    z = batch.warm_up(_ROUNDS, max(_ROUND_LENGTH // pieces, 4))
    if batch.steps > _FEW_STEPS or not mixes_well(z, 0.5):
        # The posterior is far from what its mode suggests, as it is near separation. The draws know better.
        z, position = (fitted.points(own) for own in (z, batch.state.position))
        linear = replace(fitted, skew=None)
        batch = _Batch(linear, linear.coordinates(position), run, batch.steps)
        z = linear.coordinates(z)
        for _ in range(_REFITS):
            batch = batch.refitted(z[:, z.shape[1] // 3 :])
            z = batch.warm_up(3, 5)
        batch.warm_up(2, 5)

    z, errors = batch.advance(length, kept=True)
    diverged, slow = errors.max() > DIVERGENT_ENERGY, not mixes_well(z)
    if diverged or slow:
        # Another run costs less than the engines that are waiting.
        batch.steps = min(batch.steps * (2 if diverged else 1), _MOST_STEPS_ALONE)
        z, errors = batch.advance(length, 3 if slow else 1, kept=True)
        if run.may_give_up and (errors.max() > DIVERGENT_ENERGY or not mixes_well(z)):
            return None
    z = z.reshape(run.chains, -1, target.dimension)[:, : run.draws]
    errors = errors.reshape(run.chains, -1)[:, : run.draws]
    return Chains(batch.preconditioner.points(z), acceptance_probability(errors), errors > DIVERGENT_ENERGY)
