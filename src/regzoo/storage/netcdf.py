"""Saving a fit as one netCDF file, and opening it again."""

import io
import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from regzoo.atomic import replacing
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import Comparison
from regzoo.models.errors import DataError, ModelError
from regzoo.models.types import Array
from regzoo.storage import codec, version_1
from regzoo.storage.schema import SAVEABLE

FORMAT_VERSION = 2


def save(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a result or a model to one netCDF file, which ArviZ can open too.

    The file holds the training data that the model used, unless they were partitioned.
    If writing fails, an older file at `path` is left as it was.
    """
    import xarray as xr

    if not isinstance(result, SAVEABLE):
        raise ModelError(f"save takes a result or a model and then a path, not {type(result).__name__}.")
    written, arrays = codec.write(result)
    document = json.dumps(written, allow_nan=False).encode()
    # Flat, since netCDF wants a name for each dimension and has no booleans and no empty arrays.
    stored = {"document": ("document_bytes", np.frombuffer(document, np.uint8))}
    for at, array in enumerate(arrays):
        if array.size:
            flat = array.ravel(_order(array))
            stored[f"array_{at}"] = (
                f"array_{at}_values",
                flat.view(np.uint8) if flat.dtype == bool else flat,
            )
    layout = json.dumps([[array.dtype.name, array.shape, _order(array)] for array in arrays]).encode()
    stored["layout"] = ("layout_bytes", np.frombuffer(layout, np.uint8))

    posterior = result.posterior if isinstance(result, Comparison) else result
    tree = posterior.idata.copy() if isinstance(posterior, Posterior) else xr.DataTree()
    tree["regzoo"] = xr.Dataset(stored, attrs={"checksum": _checksum({name: v for name, (_, v) in stored.items()})})
    tree.attrs["regzoo_format"] = FORMAT_VERSION
    # In memory first: HDF5 can crash the process when a disk fills up under it.
    content = tree.to_netcdf(engine="h5netcdf")
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _order(array: Array) -> Any:
    """Kept, because the layout in memory decides the last bit of a matrix product."""
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"


def _checksum(stored: dict[str, Array]) -> str:
    total = 0
    for name in sorted(stored):
        total = zlib.crc32(np.ascontiguousarray(stored[name]).data, total)
    return f"crc32:{total:08x}"


def load(path: str | os.PathLike[str]) -> Any:
    """Open what `save` wrote. It predicts as the original did, and no code in the file is run.

    Raises:
        DataError: If the file is missing, damaged, not a regzoo fit, or from a newer regzoo.
    """
    import xarray as xr

    name = os.fspath(path)
    try:
        content = Path(name).expanduser().read_bytes()
    except OSError as error:
        raise DataError(f"Cannot open {name!r}: {error.strerror}.") from error
    if not content.startswith(b"\x89HDF"):
        raise DataError(f"{name!r} is not a saved regzoo fit: it is not a netCDF-4 file.")
    try:
        with xr.open_datatree(io.BytesIO(content), engine="h5netcdf", decode_cf=False) as tree:
            version = tree.attrs.get("regzoo_format")
            if version is None:
                raise DataError(f"{name!r} is not a saved regzoo fit. If it holds draws, try arviz.from_netcdf.")
            if version > FORMAT_VERSION:
                raise DataError(
                    f"{name!r} has format version {version}, and this regzoo reads up to version {FORMAT_VERSION}. "
                    "Upgrade to a newer regzoo."
                )
            stored = {str(key): variable.to_numpy() for key, variable in tree["regzoo"].data_vars.items()}
            if _checksum(stored) != tree["regzoo"].attrs["checksum"]:
                raise ValueError("its checksum does not match")
        arrays = [
            stored.get(f"array_{at}", np.zeros(0)).astype(dtype, copy=False).reshape(shape, order=order)
            for at, (dtype, shape, order) in enumerate(json.loads(stored["layout"].tobytes()))
        ]
        document = json.loads(stored["document"].tobytes())
        result = codec.read(*version_1.migrate(document, arrays)) if version == 1 else codec.read(document, arrays)
        if not isinstance(result, SAVEABLE):
            raise ValueError("it holds no result")
    except ModelError:
        raise
    except Exception as error:
        # HDF5 and the constructors each report damage in their own way.
        raise DataError(f"{name!r} is truncated or damaged ({error}). Restore it from a copy, or fit again.") from error
    return result
