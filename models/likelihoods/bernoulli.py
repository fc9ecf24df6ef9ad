"""Successes and failures, with the linear predictor as log odds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr, expit, gammaln, logit

from ..data.block import Block
from ..threads import slices
from ..types import Array, Parameters, Tensor
from .base import Augmented, Bounds, Discrete
from .polya_gamma import draw_polya_gamma

# Drawing a Polya-Gamma variable costs one step for each trial.
MOST_AUGMENTED_TRIALS_PER_ROW = 20


@dataclass(frozen=True)
class Bernoulli(Discrete, Augmented):
    """y ~ Bernoulli(logistic(eta)), or Binomial when the model has `trials=`."""

    statement = "Bernoulli(logistic(eta))"
    binary = True
    precision_kernel = staticmethod(draw_polya_gamma)

    @staticmethod
    def _trials(block: Block) -> Any:
        return 1.0 if block.trials is None else block.trials

    def observe(self, eta: Tensor, block: Block, parameters: Parameters, **shape: Any) -> Tensor:
        import pymc as pm

        if block.trials is None:
            return self.observe_repeated(pm.Bernoulli, block, {"logit_p": eta}, **shape)
        return self.observe_repeated(pm.Binomial, block, {"n": block.trials.astype("int64"), "logit_p": eta}, **shape)

    def log_density(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        y, trials = block.response, self._trials(block)
        density = y * eta - trials * (np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta))))
        if block.trials is not None:
            density += gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)
        return self.repeated(density, block)

    def total_log_density(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        if block.trials is not None or block.weights is not None:
            return super().total_log_density(eta, block, parameters)
        # The sum of log(1 + exp(-|eta|)) is the log of a product of numbers between 1 and 2, of which
        # a thousand cannot overflow. That spares a logarithm for each row.
        work = np.abs(eta)
        total = eta @ (block.response - 0.5) - work @ np.full(len(block), 0.5)
        np.exp(np.negative(work, out=work), out=work)
        work += 1
        return total - sum(np.log(work[..., rows].prod(axis=-1)) for rows in slices(len(block), 1000))

    def score(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        success = np.tanh(0.5 * eta)
        success += 1
        success *= 0.5
        return self.repeated(block.response - (success if block.trials is None else block.trials * success), block)

    def information(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        odds = np.exp(-np.abs(eta))
        return self.repeated(self._trials(block) * odds / (1 + odds) ** 2, block)

    def information_graph(self, eta: Tensor, block: Block, parameters: Parameters) -> Tensor:
        import pymc as pm

        return self.repeated(self._trials(block) * pm.math.sigmoid(eta) * pm.math.sigmoid(-eta), block)

    def mean(self, eta: Any) -> Any:
        return expit(eta)

    def variance(self, eta: Array, parameters: Parameters) -> Any:
        success = expit(eta)
        return success * (1 - success)

    def link(self, mean: float) -> float:
        return float(logit(mean))

    def unit_noise(self, mean: float) -> float:
        return 1 / math.sqrt(0.5 * 0.5)

    def cdf(self, value: Array, eta: Array, block: Block, parameters: Parameters) -> Array:
        trials = np.asarray(self._trials(block), dtype=int)
        return bdtr(np.minimum(value, trials), trials, expit(eta))

    def bounds(self, parameters: Parameters, draws: int, levels: tuple[float, float]) -> Bounds:
        of_counts = super().bounds(parameters, draws, levels)

        def of_rows(eta: Array, block: Block) -> Array:
            if block.trials is not None:
                return of_counts(eta, block)
            failure = 0.5 - 0.5 * np.tanh(0.5 * eta).mean(axis=0)
            return np.array([failure < level for level in levels], dtype=float)

        return of_rows

    def draw(self, eta: Array, block: Block, parameters: Parameters, rng: np.random.Generator) -> Array:
        return rng.binomial(np.asarray(self._trials(block), dtype=int), expit(eta))

    def escape(self, block: Block) -> Array:
        return (block.response == self._trials(block)).astype(float) - (block.response == 0)

    def faults(self, block: Block) -> Iterator[tuple[Array, str]]:
        if block.trials is not None:
            yield from super().faults(block)
            yield block.response > block.trials, "successes cannot outnumber trials"

    @staticmethod
    def fit_kernel(eta: Array, kappa: Array, shape: Array) -> float:
        return np.sum(kappa * eta - shape * (np.abs(eta) / 2 + np.log(1 + np.exp(-np.abs(eta)))))

    def augmentation(self, block: Block) -> tuple[Array, Array] | None:
        shape = self.repeated(np.ones(len(block)) * self._trials(block), block)
        if np.any(shape % 1) or shape.mean() > MOST_AUGMENTED_TRIALS_PER_ROW:
            return None
        return self.repeated(block.response, block) - shape / 2, shape
