"""The files that `fit` writes. They are checked before the fit, which a bad name would otherwise waste."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from regzoo.inference.workflow.comparison import Comparison
from regzoo.models.errors import ModelError
from regzoo.reporting.page import report, require_report_or_nothing
from regzoo.storage.container import require_fit_or_nothing
from regzoo.storage.netcdf import save

from . import terminal


@dataclass(frozen=True)
class Destinations:
    fit: str | None
    report: str | None
    save_data: bool
    no_points: bool
    overwrite: bool

    def check(self, inputs: Sequence[Path]) -> None:
        if self.save_data and self.fit is None:
            raise ModelError("--save-data needs --save FIT, which names the file.")
        if self.no_points and self.report is None:
            raise ModelError("--no-points applies only to --report.")
        if self.overwrite and self.fit is None and self.report is None:
            raise ModelError("--overwrite applies only to --save and --report.")
        _check_paths({"--save": self.fit, "--report": self.report}, inputs)
        if self.fit is not None and not self.overwrite:
            require_fit_or_nothing(self.fit)
        if self.report is not None and not self.overwrite:
            require_report_or_nothing(self.report)

    def write(self, comparison: Comparison) -> None:
        if self.fit is not None:
            save(comparison, self.fit, data=self.save_data, overwrite=self.overwrite)
            terminal.tell(f"Saved the fit to {self.fit}.")
        if self.report is not None:
            with terminal.status("Writing the report"):
                report(comparison, self.report, points=not self.no_points, overwrite=self.overwrite)
            terminal.tell(f"Wrote the report to {self.report}.")


def _check_paths(by_flag: Mapping[str, str | None], inputs: Sequence[Path]) -> None:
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
