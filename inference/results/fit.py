"""What every result can do: predict, and rank its standardized coefficients."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regzoo.models.data.block import Block
from regzoo.models.data.partitioned import as_frame, is_dask
from regzoo.models.data.rows import AbsentRows
from regzoo.models.errors import ModelError
from regzoo.models.formula.encoder import which_levels
from regzoo.models.limits import probability
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..exact.mixture import Mixture
from .effects import EffectResults
from .sample import Sample

PREDICTED = ["mean", "mean_lower", "mean_upper", "lower", "upper"]

type ByTerm = Any  # a Series, or for several targets a DataFrame


def by_term(model: Model, values: Array, name: str, terms: pd.Index | None = None) -> ByTerm:
    """Label an array that is target by term."""
    terms = model.terms if terms is None else terms
    values = np.array(values, dtype=float).reshape(len(model.targets), len(terms))
    if model.likelihood.multivariate:
        return pd.DataFrame(values.T, terms, pd.Index(model.targets, name="target"))
    return pd.Series(values[0], terms, name=name)


def stacked(values: ByTerm) -> pd.Series:
    """One row for each term, or each term and target."""
    return values.stack() if isinstance(values, pd.DataFrame) else values


def tails(prob: float) -> tuple[float, float]:
    tail = (1 - probability("prob", prob)) / 2
    return tail, 1 - tail


class Fit(EffectResults):
    @abstractmethod
    def _predictor(self, levels: tuple[float, float]) -> Callable[[Block], Array]:
        """A function for the five predicted numbers, by target and row, for a tile of designed rows."""

    @property
    @abstractmethod
    def _sample(self) -> Sample:
        """Its own draws, or else draws from the distribution that its intervals come from, the same each time."""

    @abstractmethod
    def _answers_by_draws(self, linear: bool) -> bool:
        """Whether a function of theta is summarised from `_sample`. If not, its gradient goes to `marginals`."""

    @staticmethod
    def _spread(marginal: Mixture) -> Array:
        """What is reported as the `sd`."""
        return marginal.sd

    @property
    def _numbers_per_row(self) -> int:
        """Roughly how much memory predicting one row takes."""
        return 200 if self.model.coordinates.levels is None else 8

    def predict(
        self,
        new: Any = None,
        prob: float = 0.89,
        *,
        offset: Any = None,
        weights: Any = None,
        trials: Any = None,
        new_levels: bool = False,
        effects: bool = True,
    ) -> Any:
        """Predict new rows, or the training rows if there are none.

        Args:
            new: A table, whose columns are matched by name, or a matrix, matched by position.
            prob: The probability of each equal-tailed interval.
            offset: For each new row, if the model's offset was given as an array.
            weights: The same. Without them or their column, each new row has weight 1.
            trials: The same. Without them or their column, each new row is one trial, or the model's one number.
            new_levels: Allow levels of a grouping factor that the fit never saw, and average over their effects.
            effects: False sets all group effects to zero, and then needs no grouping columns.

        Returns:
            A DataFrame on the index of `new`. `mean` is the expected response (for Bernoulli, the
                probability), between `mean_lower` and `mean_upper`. A new observation falls between `lower`
                and `upper`. Rows with a missing value give NaN. For several targets the columns are
                (statistic, target). For a Dask collection, the result is a lazy Dask DataFrame.
        """
        model, levels, per_row = (
            self.model,
            tails(prob),
            {"offset": offset, "weights": weights, "trials": trials},
        )
        columns = pd.MultiIndex.from_product([PREDICTED, model.targets]) if model.likelihood.multivariate else PREDICTED
        known = which_levels(new_levels, effects)
        if is_dask(new):
            if any(value is not None and not np.isscalar(value) for value in per_row.values()):
                raise ModelError("For partitioned data, the model must name its offset, weights and trials as columns.")
            frame = as_frame(new)
            model.encoder.new_rows(frame._meta, per_row, known)
            meta = pd.DataFrame(index=frame._meta.index, columns=columns, dtype=float)
            options = per_row | {"prob": prob, "new_levels": new_levels, "effects": effects}
            return frame.map_partitions(partial(self._portable().predict, **options), meta=meta)
        block, index, complete = model.rows_or_new(new, per_row, "Predicting the training rows", known)

        predictor = self._predictor(levels)

        def predict_tile(tile: Block) -> Array:
            with np.errstate(divide="ignore", over="ignore"):
                return predictor(model.coordinates.designed(tile)).reshape(len(columns), len(tile)).T

        table = np.full((len(index), len(columns)), np.nan)
        if len(block):
            table[complete] = np.vstack(
                block.collect(predict_tile, 2**17 // (self._numbers_per_row + model.coordinates.dense_size) + 1)
            )
        return pd.DataFrame(table, index, columns)

    def _portable(self) -> "Fit":
        """This result without its model's rows, to be sent to workers."""
        return replace(self, model=replace(self.model, rows=AbsentRows()))  # type: ignore[type-var]

    def weights(self) -> ByTerm:
        """The change in the linear predictor for one sd of each term, largest in size first.

        A product or a power is taken of centred inputs, so no weight depends on where a column has its zero.
        """
        model, start = self.model, int(self.model.intercept)
        values = model.coordinates.to_weights(self.theta_centre)[:, start:]
        size = np.abs(values / np.where(model.response_sd > 0, model.response_sd, 1.0)[:, None]).max(axis=0)
        return by_term(model, values, "weight", model.terms[start:]).iloc[np.argsort(-size, kind="stable")]
