"""What every likelihood must be, and the optional abilities that unlock engines.

`eta` is the linear predictor, offset included. Rows run along its last axis, and any axes before
that are draws, against which the likelihood's own parameters broadcast.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from ..data.block import Block
from ..priors.base import PositivePrior, check_positive
from ..types import Array, Parameters, Tensor


class Likelihood(ABC):
    """How the response scatters around the linear predictor.

    A subclass is a frozen dataclass. Each field is a positive parameter: a number fixes it, and a
    prior learns it.
    """

    # The sampling statement of the printed model.
    statement: ClassVar[str]
    # What `weights=` means.
    weights_meaning: ClassVar[str]
    # Whether the response is a pair of labels, unless `trials=` makes it a count.
    binary: ClassVar[bool] = False
    multivariate: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name, value in self.parameters.items():
            check_positive(name, value)

    @property
    def parameters(self) -> dict[str, float | PositivePrior]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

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
        return response_sd or 1.0 if name == "sigma" else 1.0

    def unbounded(self, name: str, upward: bool) -> str:
        """What it means, and what to do, when the estimate of a parameter runs to zero or infinity."""
        return f"Fix it with {name}=, or give it a prior that rules this out."

    def faults(self, block: Block) -> Iterator[tuple[Array, str]]:
        """Masks of the rows whose response is impossible, each with the rule that they break."""
        yield from ()


class Smooth(Likelihood):
    """Derivatives in eta. Unlocks Newton's method, Metropolis and HMC."""

    @abstractmethod
    def score(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        """The slope of each row's log likelihood."""

    @abstractmethod
    def information(self, eta: Array, block: Block, parameters: Parameters) -> Array:
        """The Fisher information of each row: the W of X'WX."""


class Location(Smooth):
    """y = eta + sigma * noise / sqrt(weight)."""

    weights_meaning = "precisions: a row of weight w has noise of scale sigma / sqrt(w)"

    @abstractmethod
    def noise_quantile(self, level: Array, parameters: Parameters) -> Array: ...

    @staticmethod
    def spread(block: Block, parameters: Parameters) -> Any:
        return parameters["sigma"] if block.weights is None else parameters["sigma"] / np.sqrt(block.weights)


class Discrete(Smooth):
    """Counts, whose information depends on eta, so that the MLE can run off to infinity."""

    weights_meaning = "frequencies: a row of weight w counts as w identical rows"

    @abstractmethod
    def cdf(self, count: Array, eta: Array, block: Block, parameters: Parameters) -> Array: ...

    @abstractmethod
    def escape(self, block: Block) -> Array:
        """+1 or -1 for a row whose likelihood only rises as eta runs that way, and 0 for the rest."""

    @abstractmethod
    def information_graph(self, eta: Tensor, block: Block, parameters: Parameters) -> Tensor:
        """`information` in PyTensor, for the Jeffreys prior."""

    @staticmethod
    def repeated(values: Any, block: Block) -> Any:
        return values if block.weights is None else values * block.weights

    def observe_repeated(self, family: Any, block: Block, arguments: Parameters, **shape: Any) -> Tensor:
        """Observe each row once, and add its other w - 1 copies as a potential."""
        import pymc as pm

        observed = family("y", **arguments, observed=block.response.astype(np.int64), **shape)
        if block.weights is not None:
            copies = (block.weights - 1) * pm.logp(family.dist(**arguments), block.response)
            pm.Potential("y_repeats", copies.sum())
        return observed

    def faults(self, block: Block) -> Iterator[tuple[Array, str]]:
        yield (block.response < 0) | (block.response % 1 != 0), "counts are whole numbers from 0 up"


class Augmented(Likelihood):
    """Gaussian in eta given a latent precision for each row. Unlocks Gibbs sampling."""

    @abstractmethod
    def augmentation(self, block: Block) -> tuple[Array, Array] | None:
        """The `pull` and `size` of each row, or None if these rows cannot be augmented.

        Given its precision w, a row's log likelihood is pull * eta - w * eta^2 / 2.
        """

    @staticmethod
    @abstractmethod
    def precision_kernel(eta: Array, size: Array, rng: np.random.Generator) -> Array:
        """Draw each row's precision. Numba compiles this."""

    @staticmethod
    @abstractmethod
    def fit_kernel(eta: Array, pull: Array, size: Array) -> float:
        """The log likelihood up to a constant, with the precisions integrated out. Numba compiles this."""
