"""Choosing an engine and running it."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np

from regzoo.models.errors import (
    ConvergenceWarning,
    LimitError,
    ModelError,
    NoAnswerError,
    require,
    suggestion,
    warn,
)
from regzoo.models.likelihoods import Gaussian
from regzoo.models.limits import MAX_CHAINS, check_values, whole_number
from regzoo.models.model import Model
from regzoo.models.threads import blas_for

from ..existence.proper import require_proper
from ..mcmc import compiled, exact, hmc, metropolis, nuts
from ..mcmc.run import Progress, Run, Struggling
from ..optimize.rough import may_conflict, sampler_starts
from ..results.posterior import Posterior

# Each has `obstacle(model)`, the reason why it cannot serve, and `draw(model, run)`.
ENGINES: dict[str, ModuleType] = {
    "exact": exact,
    "gibbs": compiled,
    "metropolis": metropolis,
    "hmc": hmc,
    "nuts": nuts,
}

_TWO_MODES = (
    "The prior conflicts with the data, so the posterior has two modes: a close fit, and one that calls it noise. "
    "These chains may not move between them. Use method='auto', a wider prior, or relative=True."
)

type Seed = int | np.random.Generator | None


def sample(
    model: Model,
    draws: int = 1000,
    chains: int = 4,
    seed: Seed = None,
    method: str = "auto",
    diagnose: bool = True,
    *,
    progress: bool = True,
) -> Posterior:
    """Draw from the posterior. Every engine targets exactly the posterior of `model.to_pymc()`.

    Args:
        model: The model.
        draws: Kept draws in each chain.
        chains: How many chains.
        seed: The same seed gives the same draws.
        method: "auto" takes the fastest engine that mixes well. Or name one: "exact", "gibbs",
            "metropolis", "hmc" or "nuts".
        diagnose: Check R-hat, ESS and divergences now, and warn if a check fails.
        progress: Show a bar if the run is long.

    Raises:
        NoAnswerError: If the posterior is improper, or the named engine cannot serve the model.
    """
    require(model, Model)
    return run_engines(model, engine_order(model, method), draws, chains, seed, diagnose, progress)


def engine_order(model: Model, method: str) -> list[str]:
    if method != "auto":
        if method not in ENGINES:
            raise ModelError(f"There is no method {method!r}. {suggestion(str(method), ['auto', *ENGINES])}")
        return [method]
    if isinstance(model.likelihood, Gaussian):
        # With many rows for each coefficient the posterior is nearly Normal, and proposals come cheaper than sweeps.
        tall = model.n > 20 * model.size
        return ["exact", *(["metropolis", "gibbs"] if tall else ["gibbs", "metropolis"]), "hmc", "nuts"]
    return ["metropolis", *(["gibbs", "hmc"] if model.learned else ["hmc", "gibbs"]), "nuts"]


def generator(seed: Seed) -> np.random.Generator:
    return np.random.default_rng(
        seed if seed is None or isinstance(seed, np.random.Generator) else whole_number("seed", seed, 0)
    )


def run_engines(
    model: Model, order: Sequence[str], draws: int, chains: int, seed: Seed, diagnose: bool, progress: bool
) -> Posterior:
    draws, chains, rng = whole_number("draws", draws), whole_number("chains", chains), generator(seed)
    parameters = max(model.size, len(model.terms)) * len(model.targets) + len(model.targets) ** 2
    check_values(
        f"{chains:,} chains of {draws:,} draws of {parameters:,} parameters",
        draws * chains * parameters,
        "Ask for fewer.",
    )
    if chains > MAX_CHAINS:
        raise LimitError(f"chains={chains:,} is past the limit of {MAX_CHAINS:,}. Ask for more draws instead.")
    usable = [name for name in order if ENGINES[name].obstacle(model) is None]
    if not usable:
        reasons = "; ".join(f"{name!r} cannot, as {ENGINES[name].obstacle(model)}" for name in order)
        others = [repr(name) for name, engine in ENGINES.items() if engine.obstacle(model) is None]
        raise NoAnswerError(f"To sample this model, method {reasons}." + f" Use {' or '.join(others)}." * bool(others))

    bar = Progress(progress)
    try:
        with blas_for(min(model.n, model.size)):
            require_proper(model)
            two_modes = usable[0] != "exact" and may_conflict(model) and len(sampler_starts(model)) > 1
            usable.sort(key=lambda name: two_modes and name != "metropolis")
            for name in usable:
                try:
                    with np.errstate(all="ignore"):
                        drawn = ENGINES[name].draw(model, Run(draws, chains, rng, bar, may_give_up=name != usable[-1]))
                    break
                except Struggling:
                    continue
                except np.linalg.LinAlgError as error:
                    if name == usable[-1]:
                        raise NoAnswerError(
                            f"Method {name!r} lost all precision on nearly collinear columns or targets. "
                            "Use method='nuts', or a tighter prior."
                        ) from error
    finally:
        bar.close()
    posterior = Posterior(model, name, drawn.theta, drawn.parameters, drawn.stats)
    if two_modes and name != "metropolis":
        warn(_TWO_MODES, ConvergenceWarning)
    if diagnose and not posterior.diagnostics.ok:
        warn(str(posterior.diagnostics), ConvergenceWarning)
    return posterior
