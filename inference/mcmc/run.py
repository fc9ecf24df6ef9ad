"""What an engine is asked for, and what it gives back."""

import math
import sys
import threading
import time
from dataclasses import dataclass, field

import numpy as np

from regzoo.models.model import Model
from regzoo.models.types import Array, Parameters

_SECONDS_BEFORE_A_BAR = 2.0
# Below this share of effective proposals, HMC does better than Metropolis for the same work.
GOOD_EFFICIENCY = 0.4
# Each kept draw follows enough sweeps to bring the lag-one correlation down to this, up to a limit.
_KEPT_CORRELATION, _MOST_SWEEPS = 0.4, 12


@dataclass(frozen=True, eq=False)
class Unthinned:
    """What is kept of all the draws of a run whose group effects were thinned.

    Attributes:
        population: By chain and draw, theta without the effects.
        mean: Of each element of theta.
    """

    population: Array
    parameters: dict[str, Array]
    mean: Array
    divergences: int


@dataclass(frozen=True, eq=False)
class Draws:
    """Each array starts with chain and draw."""

    theta: Array
    parameters: dict[str, Array]
    stats: dict[str, Array] = field(default_factory=dict)
    unthinned: Unthinned | None = None

    @classmethod
    def of(cls, model: Model, theta: Array, parameters: Parameters, **stats: Array) -> "Draws":
        by_chain = theta.shape[:2]
        theta = np.ascontiguousarray(theta).reshape(*by_chain, *model.predictor.shape)
        return cls(theta, cls.learned(model, parameters, by_chain), stats)

    @staticmethod
    def learned(model: Model, parameters: Parameters, by_chain: tuple[int, ...]) -> dict[str, Array]:
        """The learned parameters alone, each in the shape that results give it."""
        return {
            own.name: np.array(parameters[own.name]).reshape((*by_chain, -1) if own.dimension else by_chain)
            for own in model.learned
        }


class Progress:
    """A one-line bar that appears only when a run proves long, and only where someone is watching."""

    def __init__(self, wanted: bool) -> None:
        self.wanted = wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self.next_time = time.monotonic() + _SECONDS_BEFORE_A_BAR
        self.line = ""
        self.lock = threading.Lock()

    def __call__(self, share: float) -> None:
        if self.wanted and time.monotonic() > self.next_time:
            with self.lock:
                self.next_time = time.monotonic() + 0.2
                self._show(f"Sampling [{'#' * int(30 * share):<30}] {share:4.0%}")

    def compiling(self, notice: str = "Compiling the sampler. Later runs will skip this.") -> None:
        if self.wanted and self.line != notice:
            self._show(notice)

    def _show(self, line: str) -> None:
        print(f"\r{line:{len(self.line) or 1}}", end="", file=sys.stderr, flush=True)
        self.line = line

    def close(self) -> None:
        if self.line:
            print(f"\r{' ' * len(self.line)}\r", end="", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Run:
    draws: int
    chains: int
    rng: np.random.Generator
    progress: Progress
    # Another engine is waiting, so this one should return None rather than draws that mix badly.
    may_give_up: bool
    # The least share of effective proposals to accept from Metropolis. The lower it is, the longer Metropolis may work.
    least_efficiency: float = GOOD_EFFICIENCY

    def by_chain(self, values: Array) -> Array:
        return values.reshape(self.chains, self.draws, *values.shape[1:])


def mixes_well(values: Array, most_correlation: float = 0.7) -> bool:
    """A quick look at draws (chain, draw, parameter): the lag-one correlation of each and of its spread."""
    if values.shape[1] < 20:
        # Too few to tell.
        return True
    series = values - values.mean(axis=(0, 1))
    for of_spread in (False, True):
        if of_spread:
            series -= np.abs(series, out=series).mean(axis=(0, 1))
        lagged = np.einsum("cdp,cdp->p", series[:, 1:], series[:, :-1])
        if not np.all(lagged < most_correlation * np.einsum("cdp,cdp->p", series, series)):
            return False
    return True


def lag_one(draws: Array) -> Array:
    """The autocorrelation of each parameter, from draws by chain."""
    centred = draws.reshape(*draws.shape[:2], -1) - draws.mean(axis=(0, 1)).ravel()
    return (centred[:, 1:] * centred[:, :-1]).mean(axis=(0, 1)) / (centred**2).mean(axis=(0, 1))


def sweeps_per_draw(theta: Array, free: Array) -> int:
    # Among many coefficients the largest estimate is mostly noise.
    correlation = np.nanmax([np.quantile(lag_one(theta), 0.95), *lag_one(free), _KEPT_CORRELATION])
    return min(round(math.log(_KEPT_CORRELATION) / math.log(min(correlation, 0.99)) + 0.3), _MOST_SWEEPS)
