"""The model as a PyMC graph: its definition.

`graph_by_term` has a variable for each term, and is what engines read. `build_graph` bundles those same variables
into `coef`, since PyMC can use draws only if they hold every free variable of the graph.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace

from .beside import beside_coef
from .data.block import Block
from .data.linear_map import LinearMap, as_dense
from .declaration import Declaration
from .funnel import well_informed
from .graph_bundle import Bundle
from .graph_rows import mapped, observe_rows, target_dims
from .likelihoods import MvNormal
from .likelihoods.base import SIGMA
from .parameters import Parameter
from .priors import LKJ, PositivePrior
from .recovery import coef_keeps_digits, theta_from_coef
from .terms.effects import Grouped
from .terms.term import Term
from .types import Parameters, Tensor


def build_graph(model: Declaration) -> pm.Model:
    """The graph whose free variables are those of a posterior's `.idata`."""
    design = _designed_rows(model)
    with pm.Model(model=None) as graph:
        _add_dimensions(model)
        parameters = {own.name: _reported_parameter(own) for own in model.learned}
        theta = _reported_theta(model, parameters)
        for term in model.predictor.terms:
            own = theta[term.index[0]] if _is_scalar(term) else theta[term.index]
            pm.Deterministic(term.name, own, dims=_term_dims(model, term) or None)
        observe_rows(model, design, theta, model.fixed | parameters)
    return graph


def graph_by_term(model: Declaration, *, centred: bool = False) -> pm.Model:
    """Unless all must be `centred`, terms are so only where that mixes well."""
    design = _designed_rows(model)
    with pm.Model(model=None) as graph:
        theta, parameters = declare_priors(model, _centred_terms(model, centred))
        observe_rows(model, design, theta, parameters)
    return graph


def declare_priors(
    model: Declaration, centred: Collection[str], pinned: Mapping[str, Any] | None = None
) -> tuple[Tensor, Parameters]:
    """Add the priors to the current graph, with constants in place of those `pinned`.

    Returns theta (coefficient by target) and the other parameters.
    """
    _add_dimensions(model)
    pinned = dict(pinned or {})
    learned = {own.name: _parameter(own) for own in model.learned if own.name not in pinned}
    parameters = model.fixed | pinned | learned
    theta = pm.Deterministic("theta", _theta(model, centred, parameters), dims=("coefficient", *target_dims(model)))
    _report(model, theta, parameters)
    return theta, parameters


def _report(model: Declaration, theta: Tensor, parameters: Parameters) -> None:
    """Adds `coef`, and what results give beside it."""
    coef, columns = mapped(model.coordinates.to_coef, theta), model.coef_columns
    if columns is None:
        pm.Deterministic("coef", coef, dims="term")
    else:
        pm.Deterministic("coef", coef.reshape((len(model.terms), len(columns))), dims=("term", columns.name))
    for own in beside_coef(model).values():
        values = mapped(own.linear, theta)
        values = own.ordinal.cutpoints_graph(-values, parameters) if own.ordinal else values
        pm.Deterministic(own.name, values, dims=own.labels.name)


def _designed_rows(model: Declaration) -> Block:
    return model.coordinates.designed(model.rows.loaded("The PyMC graph, and so NUTS,").block)


def _add_dimensions(model: Declaration) -> None:
    _add_dimension("term", list(model.terms))
    _add_dimension("coefficient", model.coordinates.names)
    for labels in (model.coef_columns, *(own.labels for own in beside_coef(model).values())):
        if labels is not None:
            _add_dimension(labels.name, labels)
    for own in model.learned:
        if own.dimension:
            _add_dimension(own.dimension, own.labels)
    for term in model.predictor.terms:
        if not _is_scalar(term):
            _add_dimension(_term_dims(model, term)[0], [model.coordinates.names[at] for at in term.index])


def _add_dimension(name: str, labels: Sequence[str]) -> None:
    # Unlike the number of rows, its length cannot be changed later.
    pm.modelcontext(None).add_coord(name, list(labels), length=pt.constant(len(labels), dtype="int64"))


