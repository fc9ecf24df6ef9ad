"""Writing a file so that neither a failure nor a slip in its name loses an old one."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regzoo.models.errors import ModelError


def require_replaceable(path: str | os.PathLike[str], is_ours: Callable[[Path], bool], kind: str) -> None:
    """Refuse a file that holds anything but what `is_ours` knows. An empty one has nothing to lose."""
    target = Path(path).expanduser()
    if not os.path.isfile(target) or not target.stat().st_size:
        return
    with suppress(OSError):
        if is_ours(target):
            return
    raise ModelError(
        f"{os.fspath(path)!r} exists and is not {kind}. Choose another name, or pass overwrite=True to replace it."
    )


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
