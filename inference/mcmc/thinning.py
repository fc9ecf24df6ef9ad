"""Recording the draws of chains that move in one batch, and thinning them where they would pass the limit."""

import math
from dataclasses import replace

import numpy as np

from regzoo.models import limits
from regzoo.models.model import Model
from regzoo.models.parameters import Unconstrained
from regzoo.models.types import Array

from .run import Draws, Run, Unthinned

# A thinned set takes about this share of the limit on draws.
_SHARE_OF_LIMIT = 0.2


def values_per_draw(model: Model) -> int:
    return max(model.size, len(model.terms)) * len(model.targets) + len(model.targets) ** 2


def thinning(model: Model, draws: int, chains: int) -> int:
    """Group effects are kept at one draw in so many."""
    values = draws * chains * values_per_draw(model)
    if values <= limits.MAX_DRAWN_VALUES or model.predictor.width > 1 or not model.predictor.effects:
        return 1
    # Two draws of each chain are the fewest that show what varies.
    return min(math.ceil(values / (_SHARE_OF_LIMIT * limits.MAX_DRAWN_VALUES)), max(draws - 1, 1))


class Record:
    """Each chain of the run is several `pieces`, end to end: independent chains of `length` draws each."""

    def __init__(self, model: Model, run: Run, pieces: int = 1) -> None:
        self.model, self.run = model, run
        self.thin = thinning(model, run.draws, run.chains)
        self.pieces = pieces if self.thin == 1 else 1
        self.count, self.length = run.chains * self.pieces, math.ceil(run.draws / self.pieces)
        self.unconstrained = Unconstrained(model.learned)
        self.theta = np.empty((self.count, math.ceil(self.length / self.thin), math.prod(model.predictor.shape)))
        self.free = np.empty((self.count, self.length, self.unconstrained.size))
        if self.thin > 1:
            self.population = np.empty((self.count, self.length, len(model.predictor.population)))
            self.total = np.zeros(model.size)

    def add(self, at: int, theta: Array, free: Array) -> None:
        """Draw number `at` of every piece."""
        theta = theta.reshape(self.count, -1)
        self.free[:, at] = free
        if at % self.thin == 0:
            self.theta[:, at // self.thin] = theta
        if self.thin > 1:
            self.population[:, at] = theta[:, self.model.predictor.population]
            self.total += theta.sum(axis=0)
        self.run.progress(at / self.length)

    def by_chain(self, values: Array) -> Array:
        """From values by piece and draw."""
        joined = values.reshape(self.run.chains, self.pieces * values.shape[1], *values.shape[2:])
        return joined[:, : self.run.draws]

    def reported(self) -> Array:
        """By chain and draw, the population coefficients and the free parameters."""
        population = self.population if self.thin > 1 else self.theta[..., self.model.predictor.population]
        return self.by_chain(np.dstack([population, self.free]))

    def draws(self, **stats: Array) -> Draws:
        """The `stats` are by piece and draw."""
        model, free = self.model, self.by_chain(self.free)
        divergences = int(np.sum(stats.get("diverging", 0)))
        stats = {name: self.by_chain(own)[:, :: self.thin] for name, own in stats.items()}
        kept = Draws.of(model, self.by_chain(self.theta), self.unconstrained.values(free[:, :: self.thin]), **stats)
        if self.thin == 1:
            return kept
        mean = self.total / (self.count * self.length)
        parameters = Draws.learned(model, self.unconstrained.values(free), free.shape[:2])
        return replace(kept, unthinned=Unthinned(self.population, parameters, mean, divergences))
