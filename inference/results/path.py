"""The MAP over a grid of penalties."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regzoo.models.likelihoods import Gaussian
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..optimize.penalty import l1_l2, tuned_group
from .display import Displayed
from .estimate import Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Path(Displayed):
    """The result of `path`.

    Attributes:
        model: The model.
        penalties: One for each row of `coef`.
    """

    model: Model
    penalties: Array
    theta: Array

    def _table(self, values: Array, terms: pd.Index) -> pd.DataFrame:
        if self.model.likelihood.multivariate:
            terms = pd.MultiIndex.from_product([terms, self.model.targets], names=["term", "target"])
        index = pd.Index(self.penalties, name="penalty")
        return pd.DataFrame(np.swapaxes(values, 1, 2).reshape(len(index), -1) + 0.0, index, terms)

    @property
    def coef(self) -> pd.DataFrame:
        """A row for each penalty and a column for each term, in the user's units."""
        return self._table(self.model.coordinates.to_coef(self.theta), self.model.terms)

    def weights(self) -> pd.DataFrame:
        """The same for the standardized slopes."""
        start = int(self.model.intercept)
        return self._table(self.model.coordinates.to_weights(self.theta)[..., start:], self.model.terms[start:])

    @property
    def scale(self) -> pd.Series:
        """The prior's `scale` that gives each penalty, with sigma at its joint mode (for the first target)."""
        model, group = self.model, tuned_group(self.model)
        l1, l2 = l1_l2(group)
        sigma = np.ones(len(self.penalties))
        if isinstance(model.likelihood, Gaussian) and "sigma" not in model.positives:
            sigma *= np.asarray(model.likelihood.sigma)
        elif isinstance(model.likelihood, Gaussian):
            gap, counted = np.abs(self.theta[:, 0, group.span] - group.prior.loc), bool(group.prior.relative)
            extra = counted * self.penalties * ((l1 + l2 * gap) * gap).sum(axis=1)
            sigma = np.sqrt(
                (model.factor.scatter(self.theta)[:, 0, 0] + extra) / (model.n + counted * len(group.index))
            )
        spread = sigma**2 / self.penalties if l1 else sigma / np.sqrt(self.penalties)
        return pd.Series(spread / sigma if group.prior.relative else spread, self.coef.index, name="scale")

    def at(self, penalty: float | str | None = None) -> Estimate:
        """The MAP at one penalty; by default the model's own."""
        from ..answers.estimates import map_estimate

        return map_estimate(self.model, penalty)

    def predict(self, new: Any = None, prob: float = 0.89, *, penalty: float | str | None = None, **rows: Any) -> Any:
        """`Estimate.predict` at one penalty; by default the model's own."""
        return self.at(penalty).predict(new, prob, **rows)

    def contents(self) -> tuple[str, list[pd.DataFrame], list[str]]:
        shown = self.coef.iloc[np.unique(np.linspace(0, len(self.penalties) - 1, 8).astype(int)), :60]
        table = shown.rename(index="{:.3g}".format).T
        return (
            "Path",
            [table],
            [f"Showing {len(shown)} of {len(self.penalties)} penalties; .coef has them all."],
        )
