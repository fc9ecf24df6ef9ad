"""`regzoo demo`: every preset on bundled data."""

import shlex
import warnings
from dataclasses import dataclass, field
from typing import Annotated

import typer

from regzoo.datasets import load_dataset
from regzoo.inference.workflow.comparison import Comparison, compare
from regzoo.models.errors import DataWarning

from . import screen, terminal
from .declare import declaration
from .specs import look_up
from .wording import flag

SEED = 1


@dataclass(frozen=True)
class Exhibit:
    """One fit, and what to notice in it.

    Attributes:
        model: The preset, if the exhibit is not named for it.
        brief: A row of the summary. Unless the exhibit is asked for by name, only that row is shown.
    """

    data: str
    formula: str
    lesson: str
    options: dict[str, str] = field(default_factory=dict)
    model: str | None = None
    brief: str | None = None


EXHIBITS = {
    "linear": Exhibit(
        "penguins",
        "body_mass_g ~ flipper_length_mm + sex",
        "Under the Jeffreys prior the MLE, the MAP and the posterior mean are all least squares.",
    ),
    "multivariate": Exhibit(
        "linnerud",
        "weight + waist ~ situps",
        "Each target gets its own least squares line, and the correlation of their noise is learned too.",
    ),
    "polynomial": Exhibit(
        "engel",
        "foodexp ~ income",
        "A curve is still linear in its coefficients. Spending on food levels off as income grows.",
        {"degree": "2"},
    ),
    "pcr": Exhibit(
        "longley",
        "totemp ~ gnp + unemp + armed + pop",
        "Collinear series are fitted through their leading components, and reported in their own units.",
        {"components": "3"},
    ),
    "logistic": Exhibit(
        "penguins",
        "sex ~ bill_depth_mm + body_mass_g",
        "There is no closed form, and the posterior is skewed: its mean lies beyond its mode.",
    ),
    "ridge": Exhibit(
        "diabetes",
        "progression ~ bmi + s1 + s2 + s3 + s5",
        "A Normal prior is an L2 penalty. It tames the collinear blood measurements s1, s2 and s3.",
    ),
    "lasso": Exhibit(
        "diabetes",
        "progression ~ age + bmi + bp + s2 + s4 + s5",
        "A Laplace prior is an L1 penalty. Its mode has exact zeros, and its posterior has none.",
        {"scale": "0.02"},
    ),
    "elastic_net": Exhibit(
        "diabetes",
        "progression ~ bmi + s1 + s2 + s3 + s5",
        "The priors of ridge and the lasso, multiplied.",
    ),
    "horseshoe": Exhibit(
        "diabetes",
        "progression ~ age + bmi + bp + s2 + s4 + s5",
        "Weak effects shrink hard, while strong ones stay near the MLE.",
    ),
    "robust": Exhibit(
        "stackloss",
        "stackloss ~ .",
        "Student-t noise lets a few outlying runs count for less.",
        {"nu": "4"},
    ),
    "poisson": Exhibit(
        "strikes",
        "duration ~ iprod",
        "Counts with a log link. These vary far more than a Poisson allows, so the sds are too small.",
    ),
    "negative_binomial": Exhibit(
        "strikes",
        "duration ~ iprod",
        "The same counts with their overdispersion learned: much the same slope, with a wider sd.",
    ),
    "categorical": Exhibit(
        "travel", "mode ~ income", "Classes, in log odds against the first, air.", brief="income[train]"
    ),
    "ordinal": Exhibit("election", "party ~ ideology", "Ordered levels share one slope.", brief="ideology"),
    "gamma": Exhibit("engel", "foodexp ~ log(income)", "Positive amounts, with a log link.", brief="log(income)"),
    "beta": Exhibit("engel", "I(foodexp / income) ~ log(income)", "Shares, with a logit link.", brief="log(income)"),
    "probit": Exhibit(
        "election",
        "vote ~ ideology",
        "Another link for a binary response.",
        {"link": "probit"},
        model="logistic",
        brief="ideology",
    ),
    "sigma": Exhibit(
        "engel",
        "foodexp ~ income",
        "Noise that grows with income.",
        {"sigma": "~ log(income)"},
        model="linear",
        brief="sigma: log(income)",
    ),
    "zero": Exhibit(
        "visits",
        "visits ~ diseases",
        "Counts with extra zeros.",
        {"zero": "~ 1"},
        model="poisson",
        brief="zero: Intercept",
    ),
    "censored": Exhibit(
        "diabetes",
        "minimum(progression, 200) ~ bmi",
        "A response known only up to a ceiling.",
        {"censored": "where(progression >= 200, 'right', 'none')"},
        model="linear",
        brief="bmi",
    ),
}

