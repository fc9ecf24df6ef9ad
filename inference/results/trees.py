"""Draws as the labelled groups that ArviZ reads."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from regzoo.models.beside import beside_coef
from regzoo.models.model import Model
from regzoo.models.types import Array, Parameters

from .effects import GROUP_CORR, GROUP_SD, SMOOTH_SD

if TYPE_CHECKING:
    import xarray as xr

# Coordinates for dimensions that are not the model's own.
type Labels = Mapping[str, Any] | None


def _labelled(
    model: Model, variables: Mapping[str, Array], leading: tuple[str, ...], labels: Labels = None, **attrs: Any
) -> "xr.Dataset":
    import xarray as xr

    columns, beside = model.coef_columns, beside_coef(model).values()
    dimensions = {
        "coef": ("term", "target" if columns is None else columns.name),
        "theta": ("coefficient", "target"),
        "y": ("obs", "target"),
    }
    dimensions |= {own.name: (own.dimension,) for own in model.learned if own.dimension}  # type: ignore[misc]
    dimensions |= {name: (f"{name}_term",) for name in (GROUP_SD, GROUP_CORR, SMOOTH_SD)}  # type: ignore[misc]
    dimensions |= {own.name: (own.labels.name,) for own in beside}  # type: ignore[misc]
    if labels and "row" in labels:
        dimensions["y"] = ("row", "target")
    data = {name: ((*leading, *dimensions.get(name, ()))[: values.ndim], values) for name, values in variables.items()}
    sizes = {dim: size for dims, values in data.values() for dim, size in zip(dims, values.shape, strict=True)}
    names: dict[Any, Any] = {own.dimension: own.labels for own in model.learned}
    names |= {"term": model.terms, "target": model.targets, "class": columns}
    names |= {own.labels.name: own.labels for own in beside}
    names["coefficient"] = model.coordinates.names
    names |= labels or {}
    coords = {
        dim: np.array(names[dim], dtype=object) if dim in names else np.arange(size) for dim, size in sizes.items()
    }
    if "obs" in coords:
        coords["obs"] = model.observation_labels
    return xr.Dataset(data, coords, attrs={"inference_library": "regzoo"} | attrs)


def reported_draws(model: Model, theta: Array, parameters: Parameters) -> dict[str, Array]:
    """`coef` and what is reported beside it, for theta by draw, target and coefficient."""
    coef, columns = np.swapaxes(model.coordinates.to_coef(theta), 1, 2), model.coef_columns
    coef = coef[..., 0] if columns is None else coef.reshape(len(theta), len(model.terms), len(columns))
    return {"coef": coef} | {own.name: own(theta, parameters) for own in beside_coef(model).values()}


def labelled_draws(model: Model, variables: Mapping[str, Array], labels: Labels = None, **attrs: Any) -> "xr.Dataset":
    return _labelled(model, variables, ("chain", "draw"), labels, **attrs)


def tree(model: Model, groups: Mapping[str, "xr.Dataset"]) -> "xr.DataTree":
    """The groups, with the observed response and any frequencies if the rows are in memory."""
    import xarray as xr

    if model.rows.in_memory:
        block = model.rows.unchecked("").block
        y = block.y if model.likelihood.multivariate else block.response
        groups = {
            **groups,
            "observed_data": _labelled(model, {"y": y.astype(int) if model.likelihood.discrete else y}, ()),
        }
        if block.weights is not None and model.counts_observations:
            frequencies = groups["observed_data"].drop_vars("y").assign(frequency=("obs", block.weights))
            groups = {**groups, "constant_data": frequencies}
    return xr.DataTree(children={name: xr.DataTree(group) for name, group in groups.items()})
