"""Starting values for the PyMC graph, in the units of the data."""

import numpy as np
import pymc as pm

from regzoo.models.model import Model
from regzoo.models.priors import Density
from regzoo.models.types import Array

from .rough import may_conflict, sampler_starts
from .smooth import initial_values


def starting_values(model: Model, graph: pm.Model) -> dict[str, Array]:
    """For the free variables that are sure to allow any value, or any positive one."""
    theta, parameters = initial_values(model)
    if may_conflict(model):
        theta, parameters = sampler_starts(model)[0].theta, dict(sampler_starts(model)[0].parameters)
    if model.likelihood.multivariate and graph["sigma"].ndim:
        parameters["sigma"] = np.linalg.norm(model.factor.residual(theta), axis=1) / np.sqrt(model.n)
    values = {
        name: parameters[name]
        for name, prior in model.positives.items()
        if name in parameters and isinstance(prior, Density)
    }
    for group in model.groups:
        variable = graph[group.name]
        if variable in graph.free_RVs and graph.rvs_to_transforms[variable] is None:
            own = theta[..., group.index].T
            values[group.name] = own[0] if group.name == "intercept" else own
    return {name: np.asarray(value, dtype=float) for name, value in values.items()}
