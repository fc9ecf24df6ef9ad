"""Draws of the coefficients, from whichever result, and what they imply for rows."""

from dataclasses import dataclass

import numpy as np

from regzoo.models.data.block import Block
from regzoo.models.model import Model
from regzoo.models.threads import slices, thread_map
from regzoo.models.types import Array, Parameters

from .effects import fresh_draws

# How many draws stand for a result that has none of its own.
CHAINS, DRAWS = 4, 1000


@dataclass(frozen=True, eq=False)
class Sample:
    """`theta` is by draw of all chains, target and coefficient. A learned parameter has a row for each draw."""

    theta: Array
    parameters: Parameters
    chains: int = CHAINS

    def at_rows(self, model: Model, block: Block, kind: str, rng: np.random.Generator) -> Array:
        """The "link", the "mean" or a new "response": by draw, row and, if there are several, target."""
        likelihood, count = model.likelihood, len(self.theta)
        fresh_seed = int(rng.integers(2**62)) if block.fresh else 0
        out = np.empty(
            (count, len(block), *([len(model.targets)] if likelihood.multivariate else [])),
            dtype=int if likelihood.discrete and kind == "response" else float,
        )
        spans = slices(len(block), 2**18 // count)

        def fill(job: tuple[slice, np.random.Generator]) -> None:
            tile = model.coordinates.designed(block[job[0]])
            drawn = model.predictor.eta(tile, self.theta)
            if tile.fresh:
                drawn += fresh_draws(model, tile, self.parameters, count, fresh_seed)
            with np.errstate(over="ignore"):
                if kind == "mean":
                    drawn = likelihood.mean(drawn)
                elif kind == "response":
                    drawn = likelihood.draw(drawn, tile, self.parameters, job[1])
            out[:, job[0]] = np.moveaxis(drawn, -1, 1)

        thread_map(fill, list(zip(spans, rng.spawn(len(spans)), strict=True)))
        return out
