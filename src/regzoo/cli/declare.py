"""From options to a preset's keywords. Each option finds its place, or is refused."""

import csv
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from regzoo.models.errors import ModelError
from regzoo.models.likelihoods import Categorical, Ordinal
from regzoo.models.model import Model
from regzoo.models.priors import PerTerm
from regzoo.zoo import PRESETS

from .specs import LIKELIHOODS, Spec, look_up, number_or_prior, number_or_word, parse
from .wording import flag, model_flag

# How to read each option that only some models take.
_SETTINGS: dict[str, Callable[[Any], Any]] = {
    "scale": number_or_prior,
    "l1_ratio": float,
    "expected": float,
    "covariance": str,
    "nu": number_or_prior,
    "dispersion": number_or_prior,
    "precision": number_or_prior,
    "link": str,
    "degree": number_or_word,
    "components": number_or_word,
}
_OF_THE_PRIOR = ("scale", "l1_ratio", "expected")
_OF_THE_LIKELIHOOD = ("covariance", "nu", "dispersion", "precision")
# Presets that have no scale keyword, and the prior that --scale then gives them.
_SCALED_PRIOR = {
    "logistic": "normal",
    "poisson": "normal",
    "negative_binomial": "normal",
    "categorical": "normal",
    "ordinal": "normal",
    "gamma": "normal",
    "beta": "normal",
    "horseshoe": "horseshoe",
}
_NAMED_FOR_THEIR_LIKELIHOOD = (
    "multivariate",
    "logistic",
    "robust",
    "poisson",
    "negative_binomial",
    "categorical",
    "ordinal",
    "gamma",
    "beta",
)
_PASSED_ON = ("weights", "sampling_weights", "offset", "trials", "success", "censored", "missing", "standardize")


def declaration(options: Mapping[str, Any]) -> Callable[[str, Any], Model]:
    """A function from a formula and data to the model, so that bad options fail before data are read."""
    name = look_up("model", options["model"], PRESETS)
    given = {option: value for option, value in options.items() if value is not None}
    settings = {option: read(given[option]) for option, read in _SETTINGS.items() if option in given}
    keywords = {option: given[option] for option in _PASSED_ON if option in given}

    prior = given.get("prior", _SCALED_PRIOR.get(name) if "scale" in settings else None)
    if prior is not None:
        keywords["prior"] = _prior(parse(prior), settings, preset_in_sigmas=_takes(name, "scale"))
    if by_term := given.get("term_prior"):
        keywords["prior"] = PerTerm(_term_priors(by_term), keywords.get("prior"))
    if "intercept_prior" in given:
        keywords["intercept_prior"] = parse(given["intercept_prior"]).build()
    if "likelihood" in given:
        keywords["likelihood"] = _likelihood(given["likelihood"], name, settings, "sigma" in given)
    formulas = further_formulas(options)
    keywords |= formulas
    if "sigma" in given and "sigma" not in formulas:
        try:
            keywords["sigma"] = number_or_prior(given["sigma"])
        except ModelError as error:
            raise ModelError(f"{error} A formula for --sigma starts with a tilde, as in '~ x'.") from None
    for option in ("sigma_prior", "zero_prior"):
        if given.get(option):
            keywords[option] = _further_prior(option, given[option])
    if "order" in given:
        keywords["order"] = ordered_levels(options)

    for option in settings:
        if not _takes(name, option):
            owners = " or ".join(model_flag(other) for other in PRESETS if _takes(other, option))
            remedy = "Add a --prior that has one, such as normal" if option == "scale" else f"Use {owners}"
            raise ModelError(f"{flag(option)} does not apply to {model_flag(name)}. {remedy}, or drop it.")
    return partial(PRESETS[name], **keywords, **settings)


def further_formulas(options: Mapping[str, Any]) -> dict[str, str]:
    """Those of --sigma and --zero. Without a tilde, --sigma is a number or a prior."""
    formulas = {name: options[name] for name in ("sigma", "zero") if options.get(name) is not None}
    return {name: text for name, text in formulas.items() if name == "zero" or "~" in text}


