"""Whether the draws can be trusted, in numbers and in words."""

from dataclasses import dataclass

import pandas as pd

from regzoo.models.errors import printable

LARGEST_R_HAT = 1.01
LEAST_ESS = 400


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """The checks on a run. Print it to read them in words.

    Attributes:
        table: For each parameter, `mcse_mean`, `ess_bulk`, `ess_tail` and `r_hat`.
        divergences: How many trajectories diverged.
        contradictions: What is known of the posterior apart from the draws, and tells against them.
    """

    table: pd.DataFrame
    divergences: int
    chains: int
    draws: int
    independent: bool
    contradictions: tuple[str, ...] = ()

    @property
    def r_hat(self) -> float:
        """The largest over all parameters."""
        return float(self.table["r_hat"].max())

    @property
    def ess_bulk(self) -> float:
        """The least over all parameters."""
        return float(self.table["ess_bulk"].min())

    @property
    def ess_tail(self) -> float:
        """The least over all parameters."""
        return float(self.table["ess_tail"].min())

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    @property
    def problems(self) -> list[str]:
        """Each failed check, with what it means and what to do."""
        found, total = list(self.contradictions), self.chains * self.draws
        if self.divergences:
            found.append(
                f"{self.divergences:,} of {total:,} draws diverged: the sampler met a region too sharply curved to "
                "explore, so the draws may be biased. A tighter prior smooths such a region."
            )
        if self.table["r_hat"].isna().any():
            return [
                *found,
                "The chains are too short, or never moved, so convergence cannot be judged. Ask for more draws.",
            ]
        if self.r_hat > LARGEST_R_HAT and not self.independent:
            # Rounding must not bring it down to the limit that it is said to be above.
            r_hat = max(self.r_hat, LARGEST_R_HAT + 0.001)
            found.append(
                f"The chains disagree about {self.table['r_hat'].idxmax()!r} (R-hat {r_hat:.3f}, above "
                f"{LARGEST_R_HAT}), so they have not settled on one distribution. Ask for more draws."
            )
        for column, what in (("ess_bulk", "means"), ("ess_tail", "intervals")):
            least = total if self.independent else self.table[column].min()
            if least < LEAST_ESS:
                least = min(least, LEAST_ESS - 1)
                found.append(
                    f"The {total:,} draws of {self.table[column].idxmin()!r} are worth about {least:,.0f} "
                    f"independent ones ({column[4:]} ESS, below {LEAST_ESS}), so its {what} are rough. "
                    "Ask for more draws."
                )
        return found

    def __repr__(self) -> str:
        passed = (
            f"All checks passed: R-hat at most {self.r_hat:.3f}, bulk ESS at least {self.ess_bulk:,.0f}, "
            f"tail ESS at least {self.ess_tail:,.0f}, and no divergences."
        )
        return printable(" ".join(self.problems) or passed)
