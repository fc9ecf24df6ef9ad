"""The rows in a PyMC graph, as data that `pm.set_data` can replace."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Constant

from .data.block import Block
from .data.linear_map import LinearMap
from .declaration import Declaration
from .terms.joint_coordinates import JointCoordinates
from .types import Parameters, Tensor


def target_dims(model: Declaration) -> tuple[str, ...]:
    return ("target",) if model.predictor.width > 1 else ()


def observe_rows(model: Declaration, design: Block, theta: Tensor, parameters: Parameters) -> None:
    """Add the linear predictor and the observed `y` to the current graph."""
    graph, dims = pm.modelcontext(None), ("obs", *target_dims(model))
    graph.add_coord("obs", model.observation_labels)
    per_row = {name: getattr(design, name) for name in ("offset", "weights", "trials", "censoring")}
    data = {name: pm.Data(name, values, dims="obs") for name, values in per_row.items() if values is not None}
    eta = _eta(model, design, theta, data.get("offset"))
    model.likelihood.observe(eta, replace(design, **data), parameters, dims=dims)

    # `observe` gets the response as an array, on which a user's class may call any function. It becomes data here.
    for y in graph.observed_RVs:
        if isinstance(response := graph.rvs_to_values[y], Constant):
            del graph.values_to_rvs[response]
            # pm.Data would cut counts down to 32 bits.
            replaceable = pytensor.shared(response.data, f"{y.name}_data")
            graph.register_data_var(replaceable, dims=graph.named_vars_to_dims.get(y.name))
            graph.create_value_var(y, default_transform=None, transform=None, value_var=replaceable)


def _eta(model: Declaration, design: Block, theta: Tensor, offset: Tensor | None) -> Tensor:
    """By row and target, or by predictor and row."""
    joint = model.coordinates
    if not isinstance(joint, JointCoordinates):
        eta = _product(design, theta, "", "coefficient")
        return eta if offset is None else (eta.T + offset).T
    thetas = [mapped(LinearMap(own), theta) for own in joint.to_parts]
    if joint.to_classes is not None:
        return _product(design, pt.stack(thetas, axis=1), "", "dense").T
    first = _product(design, thetas[0], "", "dense")
    each = zip(joint.further, design.further, thetas[1:], strict=True)
    further = [_product(columns, own, f"{name}_", f"{name}_dense") for name, columns, own in each]
    return pt.stack([first if offset is None else first + offset, *further])


def _product(design: Block, theta: Tensor, prefix: str, dimension: str) -> Tensor:
    """Z theta. The names of its data start with `prefix`, and `dimension` is for a Z that is all dense."""
    if design.indexed is None:
        return pm.Data(f"{prefix}Z", design.x, dims=("obs", dimension)) @ theta
    # Z starts with the dense columns alone. Once it is set to the whole design, the indexed ones are left out.
    dense, indexed = pm.Data(f"{prefix}Z", design.x, dims=("obs", f"{prefix}dense")), design.indexed
    rows = pt.switch(pt.eq(dense.shape[1], design.x.shape[1]), dense.shape[0], 0)
    positions = pm.Data(f"{prefix}Z_positions", indexed.positions, dims=("indexed_obs", f"{prefix}slot"))[:rows]
    values = pm.Data(f"{prefix}Z_values", indexed.values, dims=("indexed_obs", f"{prefix}slot"))[:rows]
    by_level = (theta[design.x.shape[1] + positions].T * values.T).sum(axis=-2).T
    return (dense @ theta[: dense.shape[1]])[:rows].inc(by_level)


def mapped(linear: LinearMap, theta: Tensor) -> Tensor:
    if linear.matrix.ndim == 1:
        coef = (theta.T * linear.matrix).T
    elif isinstance(linear.matrix, np.ndarray):
        coef = linear.matrix @ theta
    else:
        entries = linear.matrix.tocoo()
        zeros = pt.zeros((len(linear), *(theta.shape[axis] for axis in range(1, theta.ndim))))
        coef = zeros[entries.row].inc((theta[entries.col].T * entries.data).T)
    return coef if linear.first_row is None else coef[0].set(linear.first_row @ theta)