def ordered_levels(options: Mapping[str, Any]) -> list[str]:
    """--order is a line of CSV, so a level with a comma goes in double quotes."""
    return [level.strip() for level in next(csv.reader([options["order"] or ""], skipinitialspace=True))]


def models_classes(options: Mapping[str, Any]) -> bool:
    """Whether the response is classes or ordered levels."""
    if options["likelihood"] is not None:
        return parse(options["likelihood"], "likelihood", LIKELIHOODS).kind in (Categorical, Ordinal)
    return look_up("model", options["model"], PRESETS) in ("categorical", "ordinal")


def _takes(preset: str, option: str) -> bool:
    return option in inspect.signature(PRESETS[preset]).parameters


def _absorb(spec: Spec, owner: str, options: Sequence[str], settings: dict[str, Any]) -> Spec:
    """Move the settings that belong to a prior or a likelihood into it."""
    for option in options:
        if option in settings:
            if not spec.takes(option):
                raise ModelError(f"{flag(option)} does not apply to the {spec.kind.__name__} {owner}.")
            if spec.has(option):
                raise ModelError(f"{flag(option)} is also given inside {flag(owner)}. Give it once.")
            spec = spec.adding(**{option: settings.pop(option)})
    return spec


def _prior(typed: Spec, settings: dict[str, Any], *, preset_in_sigmas: bool) -> Any:
    spec = _absorb(typed, "prior", _OF_THE_PRIOR, settings)
    if spec.has("expected") and spec.has("scale"):
        raise ModelError("--expected only sets the horseshoe's default --scale. Give one of them.")
    # A default scale only makes sense in units of sigma, and --scale keeps the units it has in the preset.
    in_sigmas = not spec.has("scale") or (preset_in_sigmas and not typed.has("scale"))
    if in_sigmas and spec.takes("relative") and not spec.has("relative"):
        spec = spec.adding(relative=None)
    return spec.build()


def _further_prior(option: str, typed: Sequence[str]) -> Any:
    """One prior for all the slopes of a formula, or else priors by term."""
    # An equals sign inside brackets assigns nothing to a term.
    before = [typed[0][:at] for at, sign in enumerate(typed[0]) if sign == "="]
    if len(typed) == 1 and all(text.count("(") > text.count(")") for text in before):
        return _prior(parse(typed[0]), {}, preset_in_sigmas=False)
    return _term_priors(typed, option)


def _term_priors(assignments: Sequence[str], option: str = "term_prior") -> dict[str, Any]:
    by_term = {}
    for assignment in assignments:
        # Both a term and a prior can hold an equals sign, but only a prior is a name and one bracket.
        found = re.fullmatch(r"(.+?)=\s*([A-Za-z_-]+\s*(?:\(.*\))?)\s*", assignment)
        if not found:
            raise ModelError(f"{flag(option)} takes TERM=PRIOR, as in 'age=normal(1)', not {assignment!r}.")
        if (term := found[1].strip().strip("`")) in by_term:
            raise ModelError(f"{flag(option)} names {term!r} twice.")
        by_term[term] = _prior(parse(found[2]), {}, preset_in_sigmas=False)
    return by_term


def _likelihood(text: str, preset: str, settings: dict[str, Any], sigma_given: bool) -> Any:
    if preset in _NAMED_FOR_THEIR_LIKELIHOOD:
        raise ModelError(
            f"--likelihood does not apply to {model_flag(preset)}, which has its own. "
            "Drop it, or use --model linear with --prior."
        )
    spec = _absorb(parse(text, "likelihood", LIKELIHOODS), "likelihood", _OF_THE_LIKELIHOOD, settings)
    if sigma_given and spec.has("sigma"):
        raise ModelError("--sigma is also given inside --likelihood. Give it once.")
    return spec.build()
