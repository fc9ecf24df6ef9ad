"""NUTS on the model's PyMC graph, by nutpie. It serves every model whose rows are in memory."""

from typing import Any

import numpy as np

from regzoo.models.errors import NoAnswerError
from regzoo.models.model import Model, remembered
from regzoo.models.priors import Density
from regzoo.models.threads import CORES

from .engines import has_funnel
from .run import Draws, Run

_TUNE = 800


def obstacle(model: Model) -> str | None:
    return None if model.rows.in_memory else "it needs the rows in memory (use data.compute(), or a sample of the rows)"


@remembered
def _compiled(model: Model) -> Any:
    import nutpie

    from regzoo.models.graph import graph_by_term

    from ..optimize.graph_start import starting_values

    graph = graph_by_term(model)
    starts: Any = starting_values(model, graph)
    return nutpie.compile_pymc_model(
        graph, initial_points=starts, var_names=["theta", *(own.name for own in model.learned)]
    )


def draw(model: Model, run: Run) -> Draws:
    import nutpie

    def report(chains: list[Any]) -> None:
        run.progress(sum(chain.finished_draws for chain in chains) / sum(chain.total_draws for chain in chains))

    curved = (
        has_funnel(model)
        or model.n < 2 * model.size + 10
        or not all(isinstance(g.prior, Density) for g in model.predictor.terms)
    )
    # A low-rank mass matrix undoes collinearity on tall data, and is far slower on wide data.
    tall = model.n > model.size and np.prod(model.predictor.shape) <= 100 and not has_funnel(model)
    run.progress.compiling("Compiling the model for NUTS.")
    sampler = nutpie.sample(
        _compiled(model),
        draws=run.draws,
        tune=_TUNE,
        chains=run.chains,
        cores=min(CORES, run.chains),
        seed=int(run.rng.integers(2**31)),
        adaptation="low_rank" if tall else "diag",
        target_accept=0.95 if curved else 0.85,
        save_warmup=False,
        progress_bar=False,
        progress_callback=report if run.progress.wanted else None,
        blocking=False,
    )
    try:
        trace = sampler.wait()
    except KeyboardInterrupt:
        # nutpie would hand back the part that it has, as if it were the whole.
        sampler.cancel()
        raise
    except RuntimeError as error:
        raise NoAnswerError(f"NUTS could not run on this model: {error}") from error
    theta = trace.posterior["theta"].to_numpy()
    renamed = {
        "diverging": "diverging",
        "energy": "energy",
        "logp": "lp",
        "depth": "tree_depth",
        "n_steps": "n_steps",
        "step_size": "step_size",
    }
    parameters = {own.name: trace.posterior[own.name].to_numpy() for own in model.learned}
    stats = {ours: trace.sample_stats[theirs].to_numpy() for theirs, ours in renamed.items()}
    return Draws.of(model, np.swapaxes(theta.reshape(*theta.shape[:3], -1), 2, 3), parameters, **stats)
