"""The presets by name."""

from collections.abc import Callable

from regzoo.inference.workflow.selection import pcr, polynomial
from regzoo.models import presets
from regzoo.models.model import Model

PRESETS: dict[str, Callable[..., Model]] = {
    preset.__name__: preset
    for preset in (
        presets.linear, presets.multivariate, polynomial, pcr, presets.logistic, presets.ridge, presets.lasso,
        presets.elastic_net, presets.horseshoe, presets.robust, presets.poisson, presets.negative_binomial,
        presets.categorical, presets.ordinal, presets.gamma, presets.beta,
    )
}  # fmt: skip
