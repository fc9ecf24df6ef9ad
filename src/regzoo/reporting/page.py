"""A fit as one HTML page that works offline."""

import os
from importlib.resources import files
from pathlib import Path

from regzoo.atomic import replacing
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.workflow.comparison import Comparison, compare
from regzoo.models.describe import heading
from regzoo.models.errors import ModelError, printable


def report(result: Posterior | Comparison, path: str | os.PathLike[str]) -> Path:
    """Write the model, its answers, its checks and its plots as one self-contained page.

    A part that cannot be had leaves its reason. The page holds no training rows but the points in its plots.

    Args:
        result: A comparison, or a posterior, which is compared first.
        path: The HTML file. If writing fails, a file that is already there stays whole.

    Returns:
        The path.
    """
    import jinja2

    from regzoo.reporting.sections import sections

    if not isinstance(result, Posterior | Comparison):
        raise ModelError(
            f"A report needs a Posterior or a Comparison, not {type(result).__name__}. Use compare(model)."
        )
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
            sections=sections(comparison),
        )
        scratch.write_text(page, "utf-8")
    return Path(path).expanduser()
