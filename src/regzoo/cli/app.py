"""The commands together, and how a failure ends one."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from regzoo.datasets import DATASETS, load_dataset
from regzoo.models.errors import ModelError

from . import terminal
from .demo import demo
from .fit import fit
from .predict import predict
from .wording import in_flags

INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(demo)
app.command()(fit)
app.command()(predict)


@app.command()
def datasets() -> None:
    """List the bundled data sets, which DATA can name."""
    for name, dataset in DATASETS.items():
        frame = load_dataset(name)
        terminal.show(f"{name} ({len(frame):,} rows)", "bold")
        for line in (dataset.description, f"Columns: {', '.join(frame.columns)}.", dataset.credit):
            terminal.show(terminal.wrapped(line, indent=2))
        terminal.show()


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import distributions

        installed = [found.version for found in distributions(name="regzoo")]
        print("regzoo", installed[0] if installed else "(not installed)")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A zoo of Bayesian regressions: the MLE, the MAP, the closed form and the posterior, side by side."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may be outside the terminal's alphabet
    try:
        with terminal.plain_warnings():
            status = _run(arguments)
        sys.stdout.flush()
        return status
    except ModelError as error:
        terminal.tell(f"Error: {in_flags(str(error))}")
    except MemoryError as error:
        terminal.tell(
            f"Error: Out of memory. {f'{error}. ' * bool(str(error))}Ask for fewer terms or --draws, "
            "or give DATA as a folder or a glob, which is read in partitions."
        )
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            terminal.tell(f"Error: {error}")
        _abandon_unwritten_output()
    return 1


def _run(arguments: Sequence[str] | None) -> int:
    try:
        # Globs stay unexpanded on Windows too: they are one argument, and so is a formula with a *.
        app(arguments, prog_name="regzoo", windows_expand_args=False)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            terminal.tell("Interrupted.")
        return int(stop.code or 0)
    return 0


def _abandon_unwritten_output() -> None:
    """Python flushes once more as it exits, and would complain of the same failure."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