def _parameter(parameter: Parameter) -> Tensor:
    """In a graph, correlations come as their Cholesky factor."""
    prior = parameter.value
    declare = prior.positive_variable if isinstance(prior, PositivePrior) else prior.standard_variable
    return declare(parameter.name, dims=parameter.dimension)


def _reported_parameter(parameter: Parameter) -> Tensor:
    """As `_parameter`, but with one free variable of the parameter's own name."""
    name, prior, dimension = parameter.name, parameter.value, str(parameter.dimension)
    if not isinstance(prior, LKJ):
        return _parameter(parameter)

    def declare(_: Parameters) -> Tensor:
        _add_dimension(dimension, parameter.labels)
        _parameter(parameter)
        return pm.modelcontext(None)[name]

    bundle = Bundle(declare, lambda _, pairs, __: {f"{name}_free": prior.free_graph(pairs)}, {})
    return prior.root_graph(bundle.variable(name, lambda pairs, _: prior.log_density_graph(pairs), (dimension,)))


def _reported_theta(model: Declaration, parameters: Parameters) -> Tensor:
    """Theta, from one free variable: `coef`, or theta itself where `coef` lacks effects or loses digits."""
    to_coef, targets = model.coordinates.to_coef, target_dims(model)
    through_coef = not model.predictor.effects and coef_keeps_digits(model.coordinates)
    identity = LinearMap(np.ones(model.size))
    to_reported, to_theta = (to_coef, theta_from_coef(model.predictor.first)) if through_coef else (identity, identity)

    def declare(centred: Collection[str], given: Parameters) -> Tensor:
        _add_dimensions(model)
        return mapped(to_reported, _theta(model, centred, model.fixed | given))

    def locate(graph: pm.Model, reported: Tensor, given: Parameters) -> Parameters:
        theta, given = mapped(to_theta, reported), model.fixed | given
        located = [_free_values(model, term, graph, theta[term.index], given) for term in model.predictor.terms]
        return {name: value for values in located for name, value in values.items()}

    def log_density(reported: Tensor, given: Parameters) -> Tensor:
        centred = Bundle(partial(declare, _centred_terms(model, True)), locate, parameters)
        latent = len(centred.graph.free_RVs) > len(model.predictor.terms)
        if latent or (through_coef and len(model.predictor.redundant)):
            # It would be an integral over what the reported values leave open.
            return pt.constant(np.nan, dtype="float64")
        return centred.log_density(centred.free(reported, given), given)

    bundle = Bundle(partial(declare, _centred_terms(model, False)), locate, parameters)
    if through_coef:
        coef = bundle.variable("coef", log_density, ("term", *targets))
        return pm.Deterministic("theta", mapped(to_theta, coef), dims=("coefficient", *targets))
    theta = bundle.variable("theta", log_density, ("coefficient", *targets))
    _report(model, theta, parameters)
    return theta


def _theta(model: Declaration, centred: Collection[str], parameters: Parameters) -> Tensor:
    """Adds the variables of each term that is not pinned among the `parameters`."""
    terms, parts = model.predictor.terms, []
    for term in terms:
        if term.name in parameters:
            own = parameters[term.name]
        else:
            own = _coefficients(model, term, parameters, term.name in centred)
        parts.append(pt.as_tensor(own)[None] if _is_scalar(term) else own)
    order = np.argsort(np.concatenate([term.index for term in terms]))
    theta = pt.concatenate(parts) if np.all(np.diff(order) == 1) else pt.concatenate(parts)[order]
    if model.has_firth_prior:
        # The training rows as constants: new data must not change a prior.
        design = _designed_rows(model)
        columns = as_dense(design.columns.matrix)
        eta = columns @ theta if design.offset is None else columns @ theta + design.offset
        information = (columns.T * model.likelihood.information_graph(eta, design, parameters)) @ columns
        pm.Potential("beta_jeffreys", 0.5 * pt.linalg.slogdet(information)[1])
    return theta


