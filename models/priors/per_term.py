"""Different priors for different terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import ModelError, suggestion
from .base import CoefficientPrior, PositivePrior


@dataclass(frozen=True)
class PerTerm:
    """A prior for each named term, and a default for the rest.

    A plain dict passed as `prior=` means the same, with the preset's own prior as the default.

    Args:
        terms: Priors by term, such as `"age"` or `"island[T.Dream]"`. The name of a categorical
            predictor or a spline stands for all its columns. Each entry that learns a scale has its own.
        default: The prior of every other term.
    """

    terms: Mapping[str, CoefficientPrior]
    default: CoefficientPrior | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "terms", dict(self.terms))

    def entries(self, columns: Sequence[str], owners: Sequence[str]) -> list[str | None]:
        """For each column, the name under which its prior is given. `owners` names the term of each column."""
        known = dict.fromkeys([*columns, *owners])
        for name in self.terms:
            if name not in known:
                remedy = "Use intercept_prior=." if name == "Intercept" else suggestion(str(name), known)
                raise ModelError(f"A prior was given for {name!r}, which is not a term. {remedy}")
        return [
            next((name for name in names if name in self.terms), None) for names in zip(columns, owners, strict=True)
        ]

    def prior_of(self, entry: str | None) -> CoefficientPrior:
        if entry is None:
            return coefficient_prior("The default prior", self.default)
        return coefficient_prior(f"The prior of {entry!r}", self.terms[entry])


def coefficient_prior(name: str, prior: object) -> CoefficientPrior:
    if isinstance(prior, CoefficientPrior):
        return prior
    if isinstance(prior, PositivePrior):
        raise ModelError(
            f"{name} is {prior!r}, which is for positive quantities such as scale= and sigma=. "
            f"To force coefficients to be positive, use Custom({type(prior).__name__!r}, ...)."
        )
    raise ModelError(f"{name} must be one of regzoo.priors, such as Normal(1), not {prior!r}.")
