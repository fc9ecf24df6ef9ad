"""The model as a PyMC graph: its definition."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .likelihoods import Discrete, Gaussian
from .model import Group, Model
from .priors import PositivePrior
from .terms.coordinates import LinearMap
from .types import Parameters, Tensor


def build_graph(model: Model, *, centred: bool | None = None) -> pm.Model:
    """Priors, linear predictor and observation. `centred` overrides the choice of parameterisation."""
    rows = model.rows.loaded("The PyMC graph, and so NUTS,")
    block, likelihood = rows.block, model.likelihood
    with pm.Model(coords={"obs": model.observation_labels}, model=None) as graph:
        theta, given = declare_priors(model, centred=centred)
        design = pm.Data("Z", model.coordinates.design(block.x), dims=("obs", "coefficient"))
        eta = design @ theta
        if block.offset is not None:
            eta += block.offset[:, None] if likelihood.multivariate else block.offset
        if model.has_volume_prior and isinstance(likelihood, Discrete):
            information = (design.T * likelihood.information_graph(eta, block, given)) @ design
            pm.Potential("beta_jeffreys", 0.5 * pt.linalg.slogdet(information)[1])
        likelihood.observe(eta, block, given, dims=("obs", *_targets(model)))
    return graph


def declare_priors(
    model: Model, *, centred: bool | None = None, pinned: Mapping[str, Any] | None = None
) -> tuple[Tensor, Parameters]:
    """Add the priors to the current graph, with constants in place of those `pinned`.

    Returns theta (coefficient by target) and the likelihood's parameters.
    """
    graph, pinned = pm.modelcontext(None), pinned or {}
    graph.add_coords({"term": list(model.terms), "coefficient": model.coordinates.names})
    if model.likelihood.multivariate:
        graph.add_coords({"target": model.targets, "pair": model.pairs})
        given = _covariance(model, pinned)
    else:
        parameters = model.likelihood.parameters | {n: pinned[n] for n in pinned if n != "intercept"}
        given = {name: _positive(name, value) for name, value in parameters.items()}

    parts = []
    for group in model.groups:
        if group.name in pinned:
            parts.append(pt.as_tensor(pinned[group.name]))
        else:
            fits = len(group.index) == 1 or not (group.learned or group.prior.relative) or model.well_informed(group)
            parts.append(_coefficients(model, group, given, fits if centred is None else centred))
    theta = pt.concatenate(
        [part[None] if g.name == "intercept" else part for g, part in zip(model.groups, parts, strict=True)]
    )
    order = np.argsort(np.concatenate([group.index for group in model.groups]))
    theta = theta if np.all(np.diff(order) == 1) else theta[order]
    theta = pm.Deterministic("theta", theta, dims=("coefficient", *_targets(model)))
    pm.Deterministic("coef", _apply(model.coordinates.to_coef, theta), dims=("term", *_targets(model)))
    return theta, given


def _targets(model: Model) -> tuple[str, ...]:
    return ("target",) * model.likelihood.multivariate


def _positive(name: str, value: Any, **shape: Any) -> Tensor:
    return value.positive_variable(name, **shape) if isinstance(value, PositivePrior) else np.float64(value)


def _covariance(model: Model, pinned: Mapping[str, Any]) -> Parameters:
    """Sigma as sds and correlations. In those terms |Sigma|^(-(m+1)/2) is |corr|^(-(m+1)/2) / prod(sigma)."""
    likelihood, count = model.likelihood, len(model.targets)
    assert isinstance(likelihood, Gaussian)
    if "chol" in pinned:
        return {"chol": pt.as_tensor(pinned["chol"]), "sigma": np.linalg.norm(pinned["chol"], axis=1)}
    sigma = _positive("sigma", likelihood.sigma, dims=None if likelihood.covariance == "isotropic" else "target")
    root = pt.eye(count)
    if likelihood.covariance == "full":
        # Rows of a unit triangle, each scaled to length 1, make the Cholesky factor of any correlation
        # matrix. The Jacobian of that map cancels the power of |corr| exactly, which leaves a flat prior.
        placement = np.zeros((count, count, len(model.pairs)))
        placement[(*np.triu_indices(count, 1)[::-1], np.arange(len(model.pairs)))] = 1
        root += (placement * pm.Flat("corr_free", dims="pair")).sum(axis=2)
        root /= pt.sqrt((root**2).sum(axis=1, keepdims=True))
        pm.Deterministic("corr", (root @ root.T)[np.triu_indices(count, 1)], dims="pair")
    return {"sigma": sigma, "chol": (sigma * pt.ones(count))[:, None] * root}


def _coefficients(model: Model, group: Group, given: Parameters, centred: bool) -> Tensor:
    prior, dims = group.prior, _targets(model)
    if group.name != "intercept":
        dims = (group.name.replace("beta", "column"), *dims)
        pm.modelcontext(None).add_coord(dims[0], [model.coordinates.names[at] for at in group.index])
    scale = _positive("scale", prior.scale)
    if not (model.likelihood.multivariate and prior.relative and group.gaussian):
        sigma = given["sigma"] if prior.relative else 1.0
        return prior.variable(group.name, scale, sigma, centred=centred, dims=dims or None)
    # A relative Normal prior shares the noise's correlations across targets.
    chol = scale * given["chol"]
    if centred:
        return pm.MvNormal(group.name, mu=np.full(len(model.targets), float(prior.loc)), chol=chol, dims=dims)
    standard = prior.standard_variable(f"{group.name}_standard", dims=dims)
    return pm.Deterministic(group.name, prior.loc + standard @ chol.T, dims=dims)


def _apply(linear: LinearMap, theta: Tensor) -> Tensor:
    coef = (theta.T * linear.matrix).T if linear.matrix.ndim == 1 else linear.matrix @ theta
    return coef if linear.lead is None else coef[0].set(linear.lead @ theta)
