"""Saving a fit as one netCDF file, and opening it again."""

import os
from pathlib import Path
from typing import Any

from regzoo.atomic import replacing
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import Comparison
from regzoo.models.data.partitioned import PartitionedRows
from regzoo.models.errors import DataError, ModelError, warn
from regzoo.models.model import Model
from regzoo.storage import codec, container, version_1
from regzoo.storage.reattaching import with_rows
from regzoo.storage.schema import SAVEABLE
from regzoo.storage.sharing import without_rows


def save(result: Any, path: str | os.PathLike[str], *, data: bool = False, overwrite: bool = False) -> None:
    """Write a result to one netCDF file, which ArviZ can open too.

    If writing fails, an older file at `path` is left as it was.

    Args:
        result: Any result, or with `data=True` a model.
        path: The file.
        data: Whether to keep the training rows and their index. Without them a fit still predicts new rows and
            gives its summaries.
        overwrite: Whether to replace a file that is not a saved fit.
    """
    if not isinstance(result, SAVEABLE):
        raise ModelError(f"save takes a result or a model and then a path, not {type(result).__name__}.")
    if not isinstance(data, bool):
        raise ModelError(f"data= of save is True or False, not a {type(data).__name__}. It is load that takes a table.")
    if isinstance(result, Model) and not data:
        raise ModelError("A model is of no use without its rows. Pass data=True to save them with it, or save a fit.")
    if not overwrite:
        container.require_fit_or_nothing(path)

    kept = _with_data(result) if data else without_rows(result)
    posterior = kept.posterior if isinstance(kept, Comparison) else kept
    content = container.pack(*codec.write(kept), posterior.idata if isinstance(posterior, Posterior) else None)
    try:
        _read(content, os.fspath(path))
    except ModelError as error:
        raise ModelError(f"Nothing was saved, since it would not have loaded: {error.__cause__ or error}") from error
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _with_data(result: Any) -> Any:
    rows = (result if isinstance(result, Model) else result.model).rows
    if rows.saveable().in_memory:
        return result
    if not isinstance(rows, PartitionedRows):
        cause = "X was changed after the model was built" if rows.in_memory else "the fit holds none"
        warn(f"The rows are not saved, since {cause}. Give them to load(path, data=...).")
    return without_rows(result, keep_moments=True)


def load(path: str | os.PathLike[str], *, data: Any = None, **per_row: Any) -> Any:
    """Open what `save` wrote. It predicts as the original did, and no code in the file is run.

    Args:
        path: The file.
        data: The table that was fitted, or `(X, y)`, to give the fit its rows back.
        **per_row: With `data`, any `weights`, `offset` or the like that the model was given as an array.

    Raises:
        DataError: If the file is missing, damaged, not a regzoo fit, or from a newer regzoo; or if `data` are not
            the rows that were fitted.
    """
    name = os.fspath(path)
    if per_row and data is None:
        raise ModelError(f"load takes {min(per_row)}= only beside data=.")
    try:
        content = Path(name).expanduser().read_bytes()
    except OSError as error:
        raise DataError(f"Cannot open {name!r}: {error.strerror}.") from error
    result = _read(content, name)
    return result if data is None else with_rows(result, data, per_row)


def _read(content: bytes | memoryview, name: str) -> Any:
    try:
        version, document, arrays = container.unpack(content, name)
        if version == 1:
            document, arrays = version_1.migrate(document, arrays)
        result = codec.read(document, arrays)
        if not isinstance(result, SAVEABLE):
            raise ValueError("it holds no result")
    except ModelError:
        raise
    except codec.UnknownRecordError as error:
        raise DataError(f"{name!r} holds {error.args[0]!r}, which this regzoo does not know. Upgrade it.") from error
    except Exception as error:
        # HDF5 and the constructors each report damage in their own way.
        raise DataError(f"{name!r} is truncated or damaged ({error}). Restore it from a copy, or fit again.") from error
    return result
