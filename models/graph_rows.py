"""The rows in a PyMC graph, as data that `pm.set_data` can replace."""

from dataclasses import replace

import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Constant

from .data.block import Block
from .declaration import Declaration
from .types import Parameters, Tensor


def target_dims(model: Declaration) -> tuple[str, ...]:
    return ("target",) if model.predictor.width > 1 else ()


def observe_rows(model: Declaration, design: Block, theta: Tensor, parameters: Parameters) -> None:
    """Add the linear predictor and the observed `y` to the current graph."""
    graph, dims = pm.modelcontext(None), ("obs", *target_dims(model))
    graph.add_coord("obs", model.observation_labels)
    eta = _product(design, theta)
    per_row = {name: getattr(design, name) for name in ("offset", "weights", "trials")}
    data = {name: pm.Data(name, values, dims="obs") for name, values in per_row.items() if values is not None}
    if "offset" in data:
        eta = (eta.T + data["offset"]).T
    model.likelihood.observe(eta, replace(design, **data), parameters, dims=dims)

    # `observe` gets the response as an array, on which a user's class may call any function. It becomes data here.
    for y in graph.observed_RVs:
        if isinstance(response := graph.rvs_to_values[y], Constant):
            del graph.values_to_rvs[response]
            # pm.Data would cut counts down to 32 bits.
            replaceable = pytensor.shared(response.data, f"{y.name}_data")
            graph.register_data_var(replaceable, dims=graph.named_vars_to_dims.get(y.name))
            graph.create_value_var(y, default_transform=None, transform=None, value_var=replaceable)


def _product(design: Block, theta: Tensor) -> Tensor:
    """Z theta."""
    if design.indexed is None:
        return pm.Data("Z", design.x, dims=("obs", "coefficient")) @ theta
    # Z starts with the dense columns alone. Once it is set to the whole design, the indexed ones are left out.
    dense, indexed = pm.Data("Z", design.x, dims=("obs", "dense")), design.indexed
    rows = pt.switch(pt.eq(dense.shape[1], design.x.shape[1]), dense.shape[0], 0)
    positions = pm.Data("Z_positions", indexed.positions, dims=("indexed_obs", "slot"))[:rows]
    values = pm.Data("Z_values", indexed.values, dims=("indexed_obs", "slot"))[:rows]
    by_level = (theta[design.x.shape[1] + positions].T * values.T).sum(axis=-2).T
    return (dense @ theta[: dense.shape[1]])[:rows].inc(by_level)
