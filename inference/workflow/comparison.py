"""All the answers, side by side."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from regzoo.models.beside import beside_coef
from regzoo.models.errors import ConvergenceWarning, NoAnswerError, require, warn
from regzoo.models.model import Model

from ..answers.estimates import closed_form, laplace_approximation, map_estimate, mle
from ..answers.routes import require_method
from ..answers.sampling import Seed, contradicted, run_engines
from ..exact import conjugate
from ..results.closed_form import ClosedForm
from ..results.display import Displayed
from ..results.estimate import Approximation, Estimate
from ..results.fit import ByTerm, Fit, stacked
from ..results.posterior import Posterior
from .contradictions import contradictions

ANSWERS = {
    "mle": "MLE",
    "map": "MAP",
    "closed_form": "Closed form",
    "laplace": "Laplace approximation",
    "posterior": "Posterior",
}
_HEADINGS = {
    "mle": "MLE",
    "mle_stderr": "(se)",
    "map": "MAP",
    "closed_form": "closed form",
    "closed_form_sd": "(sd)",
    "laplace_approx": "Laplace approx.",
    "laplace_approx_sd": "(sd)",
    "posterior_mean": "posterior",
    "posterior_sd": "(sd) ",
    "gap_mcse": "gap/MCSE",
}


def compare(
    model: Model | Posterior,
    seed: Seed = None,
    *,
    method: str = "auto",
    draws: int = 1000,
    chains: int = 4,
    penalty: float | str | None = None,
    stderr: Literal["model", "robust"] | None = None,
    cluster: Any = None,
    reml: bool = False,
    progress: bool = True,
) -> "Comparison":
    """The MLE, the MAP, the closed form and the posterior. An answer that does not exist leaves its reason.

    Args:
        model: The model, or a posterior whose draws to use.
        seed: For the draws.
        method: By default the draws come from a Markov chain, never from the closed form, so that
            agreement between the two means something. "nuts" runs NUTS on the PyMC graph.
        draws: As in `sample`.
        chains: As in `sample`.
        penalty: As in `map_estimate`.
        stderr: As in `mle`. Sandwich errors get the column `mle_stderr` in the table.
        cluster: As in `mle`.
        reml: As in `mle`.
        progress: As in `sample`.
    """
    sampled, model = (model, model.model) if isinstance(model, Posterior) else (None, model)
    require(model, Model)
    require_method(method)
    reasons = {}

    def attempt(name: str, answer: Callable[[], Any]) -> Any:
        try:
            return answer()
        except NoAnswerError as error:
            reasons[name] = str(error)
            return None

    likelihood = attempt("mle", lambda: mle(model, stderr, cluster, reml=reml))
    mode = attempt("map", lambda: map_estimate(model, penalty))
    exact = attempt("closed_form", lambda: closed_form(model))
    laplace = attempt("laplace", lambda: laplace_approximation(mode)) if mode and conjugate.obstacle(model) else None
    posterior = sampled or attempt(
        "posterior", lambda: run_engines(model, method, draws, chains, seed, True, progress, by_markov_chain=True)
    )
    comparison = Comparison(model, likelihood, mode, exact, laplace, posterior, reasons)
    if posterior and (found := contradictions(posterior, mode, exact)):
        warn(" ".join(found), ConvergenceWarning)
        return replace(comparison, posterior=contradicted(posterior, found))
    return comparison


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """The result of `compare`.

    Attributes:
        model: The model.
        mle: The MLE, or None if there is none; and likewise `map`, `closed_form`, `laplace` and `posterior`.
        reasons: Why, for each answer that is None.
    """

    model: Model
    mle: Estimate | None
    map: Estimate | None
    closed_form: ClosedForm | None
    laplace: Approximation | None
    posterior: Posterior | None
    reasons: dict[str, str]

    @property
    def _has_sandwich(self) -> bool:
        """Such errors are shown, since no other answer's sd stands in for them."""
        return self.mle is not None and (self.mle.sandwich_root is not None or self.model.has_sampling_weights)

    @property
    def problems(self) -> list[str]:
        """Each failed check: those of the draws, and any way in which the other answers contradict them."""
        return self.posterior.diagnostics.problems if self.posterior else []

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    @property
    def table(self) -> pd.DataFrame:
        """A row for each coefficient, with NaN for an answer that does not exist.

        `gap_mcse` is the mean of the draws less the closed form's, in Monte Carlo standard errors.
        """
        model, exact, posterior = self.model, self.closed_form, self.posterior
        columns = {
            "mle": self.mle and self.mle.coef,
            **({"mle_stderr": self.mle.stderr} if self.mle and self._has_sandwich else {}),
            "map": self.map and self.map.coef,
            "closed_form": exact and exact.mean,
            "closed_form_sd": exact and exact.sd,
            **({"laplace_approx": self.laplace.mean, "laplace_approx_sd": self.laplace.sd} if self.laplace else {}),
            "posterior_mean": posterior and posterior.mean,
            "posterior_sd": posterior and posterior.sd,
        }
        index = model.terms
        if model.coef_columns is not None:
            index = pd.MultiIndex.from_product([model.terms, model.coef_columns])
        table = pd.DataFrame(
            {name: np.nan if v is None else stacked(v).to_numpy() for name, v in columns.items()}, index
        )
        error = posterior.diagnostics.table["mcse_mean"].to_numpy()[: len(table)] if posterior else np.nan
        return table.assign(gap_mcse=(table["posterior_mean"] - table["closed_form"]) / error)

    @property
    def parameters(self) -> pd.DataFrame:
        """The same for further predictors' coefficients, cutpoints, sigma and the like: modes, and posterior means."""

        def spread_out(values: dict[str, Any]) -> dict[str, float]:
            flat: dict[str, float] = {}
            for own in self.model.learned:
                if own.name in values:
                    labels = [f"{own.name}[{label}]" for label in own.labels] or [own.name]
                    flat |= dict(zip(labels, np.ravel(values[own.name]).tolist(), strict=False))
            return flat

        fits = {"mle": self.mle, "map": self.map, "closed_form": self.closed_form}
        columns = {
            name: pd.Series(_beside_rows(fit) | spread_out(fit.parameters) | _group_rows(fit), dtype=float)
            for name, fit in fits.items()
            if fit
        }
        if self.laplace and beside_coef(self.model):
            approximate = self.laplace.summary().iloc[len(self.laplace._coef_labels) :]
            columns |= {"laplace_approx": approximate["mean"], "laplace_approx_sd": approximate["sd"]}
        if self.posterior:
            drawn = self.posterior.summary().iloc[len(self.posterior._coef_labels) :]
            drawn = drawn.rename(index=lambda label: label.removesuffix(" (parameter)"))
            columns |= {"posterior_mean": drawn["mean"], "posterior_sd": drawn["sd"]}
        rows = list(dict.fromkeys(label for column in reversed(columns.values()) for label in column.index))
        return pd.DataFrame(columns, rows)

    @property
    def notes(self) -> list[str]:
        """How the answers were reached, and why any is missing."""
        notes = []
        for reason in dict.fromkeys(self.reasons.values()):
            names = " and ".join(ANSWERS[name] for name in self.reasons if self.reasons[name] == reason)
            # The draws are in the table already.
            reason = re.sub(r" Use sample\(\).*", "", reason)
            notes.append(reason if names.casefold() in reason.split(":")[0].casefold() else f"{names}: {reason}")
        if self.mle and self.mle.note and (self.model.predictor.effects or self._has_sandwich):
            notes.append(f"MLE: {self.mle.note}")
        if (mode := self.map) and isinstance(mode.penalty, float) and mode.penalty > 0:
            notes.append(f"MAP: penalty {mode.penalty:.4g}. {mode.note or ''}".strip())
        elif mode and mode.note:
            notes.append(f"MAP: {mode.note}")
        if self.closed_form:
            notes.append(f"Closed form: {self.closed_form.family}.")
        if self.laplace:
            notes.append("Laplace approximation: a Normal at the MAP. It is an approximation, not the posterior.")
        if self.posterior:
            checks = self.posterior.diagnostics
            notes.append(f"Posterior: {checks.chains} x {checks.draws:,} draws by {self.posterior.method}. {checks}")
        return notes

    @property
    def best(self) -> Fit:
        """The fullest answer that exists: the draws, or else the closed form, the MAP or the MLE."""
        if found := self.posterior or self.closed_form or self.map or self.mle:
            return found
        raise NoAnswerError(self.reasons["posterior"])

    def predict(self, new: Any = None, prob: float = 0.89, **rows: Any) -> Any:
        """The predictions of `best`."""
        return self.best.predict(new, prob, **rows)

    def draws(self, new: Any = None, kind: str = "mean", **rows: Any) -> Any:
        """The draws of `best`."""
        return self.best.draws(new, kind, **rows)

    @property
    def coef(self) -> ByTerm:
        """The coefficients of `best`."""
        return self.best.coef

    @property
    def coef_cov(self) -> pd.DataFrame:
        """Their covariance."""
        return self.best.coef_cov

    def interval(self, prob: float = 0.89) -> pd.DataFrame:
        """Their intervals."""
        return self.best.interval(prob)

    def summary(self, prob: float = 0.89) -> pd.DataFrame:
        """The summary of `best`."""
        return self.best.summary(prob)

    def weights(self) -> ByTerm:
        """The ranked weights of `best`."""
        return self.best.weights()

    def contents(self) -> tuple[str, list[pd.DataFrame], list[str]]:
        table = self.table
        table["gap_mcse"] = table["gap_mcse"].map("{:+.1f}".format, na_action="ignore")
        if isinstance(table.index, pd.MultiIndex):
            table.index = pd.Index([f"{term}[{target}]" for term, target in table.index])
        parameters = self.parameters.reindex(columns=table.columns)
        is_known = table.notna().any() | parameters.notna().any()
        shown = [name for name in table.columns if name in ("mle", "map") or is_known[name]]
        table = pd.concat([table, parameters.astype(object).fillna("")])
        return "Answers", [table[shown].rename(columns=_HEADINGS)], self.notes


def _beside_rows(fit: Fit) -> dict[str, float]:
    rows: dict[str, float] = {}
    for own in beside_coef(fit.model).values():
        rows |= dict(zip(own.rows, own(fit.theta_centre, fit._weighted_parameters()[1]), strict=True))
    return rows


def _group_rows(fit: Fit) -> dict[str, float]:
    parts = fit.group_sd, fit.group_corr, fit.smooth_sd
    return {f"{own.name}[{label}]": value for own in parts for label, value in own.items()}
