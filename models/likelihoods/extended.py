"""The parent of likelihoods that are built on another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..data.block import Block
from ..parameters import Parameter
from ..priors import PositivePrior
from ..types import Array
from .base import Likelihood

_INHERITED = "statement", "link_scale", "additive", "discrete", "information_varies", "stacked", "further", "e_folds"


@dataclass(frozen=True)
class Extended(Likelihood):
    """It has the parameters of its `base`, and is like it in all that it does not override."""

    base: Likelihood

    orthogonal = False
    has_jeffreys = False

    def __post_init__(self) -> None:
        for name in _INHERITED:
            if getattr(type(self), name, None) == getattr(Likelihood, name, None):
                object.__setattr__(self, name, getattr(self.base, name))

    @property
    def family(self) -> Likelihood:
        return self.base.family

    @property
    def parameters(self) -> dict[str, float | PositivePrior]:
        return self.base.parameters

    def for_search(self) -> Likelihood:
        return self if (base := self.base.for_search()) is self.base else replace(self, base=base)

    def declare(self, targets: Sequence[str]) -> tuple[Parameter, ...]:
        return self.base.declare(targets)

    def mean(self, eta: Any) -> Any:
        return self.base.mean(eta)

    def link(self, mean: float) -> float:
        return self.base.link(mean)

    def unit_noise(self, mean: float) -> float:
        return self.base.unit_noise(mean)

    def initial(self, name: str, response_sd: float) -> Any:
        return self.base.initial(name, response_sd)

    def unbounded(self, name: str, upward: bool) -> str:
        return self.base.unbounded(name, upward)

    def faults(self, block: Block) -> Iterator[tuple[Array, str]]:
        return self.base.faults(block)
