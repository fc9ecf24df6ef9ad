"""Draws as the labelled groups that ArviZ reads."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from regzoo.models.likelihoods import Discrete
from regzoo.models.model import Model
from regzoo.models.types import Array

if TYPE_CHECKING:
    import xarray as xr

_DIMENSIONS = {"coef": ("term", "target"), "sigma": ("target",), "corr": ("pair",), "y": ("obs", "target")}


def _labelled(model: Model, variables: Mapping[str, Array], leading: tuple[str, ...], **attrs: Any) -> "xr.Dataset":
    import xarray as xr

    data = {name: ((*leading, *_DIMENSIONS.get(name, ()))[: values.ndim], values) for name, values in variables.items()}
    sizes = {dim: size for dims, values in data.values() for dim, size in zip(dims, values.shape, strict=True)}
    names = {"term": model.terms, "target": model.targets, "pair": model.pairs}
    coords = {
        dim: model.observation_labels
        if dim == "obs"
        else np.array(names[dim], dtype=object)
        if dim in names
        else np.arange(size)
        for dim, size in sizes.items()
    }
    return xr.Dataset(data, coords, attrs={"inference_library": "regzoo"} | attrs)


def labelled_draws(model: Model, variables: Mapping[str, Array], **attrs: Any) -> "xr.Dataset":
    return _labelled(model, variables, ("chain", "draw"), **attrs)


def tree(model: Model, groups: Mapping[str, "xr.Dataset"]) -> "xr.DataTree":
    """The groups, with the observed response if the rows are in memory."""
    import xarray as xr

    if model.rows.in_memory:
        block = model.rows.loaded("").block
        y = block.y if model.likelihood.multivariate else block.response
        groups = {
            **groups,
            "observed_data": _labelled(
                model, {"y": y.astype(int) if isinstance(model.likelihood, Discrete) else y}, ()
            ),
        }
    return xr.DataTree(children={name: xr.DataTree(group) for name, group in groups.items()})
