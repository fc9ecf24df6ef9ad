"""Finding files, and naming the one at fault."""

import glob
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regzoo.models.errors import DataError, listing, warn

from .options import option

PARQUET = (".parquet", ".parq", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DELIMITED = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


def is_partitioned(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a folder, or a glob that is not itself the name of a file."""
    name = os.path.expanduser(path)
    if os.path.exists(name):
        return os.path.isdir(name)
    return "://" not in name and any(character in name for character in "*?[")


def find_files(path: Path) -> list[Path]:
    """The tables that a file name, a folder or a glob stands for, in order of name."""
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))
    files = {file for match in matches for file in (_tables_in(match) if match.is_dir() else [match])}
    files = {file for file in files if file.stat().st_size}
    if not files:
        raise DataError(f"Found no Parquet or CSV files with any content at {str(path)!r}.")
    return sorted(files)


def _tables_in(folder: Path) -> list[Path]:
    # Spark and its kin keep bookkeeping under names that start with a dot or an underscore.
    files = [
        file
        for file in folder.rglob("*")
        if file.is_file() and not any(part[0] in "._" for part in file.relative_to(folder).parts)
    ]
    tables = [file for file in files if file.name.lower().endswith(PARQUET + DELIMITED)]
    if others := sorted(set(files) - set(tables)):
        names = listing(file.name for file in others)
        warn(f"Left out {names}: not named as Parquet or CSV. A glob reads files of any name.")
    return tables


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a file into a `DataError` that names it."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{file}: {error}") from None
    except FileNotFoundError:
        raise DataError(f"There is no file {str(file)!r}. Only local files are read.") from None
    except IsADirectoryError:
        raise DataError(f"{str(file)!r} is a folder. Name a file in it, or use read_partitioned.") from None
    except UnicodeError as error:
        raise DataError(
            f"{file}: {error}. Name the file's encoding, such as {option('encoding', 'cp1252')} "
            f"for Excel's CSV or {option('encoding', 'utf-16')} for its Unicode text."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{file} cannot be read: {error}") from None