_KEY = (
    "Each model shows how it generates its data, and then its answers. Z holds the predictors, "
    "standardized; the answers are in the data's own units. gap/MCSE is the distance from the mean of the "
    "draws to the closed form, in Monte Carlo standard errors: within about 3, they agree. Where there is no "
    "closed form, a Normal at the MAP (Laplace approx.) stands in."
)


def demo(
    models: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL]...", help="Only these; all by default.")
    ] = None,
) -> None:
    """Fit the whole zoo to bundled data."""
    names = [look_up("model", name, EXHIBITS) for name in models or EXHIBITS]
    terminal.show(terminal.wrapped(_KEY, hanging=0))
    for at, name in enumerate(names, 1):
        with terminal.status(f"Fitting {at} of {len(names)}. The first run compiles a sampler for about 20 s."):
            comparison = _fitted(name)
        if models or not EXHIBITS[name].brief:
            _show(name, comparison)
            continue
        if not EXHIBITS[names[at - 2]].brief:
            _show_heading("more responses")
            terminal.show("A posterior mean and sd from each. 'regzoo demo NAME' shows one in full.")
        _show_briefly(name, comparison)


def _command(name: str) -> str:
    """The `regzoo fit` command that repeats an exhibit, in lines that a shell will join."""
    exhibit = EXHIBITS[name]
    options = {"model": (exhibit.model or name).replace("_", "-"), **exhibit.options, "seed": str(SEED)}
    start = f"$ regzoo fit {exhibit.data} {shlex.quote(exhibit.formula)}"
    rest = " ".join(f"{flag(option)} {_quoted(value)}" for option, value in options.items())
    return start + (" " if len(start) + len(rest) < terminal.width() else " \\\n    ") + rest


def _quoted(value: str) -> str:
    return f'"{value}"' if "'" in value else shlex.quote(value)


def _fitted(name: str) -> Comparison:
    exhibit = EXHIBITS[name]
    with warnings.catch_warnings():
        # The model's own note on dropped rows is shown instead.
        warnings.filterwarnings("ignore", "Dropped ", DataWarning)
        model = declaration({"model": exhibit.model or name, **exhibit.options})(
            exhibit.formula, load_dataset(exhibit.data)
        )
    return compare(model, SEED, progress=False)


def _show_heading(title: str) -> None:
    terminal.show()
    terminal.show(f"== {title} ".ljust(min(terminal.width(), 80), "="), "bold cyan")


def _show_briefly(name: str, comparison: Comparison) -> None:
    exhibit = EXHIBITS[name]
    mean, sd = comparison.summary().loc[exhibit.brief, ["mean", "sd"]]
    terminal.show(terminal.wrapped(f"{name}: {exhibit.lesson}"), "bold")
    terminal.show(terminal.wrapped(f"{exhibit.formula} gives {exhibit.brief} = {mean:#.3g} ({sd:#.2g})", indent=2))


def _show(name: str, comparison: Comparison) -> None:
    model, posterior = comparison.model, comparison.posterior
    _show_heading(model.name)
    terminal.show(terminal.wrapped(EXHIBITS[name].lesson, hanging=0))
    terminal.show(_command(name), "dim")
    terminal.show()
    screen.show_statements(screen.model_paragraphs(model)[1])
    screen.show_answers(comparison)
    # The key explains a missing closed form once for all.
    notes = [comparison.reasons[answer] for answer in ("mle", "map", "posterior") if answer in comparison.reasons]
    if model.success:
        notes.append(f"y is 1 where {model.targets[0]} is {model.success}.")
    if model.dropped.rows:
        notes.append(f"Dropped {model.dropped}.")
    if posterior:
        checks = posterior.diagnostics
        notes.append(
            f"{model.n:,} rows. Draws by {posterior.method}: R-hat {checks.r_hat:.3f}, "
            f"ESS {min(checks.ess_bulk, checks.ess_tail):,.0f}, {checks.divergences} divergences."
        )
    screen.show_notes(notes)
