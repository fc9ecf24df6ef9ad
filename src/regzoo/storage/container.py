"""A document and its arrays as the bytes of a netCDF file, beside the groups that ArviZ reads."""

import io
import json
import os
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from regzoo.atomic import require_replaceable
from regzoo.models.errors import DataError
from regzoo.models.types import Array

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2
_VERSION = "regzoo_format"


def pack(document: Any, arrays: list[Array], idata: "xr.DataTree | None") -> memoryview:
    """In memory, since HDF5 can crash the process when a disk fills up under it."""
    import xarray as xr

    # Flat, since netCDF wants a name for each dimension and has no booleans and no empty arrays.
    stored = {"document": ("document_bytes", _json_bytes(document))}
    for at, array in enumerate(arrays):
        if array.size:
            flat = array.ravel(_order(array))
            stored[f"array_{at}"] = (f"array_{at}_values", flat.view(np.uint8) if flat.dtype == bool else flat)
    stored["layout"] = ("layout_bytes", _json_bytes([[own.dtype.name, own.shape, _order(own)] for own in arrays]))

    tree = xr.DataTree() if idata is None else idata.copy()
    tree["regzoo"] = xr.Dataset(stored, attrs={"checksum": _checksum({name: v for name, (_, v) in stored.items()})})
    tree.attrs[_VERSION] = FORMAT_VERSION
    return tree.to_netcdf(engine="h5netcdf")


def unpack(content: bytes | memoryview, name: str) -> tuple[int, Any, list[Array]]:
    """The format's version, the document and its arrays."""
    import xarray as xr

    if bytes(content[:4]) != b"\x89HDF":
        raise DataError(f"{name!r} is not a saved regzoo fit: it is not a netCDF-4 file.")
    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf", decode_cf=False) as tree:
        version = tree.attrs.get(_VERSION)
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
    return int(version), json.loads(stored["document"].tobytes()), arrays


def require_fit_or_nothing(path: str | os.PathLike[str]) -> None:
    require_replaceable(path, _is_fit, "a saved regzoo fit")


def _is_fit(path: Path) -> bool:
    import h5netcdf

    with h5netcdf.File(path, "r") as file:
        return _VERSION in file.attrs


def _json_bytes(value: Any) -> Array:
    return np.frombuffer(json.dumps(value, allow_nan=False).encode(), np.uint8)


def _order(array: Array) -> Any:
    """Kept, because the layout in memory decides the last bit of a matrix product."""
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"


def _checksum(stored: dict[str, Array]) -> str:
    total = 0
    for name in sorted(stored):
        total = zlib.crc32(np.ascontiguousarray(stored[name]).data, total)
    return f"crc32:{total:08x}"
