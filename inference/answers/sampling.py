"""Drawing from the posterior."""

import numpy as np

from regzoo.models.errors import ConvergenceWarning, LimitError, NoAnswerError, require, warn
from regzoo.models.limits import MAX_CHAINS, check_values, whole_number
from regzoo.models.model import Model
from regzoo.models.threads import blas_for

from ..density.sampled import refuse_sampling_weights
from ..existence.proper import require_proper
from ..mcmc.run import Draws, Progress, Run
from ..optimize.newton import NotConverged
from ..results.posterior import Posterior
from .routes import EXACT, METROPOLIS, Engine, has_several_modes, least_efficiency, require_method, route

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
    return run_engines(model, method, draws, chains, seed, diagnose, progress)


def generator(seed: Seed) -> np.random.Generator:
    return np.random.default_rng(
        seed if seed is None or isinstance(seed, np.random.Generator) else whole_number("seed", seed, 0)
    )


def run_engines(
    model: Model,
    method: str,
    draws: int,
    chains: int,
    seed: Seed,
    diagnose: bool,
    progress: bool,
    by_markov_chain: bool = False,
) -> Posterior:
    require_method(method)
    refuse_sampling_weights(model, "posterior")
    draws, chains, rng = whole_number("draws", draws), whole_number("chains", chains), generator(seed)
    parameters = max(model.size, len(model.terms)) * len(model.targets) + len(model.targets) ** 2
    what = f"{chains:,} chains of {draws:,} draws of {parameters:,} parameters"
    check_values(what, draws * chains * parameters, "Ask for fewer.")
    if chains > MAX_CHAINS:
        raise LimitError(f"chains={chains:,} is past the limit of {MAX_CHAINS:,}. Ask for more draws instead.")

    bar = Progress(progress)
    try:
        with blas_for(min(model.n, model.coordinates.dense_size)):
            require_proper(model)
            with np.errstate(all="ignore"):
                engine, drawn = _first_that_mixes(model, route(model, method, by_markov_chain), draws, chains, rng, bar)
    except NotConverged as error:
        raise NoAnswerError(f"No point was found from which to sample: {error}") from error
    finally:
        bar.close()
    posterior = Posterior(model, engine.method, drawn.theta, drawn.parameters, drawn.stats)
    if engine not in (EXACT, METROPOLIS) and has_several_modes(model):
        warn(_TWO_MODES, ConvergenceWarning)
    if diagnose and not posterior.diagnostics.ok:
        warn(str(posterior.diagnostics), ConvergenceWarning)
    return posterior


def _first_that_mixes(
    model: Model, engines: list[Engine], draws: int, chains: int, rng: np.random.Generator, bar: Progress
) -> tuple[Engine, Draws]:
    engine, *waiting = engines
    efficiency = least_efficiency(model, waiting) if engine is METROPOLIS else 0.0
    # No other engine can move between modes, so Metropolis has none to give way to there.
    may_give_up = bool(waiting) and not (engine is METROPOLIS and has_several_modes(model))
    try:
        drawn = engine.sampler.draw(model, Run(draws, chains, rng, bar, may_give_up, efficiency))
    except np.linalg.LinAlgError as error:
        if not waiting:
            raise NoAnswerError(
                f"Method {engine.method!r} lost all precision on nearly collinear columns or targets. "
                "Use method='nuts', or a tighter prior."
            ) from error
        drawn = None
    return (engine, drawn) if drawn else _first_that_mixes(model, waiting, draws, chains, rng, bar)
