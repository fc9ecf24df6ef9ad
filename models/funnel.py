"""Whether the data keep a term's coefficients away from zero. If not, a learned scale has a funnel there."""

import numpy as np

from .data.least_squares import Factor
from .declaration import Declaration
from .terms.term import Term

# Twice the log Bayes factor that counts as far beyond doubt.
_DECISIVE = 30


def well_informed(model: Declaration, term: Term) -> bool:
    """By an F test of the term, as if the likelihood were Gaussian. Many-level factors are not tested, and fail."""
    factor, size = model.least_squares, model.size
    if model.n < 2 * size or not isinstance(factor, Factor):
        return False
    others = model.predictor.index(lambda other: other is not term)
    about_loc = factor.response - term.prior.loc * factor.root[:, term.span].sum(axis=1)
    joint = np.linalg.qr(np.hstack([factor.root[:, others], factor.root[:, term.span], about_loc.T]), mode="r")
    explained, left = joint[len(others) : size, size:], joint[size:, size:]
    with np.errstate(divide="ignore", invalid="ignore"):
        f = (explained**2).sum(axis=0) / (left**2).sum(axis=0) * (model.n - size) / len(term)
        # Twice the log Bayes factor of the best scale against zero, were the columns orthogonal.
        evidence = len(term) * (f - 1 - np.log(f))
    return bool(np.all((f > 1) & ~(evidence < _DECISIVE)))
