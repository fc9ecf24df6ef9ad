"""Which errors a point estimate gets, and what its note says of them."""

from dataclasses import replace
from typing import Any

import pandas as pd

from regzoo.models.data.source import Source
from regzoo.models.errors import ModelError
from regzoo.models.model import Model
from regzoo.models.types import Array

from ..results.estimate import Estimate
from ..results.sandwich import sandwich

SHRUNK = "The penalty biases the coefficients and the mean by unknown amounts, so they have no errors or intervals."


def requested_clusters(model: Model, stderr: object, cluster: Any) -> Array | None:
    """Check both options, and give a code for each row if there are clusters."""
    if not (stderr is None or (isinstance(stderr, str) and stderr in ("model", "robust"))):
        raise ModelError(f"stderr must be 'model' or 'robust', not {stderr!r}.")
    if stderr == "model" and (cluster is not None or model.has_sampling_weights):
        raise ModelError("With cluster= or sampling_weights= only sandwich errors are right. Drop stderr='model'.")
    if cluster is None:
        return None
    index = model.rows.loaded("cluster=").index
    clusters = (model._source or Source(pd.DataFrame(index=index))).groups("cluster", cluster)
    if not clusters.any():
        raise ModelError("cluster= has one label, and errors need at least two clusters: 20 or more to be reliable.")
    return clusters


def with_sandwich(mle: Estimate, clusters: Array | None) -> Estimate:
    root, dof, coupled = sandwich(mle.model, mle.mode, False, clusters)
    note = "Errors are sandwich errors." if clusters is None else f"Errors allow for {clusters.max() + 1:,} clusters."
    return replace(mle, sandwich_root=root, sandwich_dof=dof, coupled_root=coupled, note=_joined(mle.note, note))


def reported(model: Model, found: Estimate) -> Estimate:
    """The estimate of `as_weighted(model)`, as one of the model itself, with a note on its errors."""
    if found.shrunk:
        fuller = "" if model.has_sampling_weights else " For those, use the posterior: sample()."
        return replace(found, model=model, note=_joined(found.note, SHRUNK + fuller))
    if model.has_sampling_weights:
        return replace(
            found, model=model, note=_joined(found.note, "Errors are sandwich errors, for sampling weights.")
        )
    return found


def _joined(*notes: str | None) -> str:
    return " ".join(note for note in notes if note)
