"""The model as a PyMC graph: its definition."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .data.block import Block
from .data.linear_map import LinearMap
from .declaration import Declaration
from .funnel import well_informed
from .likelihoods import MvNormal
from .likelihoods.base import SIGMA
from .parameters import Parameter
from .priors import PositivePrior
from .terms.term import INTERCEPT, Term
from .types import Parameters, Tensor


def build_graph(model: Declaration, *, centred: bool = False) -> pm.Model:
    """Priors, linear predictor and observation. Unless all must be `centred`, terms are so only where that mixes well."""
    rows = model.rows.loaded("The PyMC graph, and so NUTS,")
    block, likelihood = model.coordinates.designed(rows.block), model.likelihood
    terms = model.predictor.terms
    with pm.Model(coords={"obs": model.observation_labels}, model=None) as graph:
        theta, parameters = declare_priors(model, [own.name for own in terms if centred or _mixes_centred(model, own)])
        eta = _linear_predictor(model, block, theta)
        if model.has_firth_prior:
            information = (graph["Z"].T * likelihood.information_graph(eta, block, parameters)) @ graph["Z"]
            pm.Potential("beta_jeffreys", 0.5 * pt.linalg.slogdet(information)[1])
        likelihood.observe(eta, block, parameters, dims=("obs", *_targets(model)))
    return graph


def declare_priors(
    model: Declaration, centred: Collection[str], pinned: Mapping[str, Any] | None = None
) -> tuple[Tensor, Parameters]:
    """Add the priors to the current graph, with constants in place of those `pinned`.

    Returns theta (coefficient by target) and the likelihood's parameters.
    """
    graph, pinned, terms = pm.modelcontext(None), pinned or {}, model.predictor.terms
    graph.add_coords({"term": list(model.terms), "coefficient": model.coordinates.names})
    graph.add_coords(dict.fromkeys(_targets(model), model.targets))
    parameters = {own.name: pinned[own.name] if own.name in pinned else _variable(own) for own in model.noise}

    parts = []
    for term in terms:
        own = pinned[term.name] if term.name in pinned else _coefficients(model, term, parameters, term.name in centred)
        parts.append(pt.as_tensor(own)[None] if term.name == INTERCEPT else own)
    order = np.argsort(np.concatenate([term.index for term in terms]))
    theta = pt.concatenate(parts) if np.all(np.diff(order) == 1) else pt.concatenate(parts)[order]
    theta = pm.Deterministic("theta", theta, dims=("coefficient", *_targets(model)))
    pm.Deterministic("coef", _apply(model.coordinates.to_coef, theta), dims=("term", *_targets(model)))
    return theta, parameters


def _mixes_centred(model: Declaration, term: Term) -> bool:
    return len(term) == 1 or not (term.learned or term.relative) or well_informed(model, term)


def _targets(model: Declaration) -> tuple[str, ...]:
    return ("target",) if model.predictor.width > 1 else ()


def _variable(parameter: Parameter) -> Tensor:
    if not parameter.learned:
        return np.float64(parameter.value)
    if parameter.dimension:
        pm.modelcontext(None).add_coord(parameter.dimension, list(parameter.labels))
    prior = parameter.value
    declare = prior.positive_variable if isinstance(prior, PositivePrior) else prior.standard_variable
    return declare(parameter.name, dims=parameter.dimension)


def _coefficients(model: Declaration, term: Term, parameters: Parameters, centred: bool) -> Tensor:
    prior, dims, scale = term.prior, _targets(model), _variable(term.scale)
    if term.name != INTERCEPT:
        dims = (term.name.replace("beta", "column"), *dims)
        pm.modelcontext(None).add_coord(dims[0], [model.coordinates.names[at] for at in term.index])
    if not model.predictor.shares_covariance(term):
        scale = scale * np.reshape(term.unit, (-1, *(1 for _ in dims[1:]))) if np.ndim(term.unit) else scale
        sigma = parameters[SIGMA] if term.relative else 1.0
        return prior.variable(term.name, scale, sigma, centred=centred, dims=dims or None)
    root = scale * MvNormal.noise_root_graph(parameters, model.predictor.width)
    if centred:
        return pm.MvNormal(term.name, mu=np.full(model.predictor.width, float(prior.loc)), chol=root, dims=dims)
    standard = prior.standard_variable(f"{term.name}_standard", dims=dims)
    return pm.Deterministic(term.name, prior.loc + standard @ root.T, dims=dims)


def _linear_predictor(model: Declaration, design: Block, theta: Tensor) -> Tensor:
    if design.indexed is None:
        eta = pm.Data("Z", design.x, dims=("obs", "coefficient")) @ theta
    else:
        dense, indexed = design.x.shape[1], design.indexed
        picked = theta[dense + pm.Data("Z_positions", indexed.positions, dims=("obs", "slot"))]
        values = pm.Data("Z_values", indexed.values, dims=("obs", "slot"))
        eta = pm.Data("Z", design.x, dims=("obs", "dense")) @ theta[:dense] + (picked.T * values.T).sum(axis=-2).T
    return eta if design.offset is None else (eta.T + design.offset).T


def _apply(linear: LinearMap, theta: Tensor) -> Tensor:
    if linear.matrix.ndim == 1:
        coef = (theta.T * linear.matrix).T
    elif isinstance(linear.matrix, np.ndarray):
        coef = linear.matrix @ theta
    else:
        entries = linear.matrix.tocoo()
        zeros = pt.zeros((len(linear), *(theta.shape[axis] for axis in range(1, theta.ndim))))
        coef = zeros[entries.row].inc((theta[entries.col].T * entries.data).T)
    return coef if linear.first_row is None else coef[0].set(linear.first_row @ theta)
