"""What an engine is asked for, and what it gives back."""

import sys
import threading
import time
from dataclasses import dataclass, field

import numpy as np

from regzoo.models.types import Array

_SECONDS_BEFORE_A_BAR = 2.0


class Struggling(Exception):
    """An engine's draws would mix badly on this posterior, and another should try."""


@dataclass(frozen=True, eq=False)
class Draws:
    """Each array starts with chain and draw."""

    theta: Array
    parameters: dict[str, Array]
    stats: dict[str, Array] = field(default_factory=dict)


class Progress:
    """A one-line bar that appears only when a run proves long, and only where someone is watching."""

    def __init__(self, wanted: bool) -> None:
        self.wanted = wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self.next_time, self.shown, self.lock = (
            time.monotonic() + _SECONDS_BEFORE_A_BAR,
            False,
            threading.Lock(),
        )

    def __call__(self, share: float) -> None:
        if self.wanted and time.monotonic() > self.next_time:
            with self.lock:
                self.next_time, self.shown = time.monotonic() + 0.2, True
                print(
                    f"\rSampling [{'#' * int(30 * share):<30}] {share:4.0%}",
                    end="",
                    file=sys.stderr,
                    flush=True,
                )

    def close(self) -> None:
        if self.shown:
            print(f"\r{'':46}\r", end="", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Run:
    """`may_give_up` says that another engine is waiting, so this one should raise `Struggling` if it mixes badly."""

    draws: int
    chains: int
    rng: np.random.Generator
    progress: Progress
    may_give_up: bool

    def by_chain(self, values: Array) -> Array:
        return values.reshape(self.chains, self.draws, *values.shape[1:])

    def require_mixing(self, values: Array) -> None:
        """A quick look at draws (chain, draw, parameter): the lag-one correlation of each and of its spread."""
        if not self.may_give_up or self.draws < 20:
            return
        centred = values - values.mean(axis=(0, 1))
        for series in (centred, np.abs(centred) - np.abs(centred).mean(axis=(0, 1))):
            lagged = np.einsum("cdp,cdp->p", series[:, 1:], series[:, :-1])
            if not np.all(lagged < 0.7 * np.einsum("cdp,cdp->p", series, series)):
                raise Struggling
