"""The exact posterior, where it has a formula."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from regzoo.models.data.block import Block
from regzoo.models.data.linear_map import LinearMap
from regzoo.models.errors import ModelError, suggestion
from regzoo.models.likelihoods.base import SIGMA
from regzoo.models.limits import check_values
from regzoo.models.model import Model
from regzoo.models.terms.effects import Smooth
from regzoo.models.types import Array, Parameters

from ..exact.conjugate import conjugate
from ..exact.mixture import Mixture
from .bands import after_selection, coefficient_bounds, gaussian_bands, noise_share
from .curvature import covariance_root
from .display import Displayed
from .effects import fresh_variance, in_words, internal_names
from .fit import ByTerm, Fit, bounds_table, by_term, stacked, tails
from .sample import CHAINS, DRAWS, Sample


@dataclass(frozen=True, eq=False, repr=False)
class ClosedForm(Fit, Displayed):
    """A Normal, Student-t or matrix-t posterior, or a mixture of them over one scale or sigma."""

    model: Model

    @cached_property
    def _coef(self) -> Mixture:
        return self.marginals(self.model.coordinates.to_coef)

    def marginals(self, linear: LinearMap) -> Mixture:
        """Of a linear map of theta, by target and output."""
        return conjugate(self.model).marginals(linear)

    @cached_property
    def _sample(self) -> Sample:
        model, posterior = self.model, conjugate(self.model)
        logs, chol, theta = posterior.draw(CHAINS * DRAWS, np.random.default_rng(0))
        drawn = posterior.likelihood.noise_parameters(chol @ np.swapaxes(chol, 1, 2))
        drawn |= {term.scale_name: np.exp(logs) for term in model.predictor.learned}
        return Sample(theta, model.fixed | {own.name: drawn[own.name].reshape(len(theta), -1) for own in model.learned})

    def _answers_by_draws(self, linear: bool) -> bool:
        return not linear

    @property
    def mean(self) -> ByTerm:
        """The posterior mean of each coefficient; its centre, if the tails are too heavy for a mean."""
        return by_term(self.model, self._coef.mean, "mean")

    @property
    def sd(self) -> ByTerm:
        """The posterior sd of each coefficient, which is infinite with very few rows to spare."""
        return by_term(self.model, self._coef.sd, "sd")

    def interval(self, prob: float = 0.89) -> pd.DataFrame:
        """`lower` and `upper` bounds of each coefficient's equal-tailed credible interval."""
        return bounds_table(self.model, *coefficient_bounds(self.model, self._coef, tails(prob)))

    @property
    def _coef_sd(self) -> ByTerm:
        return self.sd

    def _coef_covariance(self) -> Array:
        model, posterior, coef = self.model, conjugate(self.model), self._coef
        count = max(coef.mean.size, model.size)
        check_values(f"The covariance of {count:,} coefficients", 3 * count**2, "Use .sd.")
        logs, weights = posterior.nodes
        scatters = posterior.likelihood.restrict(posterior.system.scatter(posterior.strength(logs)))
        apart = np.swapaxes(coef.centre - coef.mean, 1, 2).reshape(len(logs), -1)
        total = (apart.T * weights) @ apart
        for weight, log, noise, scatter in zip(weights, logs, posterior.noise(logs), scatters, strict=True):
            precision = np.zeros(model.size)
            for term in (term for term in model.predictor.terms if term.proper):
                scale = term.own_scale({term.scale_name: np.exp(log)})
                precision[term.span] = (1.0 if term.relative else noise[0]) / scale**2
            root = model.coordinates.to_coef(covariance_root(model.least_squares, precision))
            between_targets = np.diag(noise) if np.isinf(posterior.dof) else scatter * noise[0] / scatter[0, 0]
            inflation = 1 / (1 - 2 / posterior.dof) if posterior.dof > 2 else np.nan
            total += weight * inflation * np.kron(root.T @ root, between_targets)
        # Where a variance is infinite, there is no covariance.
        heavy = np.flatnonzero(np.isinf(coef.sd.T))
        total[heavy], total[:, heavy], total[heavy, heavy] = np.nan, np.nan, np.inf
        return total

    def density(self, term: str, values: Any, target: str | None = None) -> Array:
        """One coefficient's marginal posterior density at `values`."""
        model, whole = self.model, self._coef
        for name, known in ((term, list(model.terms)), (target or model.targets[0], model.targets)):
            if name not in known:
                raise ModelError(f"The model has no {name!r}. {suggestion(name, known)}")
        at = (slice(None), model.targets.index(target) if target else 0, [list(model.terms).index(term)])
        return Mixture(whole.weights, whole.centre[at], whole.square[at], whole.dof).density(np.atleast_1d(values))

    @property
    def log_evidence(self) -> float | None:
        """log p(y). None if any prior is improper, since it then has an arbitrary constant; see `bayes_factor`."""
        priors = [*(term.prior for term in self.model.predictor.terms), *(own.value for own in self.model.learned)]
        return conjugate(self.model).log_evidence if all(prior.proper for prior in priors) else None

    @property
    def parameters(self) -> dict[str, Any]:
        """The posterior means of `sigma` and of a learned `scale`."""
        model, posterior = self.model, conjugate(self.model)
        sigma, (logs, weights) = posterior.sigma_mean(), posterior.nodes
        by_target = posterior.likelihood.covariance != "isotropic"
        means = {SIGMA: pd.Series(sigma, model.targets) if by_target else float(sigma[0])}
        if posterior.over and not posterior.over_sigma and posterior.over.name not in internal_names(model):
            parts = weights * np.exp(logs)
            means[posterior.over.name] = float(parts.sum()) if parts[-1] < 1e-6 * parts.sum() else np.inf
        return means

    @property
    def family(self) -> str:
        """The kind of distribution, in words."""
        posterior = conjugate(self.model)
        name = "Matrix-t" if posterior.likelihood.covariance == "full" else "Student-t"
        name = "Normal" if np.isinf(posterior.dof) else f"{name} with {posterior.dof:,.0f} degrees of freedom"
        if not posterior.over:
            return name
        return f"{name}, averaged over {in_words(self.model, posterior.over.name)} by quadrature"

    @property
    def theta_centre(self) -> Array:
        posterior = conjugate(self.model)
        logs, weights = posterior.nodes
        return np.tensordot(weights, posterior.system.mean(posterior.strength(logs)), 1)

    def _at_nodes(self, sigma_ratio: float = 1.0) -> Parameters:
        posterior = conjugate(self.model)
        logs = posterior.nodes[0]
        over = {posterior.over.name: np.exp(logs)[:, None]} if posterior.over else {}
        return over | {SIGMA: sigma_ratio * np.sqrt(posterior.noise(logs))}

    def _weighted_parameters(self) -> tuple[Array, Parameters]:
        posterior = conjugate(self.model)
        return posterior.nodes[1], self._at_nodes(posterior.sigma_ratio)

    def _variance_left(self, term: Smooth) -> float:
        own = conjugate(self.model).marginals(LinearMap(sparse.eye_array(self.model.size, format="csr")[term.index]))
        return float(own.weights @ (own.square / term.spread(self._at_nodes()) ** 2).sum(axis=(1, 2)))

    def _predictor(self, levels: tuple[float, float]) -> Callable[[Block], Array]:
        model, marginals = self.model, conjugate(self.model).marginals

        def predict(tile: Block) -> Array:
            design = LinearMap(tile.columns.matrix)
            mean = after_selection(model, tile, marginals(design))
            observation = after_selection(model, tile, marginals(design, noise_share(tile)))
            if tile.fresh:
                fresh = np.atleast_2d(fresh_variance(model, tile, self._at_nodes()))[:, None]
                mean, observation = (replace(own, square=own.square + fresh) for own in (mean, observation))
            return gaussian_bands(mean, observation, levels, tile)

        return predict

    def contents(self) -> tuple[str, list[pd.DataFrame], list[str]]:
        table = pd.DataFrame({"mean": stacked(self.mean), "sd": stacked(self.sd)}).join(self.interval())
        evidence = "" if self.log_evidence is None else f" Log evidence {self.log_evidence:,.3f}."
        return "Closed form", [table, *self._effect_tables()], [f"{self.family}. Intervals hold 89%.{evidence}"]