def _centred_terms(model: Declaration, every: bool) -> list[str]:
    return [term.name for term in model.predictor.terms if every or _mixes_centred(model, term)]


def _mixes_centred(model: Declaration, term: Term) -> bool:
    if term.correlated:
        return False
    return len(term) == 1 or not (term.learned or term.relative) or well_informed(model, term)


def _is_scalar(term: Term) -> bool:
    return term.is_intercept and len(term) == 1


def _term_dims(model: Declaration, term: Term) -> tuple[str, ...]:
    if _is_scalar(term):
        return target_dims(model)
    if term.integrated or term.is_intercept:
        return f"{term.name}_level", *target_dims(model)
    return term.name.replace("beta", "column"), *target_dims(model)


def _scale(term: Term, parameters: Parameters) -> Any:
    return parameters[term.scale_name] if term.learned else np.float64(term.scale.value)


def _shared_root(model: Declaration, term: Term, parameters: Parameters) -> Tensor:
    return _scale(term, parameters) * MvNormal.noise_root_graph(parameters, model.predictor.width)


def _effects_root(term: Grouped, parameters: Parameters) -> Tensor:
    """The Cholesky factor of the covariance of one level's coefficients."""
    sd = _scale(term, parameters) * term.unit * (parameters[SIGMA] if term.relative else 1.0)
    return (sd * pt.ones(len(term.columns)))[:, None] * parameters[term.corr.name]


def _correlated_effects(term: Grouped, parameters: Parameters, centred: bool) -> Tensor:
    """By level and column."""
    root, shape = _effects_root(term, parameters), term.by_level.shape
    if centred:
        return pm.MvNormal(f"{term.name}_by_level", mu=np.zeros(shape[1]), chol=root, shape=shape)
    return pm.Normal(f"{term.name}_standard", shape=shape) @ root.T


def _coefficients(model: Declaration, term: Term, parameters: Parameters, centred: bool) -> Tensor:
    """Adds one term's variables."""
    prior, dims, scale = term.prior, _term_dims(model, term), _scale(term, parameters)
    if isinstance(term, Grouped) and term.correlated:
        return pm.Deterministic(term.name, _correlated_effects(term, parameters, centred).T.ravel(), dims=dims)
    if not model.predictor.shares_covariance(term):
        if np.any(term.unit != 1):
            scale = scale * (np.reshape(term.unit, (-1, *(1 for _ in dims[1:]))) if np.ndim(term.unit) else term.unit)
        sigma = parameters[SIGMA] if term.relative else 1.0
        return prior.variable(term.name, scale, sigma, centred=centred, dims=dims or None)
    root = _shared_root(model, term, parameters)
    if centred:
        return pm.MvNormal(term.name, mu=np.full(model.predictor.width, float(prior.loc)), chol=root, dims=dims)
    standard = prior.standard_variable(f"{term.name}_standard", dims=dims)
    return pm.Deterministic(term.name, prior.loc + standard @ root.T, dims=dims)


def _free_values(model: Declaration, term: Term, graph: pm.Model, values: Tensor, parameters: Parameters) -> Parameters:
    """The inverse of `_coefficients`: the free variable, by name, that gives a term these values."""
    values, standard = values[0] if _is_scalar(term) else values, f"{term.name}_standard"
    if isinstance(term, Grouped) and term.correlated:
        by_column = values.reshape(term.by_level.T.shape)
        if standard not in graph.named_vars:
            return {f"{term.name}_by_level": by_column.T}
        return {standard: pt.linalg.solve_triangular(_effects_root(term, parameters), by_column, lower=True).T}
    if standard not in graph.named_vars:
        return {term.name: values}
    deviation = values - term.prior.loc
    if model.predictor.shares_covariance(term):
        return {standard: pt.linalg.solve_triangular(_shared_root(model, term, parameters), deviation.T, lower=True).T}
    at_one = graph_replace(graph[term.name], {graph[standard]: pt.ones(graph[standard].type.shape)})
    return {standard: deviation / (at_one - term.prior.loc)}
