"""The one protocol of a likelihood, and two parents that fill in part of it.

`eta` is the linear predictor, offset included. Rows run along its last axis, and any axes before that are draws,
against which the likelihood's own parameters broadcast. With several targets, the last axis but one holds those.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from ..data.block import Block
from ..parameters import Parameter
from ..priors.base import PositivePrior, check_positive
from ..types import Array, Parameters, Tensor
from .quantiles import count_quantiles, even_levels, tail_quantiles

# The parameter that relative priors are measured in.
SIGMA = "sigma"
_SIMULATIONS = 500

# From draws of eta for some rows, the bounds between which a new observation of each falls.
type Bounds = Callable[[Array, Block], Array]


class Likelihood(ABC):
    """How the response scatters around the linear predictor.

    A subclass is a frozen dataclass. Each field is a positive parameter: a number fixes it, and a
    prior learns it.
    """

    # The sampling statement of the printed model.
    statement: ClassVar[str]
    # Whether y is eta plus noise. Weights are then precisions, and otherwise frequencies.
    additive: ClassVar[bool] = False
    # Whether y is a whole number.
    discrete: ClassVar[bool] = False
    # Whether the response is a pair of labels, unless `trials=` makes it a count.
    binary: ClassVar[bool] = False
    # Whether there are several targets, each with coefficients of its own.
    multivariate: ClassVar[bool] = False
    # Whether the information depends on eta, so that the Jeffreys prior is not flat.
    information_varies: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name, value in self.parameters.items():
            check_positive(name, value)

    @property
    def parameters(self) -> dict[str, float | PositivePrior]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def declare(self, targets: Sequence[str]) -> tuple[Parameter, ...]:
        """Its parameters, in a model of these targets."""
        return tuple(Parameter(name, value) for name, value in self.parameters.items())

    @abstractmethod
    def observe(self, eta: Tensor, block: Block, parameters: Parameters, **shape: Any) -> Tensor:
        """The observed PyMC variable, named y."""

    @abstractmethod
    def log_density(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        """The log likelihood of each row."""

    @abstractmethod
    def draw(self, eta: Array, block: Block, parameters: Parameters, rng: np.random.Generator) -> Array:
        """A new response for each row."""

    @abstractmethod
    def variance(self, eta: Array, parameters: Parameters) -> Any:
        """Of one observation, of weight 1."""

    def total_log_density(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        return self.log_density(eta, block, parameters).sum(axis=-1)

    def score(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        """The slope in eta of each row's log likelihood. A formula is faster than these differences."""
        step = self._step(parameters)
        up, down = (self.log_density(at, block, parameters) for at in (eta + step, eta - step))
        return (up - down) / (2 * step)

    def information(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        """The Fisher information of each row: the W of X'WX. This one holds for an exponential family."""
        step = self._step(parameters)
        slope = (self.mean(eta + step) - self.mean(eta - step)) / (2 * step)
        return self.repeated(slope**2 / self.variance(eta, parameters), block)

    def _step(self, parameters: Parameters) -> Any:
        """For differences in eta, which is in the response's units if the noise is additive."""
        return 1e-5 * parameters[SIGMA] if self.additive else 1e-5

    def information_graph(self, eta: Tensor, block: Block, parameters: Parameters) -> Tensor:
        """`information` in PyTensor, for the Jeffreys prior. Most NumPy functions take tensors too."""
        return self.information(eta, block, parameters)

    def cdf(self, value: Array, eta: Array, block: Block, parameters: Parameters) -> Array:
        """P(y <= value) for each row. A formula is more exact than this simulation."""
        rng = np.random.default_rng(0)
        below = sum(self.draw(eta, block, parameters, rng) <= value for _ in range(_SIMULATIONS))
        return np.asarray(below + 0.5) / (_SIMULATIONS + 1)

    def bounds(self, parameters: Parameters, draws: int, levels: tuple[float, float]) -> Bounds:
        """Two quantiles of a new observation, over so many draws of eta and of the parameters."""

        def simulated(eta: Array, block: Block) -> Array:
            return tail_quantiles(self.draw(eta, block, parameters, np.random.default_rng(0)), levels)

        return simulated

    def mean(self, eta: Any) -> Any:
        """The inverse link."""
        return eta

    def link(self, mean: float) -> float:
        return mean

    def unit_noise(self, mean: float) -> float:
        """The sd of one observation on the scale of eta, in units of sigma if there is one."""
        return 1.0

    def initial(self, name: str, response_sd: float) -> float:
        """A rough value of a parameter, from which to start looking."""
        return (response_sd or 1.0) if name == SIGMA else 1.0

    def unbounded(self, name: str, upward: bool) -> str:
        """What it means, and what to do, when the estimate of a parameter runs to zero or infinity."""
        return f"Fix it with {name}=, or give it a prior that rules this out."

    def escape(self, block: Block) -> Array:
        """+1 or -1 for a row whose likelihood only rises as eta runs that way, and 0 for the rest."""
        return np.zeros(len(block))

    def faults(self, block: Block) -> Iterator[tuple[Array, str]]:
        """Masks of the rows whose response is impossible, each with the rule that they break."""
        yield from ()

    @staticmethod
    def repeated(values: Any, block: Block) -> Any:
        """Each row's value times its frequency."""
        return values if block.weights is None else values * block.weights

    def observe_repeated(self, family: Any, block: Block, arguments: Parameters, **shape: Any) -> Tensor:
        """Observe `family(**arguments)`, with each row's log density times its frequency."""
        import pymc as pm

        # Counts go as floats, since PyMC would cut integers down to 32 bits.
        response = block.response
        if block.weights is None:
            return family("y", **arguments, observed=response, **shape)

        def one_copy(weights: Tensor, *values_and_size: Tensor) -> Tensor:
            *values, size = values_and_size
            return family.dist(**dict(zip(arguments, values, strict=True)), size=size)

        def logp(y: Tensor, weights: Tensor, *values: Tensor) -> Tensor:
            return weights * pm.logp(family.dist(**dict(zip(arguments, values, strict=True))), y)

        values = block.weights, *arguments.values()
        name = f"Repeated{family.__name__}"
        return pm.CustomDist("y", *values, dist=one_copy, logp=logp, class_name=name, observed=response, **shape)


class Location(Likelihood):
    """y = eta + sigma * noise / sqrt(weight)."""

    additive = True

    @abstractmethod
    def noise_quantile(self, level: Array, parameters: Parameters) -> Array:
        """Of noise with a sigma of 1."""

    @staticmethod
    def spread(block: Block, parameters: Parameters) -> Any:
        """The scale of each row's noise."""
        return parameters[SIGMA] if block.weights is None else parameters[SIGMA] / np.sqrt(block.weights)

    def bounds(self, parameters: Parameters, draws: int, levels: tuple[float, float]) -> Bounds:
        # Evenly spread noise has far less Monte Carlo error than random noise, and is the same for every row.
        noise = parameters[SIGMA] * self.noise_quantile(even_levels(draws)[:, None], parameters)
        noise = noise[..., None] if self.multivariate else noise

        def with_noise(eta: Array, block: Block) -> Array:
            return tail_quantiles(eta + (noise if block.weights is None else noise / np.sqrt(block.weights)), levels)

        return with_noise


class Discrete(Likelihood):
    """Counts."""

    discrete = True
    information_varies = True

    @abstractmethod
    def cdf(self, value: Array, eta: Array, block: Block, parameters: Parameters) -> Array: ...

    def bounds(self, parameters: Parameters, draws: int, levels: tuple[float, float]) -> Bounds:
        own = {name: parameters[name] for name in self.parameters}
        return lambda eta, block: count_quantiles(self.cdf, eta, block, own, levels)

    def faults(self, block: Block) -> Iterator[tuple[Array, str]]:
        yield (block.response < 0) | (block.response % 1 != 0), "counts are whole numbers from 0 up"


class Augmented(Likelihood):
    """Gaussian in eta given a latent precision for each row. Unlocks the compiled Gibbs sampler."""

    @abstractmethod
    def augmentation(self, block: Block) -> tuple[Array, Array] | None:
        """The `kappa` and `shape` of each row, or None if these rows cannot be augmented.

        Given its precision w, a row's log likelihood is kappa * eta - w * eta^2 / 2.
        """

    @staticmethod
    @abstractmethod
    def precision_kernel(eta: Array, shape: Array, rng: np.random.Generator) -> Array:
        """Draw each row's precision. Numba compiles this."""

    @staticmethod
    @abstractmethod
    def fit_kernel(eta: Array, kappa: Array, shape: Array) -> float:
        """The log likelihood up to a constant, with the precisions integrated out. Numba compiles this."""


class Smooth(Likelihood):
    """A parent for a likelihood that writes out its own `score` and `information`."""
