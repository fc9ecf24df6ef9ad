"""A fit as one HTML page that works offline."""

import os
from importlib.resources import files
from pathlib import Path

from regzoo.atomic import replacing, require_replaceable
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import Comparison, compare
from regzoo.models.describe import heading
from regzoo.models.errors import ModelError, printable

# One of these is near the top of each report. Those of release 0.1.0 are known by their style.
_MARKS = (b'<meta name="generator" content="regzoo">', b":root { --ink: #22272e; --muted: #5c6670; --rule: #dde1e5;")


def require_report_or_nothing(path: str | os.PathLike[str]) -> None:
    require_replaceable(path, _is_report, "a regzoo report")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        top = file.read(2000)
    return top.lstrip().startswith(b"<!doctype html>") and any(mark in top for mark in _MARKS)


def report(
    result: Posterior | Comparison, path: str | os.PathLike[str], *, points: bool = True, overwrite: bool = False
) -> Path:
    """Write the model, its answers, its checks and its plots as one self-contained page.

    A part that cannot be had leaves its reason. The page holds no training rows: its plots show them as pixels.

    Args:
        result: A comparison, or a posterior, which is compared first.
        path: The HTML file. If writing fails, a file that is already there stays whole.
        points: Whether the plots show a point for each row.
        overwrite: Whether to replace a file that is not a report.

    Returns:
        The path.
    """
    import jinja2

    from regzoo.reporting.sections import sections

    if not isinstance(result, Posterior | Comparison):
        raise ModelError(
            f"A report needs a Posterior or a Comparison, not {type(result).__name__}. Use compare(model)."
        )
    if not overwrite:
        require_report_or_nothing(path)
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        # Not a subclass of str, which is how Jinja marks HTML that it has made itself.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    template = environment.from_string((files("regzoo") / "templates" / "report.html").read_text("utf-8"))
    # Opened first, so that a bad path fails before the work is done.
    with replacing(path) as scratch:
        comparison = result if isinstance(result, Comparison) else compare(result)
        page = template.render(
            title=heading(comparison.model),
            model=comparison.model,
            posterior=comparison.posterior,
            sections=sections(comparison, points),
        )
        scratch.write_text(page, "utf-8")
    return Path(path).expanduser()
