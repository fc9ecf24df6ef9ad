"""Which prior each column has."""

from dataclasses import dataclass, fields, is_dataclass

import numpy as np

from ..errors import ModelError
from ..priors import CoefficientPrior, Normal, PerTerm, PositivePrior
from ..types import Array
from .linear import Needs


@dataclass(frozen=True, eq=False)
class Assignment:
    """`number` gives each column's place among `priors`. Each of those becomes a term."""

    priors: list[CoefficientPrior]
    number: Array
    # Whether the user named the column, or its term, to give it that prior.
    named: Array

    @classmethod
    def of(cls, prior: CoefficientPrior | PerTerm, names: list[str], owners: list[str]) -> "Assignment":
        if not isinstance(prior, PerTerm):
            return cls([prior] if names else [], np.zeros(len(names), int), np.zeros(len(names), bool))
        entries = prior.entries(names, owners)
        priors: list[CoefficientPrior] = []
        numbers = {}
        for entry in dict.fromkeys(entries):
            own = prior.prior_of(entry)
            # Equal priors can be one only if their coefficients are independent, with nothing learned to share.
            independent = own.has_mode and own.scale is not None and not isinstance(own.scale, PositivePrior)
            if independent and own in priors:
                numbers[entry] = priors.index(own)
            else:
                numbers[entry] = len(priors)
                priors.append(own)
        named = np.array([entry is not None for entry in entries], dtype=bool)
        return cls(priors, np.array([numbers[entry] for entry in entries], dtype=int), named)

    def needs(self, standardize: bool) -> Needs:
        per_sd = np.array([prior.per == "sd" if prior.per else standardize for prior in self.priors], dtype=bool)
        # A prior per unit is about the user's own contrasts, so its levels are not to be exchangeable.
        symmetric = [isinstance(prior, Normal) and not prior.loc and prior.per != "unit" for prior in self.priors]
        symmetry = np.where(np.array(symmetric, dtype=bool) & standardize, np.arange(len(self.priors)), -1)
        return Needs(per_sd[self.number], symmetry[self.number])

    def require_units(self, names: list[str], sd: Array) -> None:
        """A number given for a named term could be meant for one unit of it or for one sd."""
        for at in np.flatnonzero(self.named):
            prior = self.priors[self.number[at]]
            takes_units = is_dataclass(prior) and any(field.name == "per" and field.init for field in fields(prior))
            if takes_units and prior.per is None and isinstance(prior.scale, int | float | np.number):
                raise ModelError(
                    f"The prior of {names[at]!r} must say its units. With per='unit', the effect of one unit of it is "
                    f"{prior.loc:g} ± {prior.scale:g}. With per='sd', that is the effect of one sd, "
                    f"{sd[at]:.4g} units, and one unit's is {prior.loc / sd[at]:.3g} ± {prior.scale / sd[at]:.3g}. "
                    f"Add one of these to {type(prior).__name__}()."
                )
