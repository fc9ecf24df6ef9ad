"""Draws from the posterior."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regzoo.models.data.block import Block
from regzoo.models.likelihoods import Location
from regzoo.models.model import Model
from regzoo.models.types import Array, Parameters

from ..linalg.covariance import chol_from
from .convergence import convergence_table
from .diagnostics import Diagnostics
from .display import Displayed
from .fit import ByTerm, Fit, by_term, tails
from .intervals import even_levels, observation_bounds, quantiles
from .trees import labelled_draws, tree

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fit, Displayed):
    """The result of `sample`.

    Attributes:
        model: The model that was sampled.
        method: The engine that made the draws.
        parameters: Draws of `sigma`, `scale`, `corr` and the like, by chain and draw.
    """

    model: Model
    method: str
    theta: Array
    parameters: dict[str, Array]
    stats: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def variables(self) -> dict[str, Array]:
        coef = self.model.coordinates.to_coef(self.theta)
        return {"coef": np.swapaxes(coef, 2, 3) if self.model.likelihood.multivariate else coef} | self.parameters

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws as an ArviZ DataTree, the same whatever the method."""
        groups = {"posterior": labelled_draws(self.model, self.variables, method=self.method)}
        if self.stats:
            groups["sample_stats"] = labelled_draws(self.model, self.stats)
        return tree(self.model, groups)

    @property
    def mean(self) -> ByTerm:
        """The posterior mean of each coefficient."""
        return by_term(self.model, self.variables["coef"].mean(axis=(0, 1)).T, "mean")

    @property
    def sd(self) -> ByTerm:
        """The posterior sd of each coefficient."""
        return by_term(self.model, self.variables["coef"].std(axis=(0, 1), ddof=1).T, "sd")

    @cached_property
    def scalars(self) -> tuple[list[str], Array]:
        """A label for each number that is drawn, and its draws by chain."""
        model, labels = self.model, []
        for name, draws in self.variables.items():
            if name == "coef":
                labels += (
                    [f"{term}[{t}]" for term in model.terms for t in model.targets]
                    if draws.ndim > 3
                    else list(model.terms)
                )
            elif draws.ndim > 2:
                labels += [f"{name}[{label}]" for label in (model.pairs if name == "corr" else model.targets)]
            else:
                labels.append(f"{name} (parameter)" if name in model.terms else name)
        values = np.concatenate([draws.reshape(*draws.shape[:2], -1) for draws in self.variables.values()], axis=2)
        return labels, np.ascontiguousarray(np.moveaxis(values, 2, 0))

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective sample sizes and divergences, and what they mean."""
        labels, values = self.scalars
        return Diagnostics(
            convergence_table(values).set_axis(labels),
            divergences=int(self.stats.get("diverging", np.zeros(0)).sum()),
            chains=values.shape[1],
            draws=values.shape[2],
            independent=self.method == "exact",
        )

    def summary(self, prob: float = 0.89) -> pd.DataFrame:
        """A row for each parameter: mean, sd, an equal-tailed interval, and the diagnostics. Unrounded."""
        labels, values = self.scalars
        flat = values.reshape(len(labels), -1)
        lower, upper = np.quantile(flat, tails(prob), axis=1)
        moments = {"mean": flat.mean(axis=1), "sd": flat.std(axis=1, ddof=1), "lower": lower, "upper": upper}
        return pd.DataFrame(
            moments | {name: column.to_numpy() for name, column in self.diagnostics.table.items()}, labels
        )

    @property
    def flat_theta(self) -> Array:
        return self.theta.reshape(-1, *self.model.shape)

    @cached_property
    def given(self) -> Parameters:
        """The positive parameters, fixed or drawn, as columns that broadcast against eta."""
        flat = {name: draws.reshape(len(self.flat_theta), -1) for name, draws in self.parameters.items()}
        if self.model.likelihood.multivariate:
            flat["chol"] = chol_from(flat["sigma"], flat.pop("corr", None), len(self.model.targets))
        return self.model.likelihood.parameters | flat

    @property
    def theta_centre(self) -> Array:
        return self.theta.mean(axis=(0, 1))

    @property
    def _numbers_per_row(self) -> int:
        return len(self.flat_theta) + self.model.size

    @cached_property
    def _by_draw(self) -> tuple[Parameters, list[Any]]:
        """The likelihood's parameters as vectors, and for each target one noise value for each draw."""
        likelihood, count = self.model.likelihood, len(self.flat_theta)
        given = {name: self.given[name] for name in likelihood.parameters}
        given = {name: value[:, 0] if np.ndim(value) else value for name, value in given.items()}
        if not isinstance(likelihood, Location):
            return given, [None]
        sigma = np.broadcast_to(self.given["sigma"], (count, len(self.model.targets)))
        return given, list(sigma.T * likelihood.noise_quantile(even_levels(count), given))

    def _predict(self, tile: Block, levels: tuple[float, float]) -> Array:
        likelihood, (given, noises), by_target = self.model.likelihood, self._by_draw, []
        theta = self.flat_theta.reshape(len(self.flat_theta), len(noises), -1)
        for target, noise in enumerate(noises):
            eta = tile.x @ theta[:, target].T
            if tile.offset is not None:
                eta += tile.offset[:, None]
            mean = likelihood.mean(eta).mean(axis=1)
            bounds = observation_bounds(likelihood, eta, tile, given, noise, levels, mean)
            by_target.append(np.vstack([mean, likelihood.mean(quantiles(eta, levels)), bounds]))
        return np.stack(by_target, axis=1)

    def contents(self) -> tuple[str, list[pd.DataFrame], list[str]]:
        table = self.summary()[["mean", "sd", "lower", "upper", "ess_bulk", "ess_tail", "r_hat"]]
        return f"Posterior ({self.method})", [table], ["Intervals hold 89%.", str(self.diagnostics)]
