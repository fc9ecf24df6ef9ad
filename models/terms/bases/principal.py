"""The leading principal components of the predictors."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from ...errors import ModelError
from ...limits import finite_number, whole_number
from .base import Axes, Basis, Components, Scatter, scaling

# A component this much shorter than the first is rounding error.
_NEGLIGIBLE = 1e-11


@dataclass(frozen=True)
class PrincipalComponents(Basis):
    """Scores on the leading components. Loadings have length 1, so with all of them a prior is unchanged.

    Args:
        components: A count, or a share of the variance above 0 and at most 1.0.
    """

    components: int | float = 0.95

    mixes_columns = True

    def __post_init__(self) -> None:
        if isinstance(self.components, Integral):
            whole_number("components", self.components)
        elif not 0 < finite_number("components", self.components) <= 1:
            raise ModelError(f"components must be a whole number or a share up to 1.0, not {self.components}.")

    def axes(self, terms: list[str], scatter: Scatter) -> Axes:
        scale = 1 / scatter.sd if scatter.standardize else np.ones_like(scatter.sd)
        root = scatter.root if scatter.centred else np.vstack([scatter.root, scatter.mean])
        _, lengths, directions = np.linalg.svd(root * scale, full_matrices=False)
        lengths = lengths[lengths > _NEGLIGIBLE * lengths.max(initial=0)]
        share = lengths**2 / np.sum(lengths**2)
        if isinstance(self.components, Integral):
            count = int(self.components)
        else:
            count = int(np.searchsorted(np.cumsum(share), self.components - 1e-12)) + 1
        if count > len(lengths):
            raise ModelError(
                f"components={self.components} asks for too many: the predictors vary in only "
                f"{len(lengths):,} independent directions."
            )
        loadings = directions[:count].T
        # The sign of a component is arbitrary, so make its first large loading positive.
        leading = np.argmax(np.abs(loadings) > 0.999 * np.abs(loadings).max(axis=0), axis=0)
        loadings = loadings * np.sign(loadings[leading, np.arange(count)])

        names = [f"PC{at + 1}" for at in range(len(lengths))]
        variance = {"variance": lengths**2, "share": share, "cumulative": np.cumsum(share)}
        components = Components(
            pd.DataFrame(loadings, terms, names[:count]),
            pd.DataFrame(variance | {"kept": np.arange(len(names)) < count}, names),
        )
        to_terms = scale[:, None] * loadings
        meaning = (
            f"{count} of {len(names)} principal components ({share[:count].sum():.1%} of the variance) "
            f"of the predictors, {scaling(scatter)}"
        )
        return Axes(names[:count], to_terms, to_terms, scatter.sd[:, None] * to_terms, meaning, components)
