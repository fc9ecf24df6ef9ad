"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regzoo.models.errors import ModelError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch file beside `path`, which takes its place once it is safely on disk."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise ModelError(f"Cannot write {os.fspath(path)!r}: it is not a regular file. Give a file name.")
    scratch = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise ModelError(f"Cannot write {os.fspath(path)!r}: {error.strerror or error}.") from error
    finally:
        if scratch.exists():
            scratch.unlink()
