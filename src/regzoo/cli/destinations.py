"""Checking where output will go, before the fit that it would otherwise waste."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from regzoo.models.errors import ModelError


def check_destinations(by_flag: Mapping[str, str | None], inputs: Sequence[Path]) -> None:
    """Refuse a path that is an input, is named twice, or cannot be written."""
    taken: dict[Path, str] = {}
    for flag, name in by_flag.items():
        if name is None:
            continue
        target = Path(os.path.realpath(os.path.expanduser(name)))
        if target.exists() and any(map(target.samefile, inputs)):
            raise ModelError(f"{flag} {name!r} would overwrite the data. Choose another name.")
        if target in taken:
            raise ModelError(f"{taken[target]} and {flag} both name {name!r}. Give each its own file.")
        taken[target] = flag
        if obstacle := _obstacle(name, target):
            raise ModelError(f"Cannot write {flag} {name!r}: {obstacle}.")


def _obstacle(name: str, target: Path) -> str | None:
    if name.endswith(os.sep) or (target.exists() and not target.is_file()):
        return "it is not the name of a regular file"
    if target.exists() and not os.access(target, os.W_OK):
        return "it is read-only"
    try:
        # The file is written beside its place and then moved there, so the folder must take a new one.
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        return error.strerror
    return None
