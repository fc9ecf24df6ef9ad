"""A model as the plain arrays and counts that the compiled chain takes."""

from typing import Any, NamedTuple

import numpy as np

from regzoo.models.likelihoods import Augmented
from regzoo.models.model import Group, Model
from regzoo.models.priors import Density, PowerLaw
from regzoo.models.types import Array

from ...density.row_sums import design_block
from ...existence.proper import flat_index, prior_loc


class Problem(NamedTuple):
    """Coefficients are ordered: flat, then fixed Normal, then the scale mixture. All have their loc taken off."""

    columns: Array
    response: Array
    flat: int
    # For each fixed Normal coefficient, its prior variance; and for all but the flat, 1 if absolute.
    fixed_variance: Array
    absolute: Array
    free_rows: float
    # If sigma is conjugate, the degrees of freedom of its update; otherwise 0.
    sigma_dof: float
    # Metropolis moves in each sweep: of sigma and of the scale with the coefficients integrated out,
    # and of the scale with the latent variables integrated out.
    sigma_moves: int
    collapsed_moves: int
    centred_moves: int
    # Cheap rounds after each sweep that redraw the coefficients one at a time, and the latent variables.
    single_rounds: int
    # For a likelihood with a latent precision for each row: its pull and size. `response` is then
    # minus the part of eta that is known.
    pull: Array
    size: Array
    prior_constants: Array
    scale_constants: Array
    sigma_constants: Array


def problem_for(model: Model, fixed: list[Group], mixture: Group | None, order: Array) -> tuple[Problem, Array]:
    """And the point, in theta, from which the problem's coefficients are measured."""
    likelihood, loc, flat = model.likelihood, prior_loc(model), flat_index(model)
    pull = size = np.zeros(0)
    if isinstance(likelihood, Augmented):
        block = design_block(model)
        root, response = block.x, -(block.x @ loc) - (0 if block.offset is None else block.offset)
        pull, size = likelihood.augmentation(block) or (pull, size)
    else:
        # Start the flat coefficients at their least squares, so that a large mean costs no digits.
        root = model.factor.root
        loc[flat] = np.linalg.lstsq(root[:, flat], model.factor.residual(loc)[0])[0]
        response = model.factor.residual(loc)[0]

    def each(groups: list[Group], value: Any) -> Array:
        return np.array([value(group.prior) for group in groups for _ in group.index], dtype=float)

    absolute = each([*fixed, mixture] if mixture else fixed, lambda prior: not prior.relative)
    sigma, learned, free_rows = model.positives.get("sigma"), model.learned, float(model.n - len(flat))
    conjugate = isinstance(sigma, PowerLaw) and not absolute.any()
    centred = learned is not None and isinstance(learned.prior, Density)
    # Integrating the coefficients out costs a factorisation for each move, so do it only where it pays.
    pays = learned is not None and not (centred and model.well_informed(learned))
    problem = Problem(
        columns=np.ascontiguousarray(root[:, order].T),
        response=np.ascontiguousarray(response),
        flat=len(flat),
        fixed_variance=each(fixed, lambda prior: prior.scale**2),
        absolute=absolute,
        free_rows=free_rows,
        sigma_dof=free_rows - 1 - sigma.power if conjugate and isinstance(sigma, PowerLaw) else 0.0,
        sigma_moves=2 if sigma is not None and not conjugate else 0,
        collapsed_moves=pays * (3 if centred else 1),
        centred_moves=3 * centred,
        single_rounds=getattr(mixture and mixture.prior, "single_rounds", 0),
        pull=pull,
        size=size,
        prior_constants=_constants(mixture and mixture.prior),
        scale_constants=_constants(model.positives.get("scale")),
        sigma_constants=np.array([sigma.power]) if isinstance(sigma, PowerLaw) else _constants(sigma),
    )
    return problem, loc


def _constants(prior: Any) -> Array:
    return np.zeros(0) if prior is None else prior.constants
