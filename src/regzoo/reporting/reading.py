"""How to read a model's coefficients."""

from collections.abc import Iterator

import numpy as np

from regzoo.inference.results.effects import smooth_terms
from regzoo.models.model import Model
from regzoo.plots.predictors import LinearPredictor, linear_predictors


def scale_in_words(predictor: LinearPredictor) -> str:
    in_own_units = predictor.model.likelihood.additive and not predictor.further
    return f"in units of {predictor.scale(80)}" if in_own_units else f"in {predictor.scale(80)}"


def listed(names: list[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def reading_coefficients(model: Model) -> Iterator[str]:
    """Their scale, and what each factor's are measured from."""
    likelihood, predictors = model.likelihood, linear_predictors(model)
    if likelihood.additive:
        response = model.targets[0] if len(model.targets) == 1 else "its target"
        yield f"A coefficient is the change in {response} for one unit of its term."
    else:
        scale = scale_in_words(predictors[0])
        if predictors[0].is_class:
            scale = f"in log odds of their class against {likelihood.classes[0]}"
        elif model.success:
            scale += f" that {model.targets[0]} is {model.success}"
        multiplied = likelihood.link_scale.multiplied
        meaning = f": one unit of a term multiplies {multiplied} by exp(coefficient)" if multiplied else ""
        yield f"Coefficients are {scale}{meaning}."
    if likelihood.holds_intercept:
        yield (
            f"A positive one favours the higher levels, which run from {likelihood.classes[0]} to "
            f"{likelihood.classes[-1]}. The cutpoints between levels take the place of an intercept."
        )
    for own in predictors:
        if own.further:
            yield f"Those marked {own.further} are {scale_in_words(own)}."
    terms = [term for own in predictors for term in own.encoder.terms]
    factors = {part.variable.text: part for term in terms for part in term if part.reduced}
    for name, part in factors.items():
        coding = part.indicators
        is_baseline = coding < 0 if coding.ndim == 1 else ~coding.any(axis=1)
        plain_indicators = coding.ndim == 1 or np.isin(coding, (0, 1)).all()
        if part.variable.crossed:
            *outer, inner = (own.text for own in part.variable.crossed)
            yield f"Within each {' and '.join(outer)}, the baseline of {inner} is the first level that occurs there."
        elif plain_indicators and (
            levels := [own for own, chosen in zip(part.levels or (), is_baseline, strict=True) if chosen]
        ):
            yield f"The baseline of {name} is {listed(levels)}."
        else:
            yield f"{name} is coded by contrasts, and has no baseline."
    if smooth_terms(model):
        yield "The coefficient of a smoothed input is only its straight part: read its curve instead."
