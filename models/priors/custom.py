"""Any continuous PyMC distribution as a prior."""

from dataclasses import dataclass
from typing import Any

from ..errors import ModelError, suggestion
from ..limits import finite_number
from ..types import Tensor
from .base import CoefficientPrior, PositivePrior


@dataclass(frozen=True, init=False, repr=False)
class Custom(CoefficientPrior, PositivePrior):
    """A continuous PyMC distribution, on each coefficient or on a positive quantity.

    `Custom(pm.Cauchy, alpha=0, beta=2.5)` and `Custom("Cauchy", alpha=0, beta=2.5)` are the same prior.
    It is sampled by NUTS and maximised through PyTensor's gradients.

    Args:
        family: A continuous distribution class, or its name in PyMC. A fit can be saved only if the
            class is one of PyMC's own.
        *args: Its parameters: numbers, or a `Custom` where PyMC takes a distribution.
        **kwargs: The same, by name.
    """

    family: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __init__(self, family: Any, /, *args: Any, **kwargs: Any) -> None:
        import pymc as pm

        families = {name: getattr(pm, name) for name in pm.distributions.__all__}
        if isinstance(family, str):
            if family not in families:
                raise ModelError(f"PyMC has no distribution {family!r}. {suggestion(family, families)}")
            family = families[family]
        if not (isinstance(family, type) and issubclass(family, pm.Distribution)):
            raise ModelError(
                "Custom takes a distribution class and then its parameters, as in "
                f"Custom(pm.Cauchy, alpha=0, beta=1), not {family!r}."
            )
        for name, value in [*enumerate(args), *kwargs.items()]:
            if value is not None and not isinstance(value, Custom):
                finite_number(f"Parameter {name} of {family.__name__}", value)
        own = families.get(family.__name__) is family
        object.__setattr__(self, "family", family.__name__ if own else family)
        object.__setattr__(self, "args", args)
        object.__setattr__(self, "kwargs", kwargs)
        try:
            trial = self._call(self._class.dist)
            if not trial.ndim:
                pm.logp(trial, 1).eval(mode="FAST_COMPILE")
        except (TypeError, ValueError) as error:
            raise ModelError(f"{self!r} is not a valid distribution: {str(error).splitlines()[0]}") from error
        if trial.ndim or not trial.dtype.startswith("float"):
            raise ModelError(f"{self!r} is not a continuous distribution of one number, as a prior must be.")

    @property
    def _class(self) -> Any:
        import pymc as pm

        return getattr(pm, self.family) if isinstance(self.family, str) else self.family

    def _call(self, function: Any, *first: Any, **more: Any) -> Tensor:
        def argument(value: Any) -> Any:
            if isinstance(value, Custom):
                return value._call(value._class.dist)
            return None if value is None else float(value)

        named = {name: argument(value) for name, value in self.kwargs.items()}
        return function(*first, *map(argument, self.args), **named, **more)

    def distribution(self, name: str, loc: Any, scale: Any, **shape: Any) -> Tensor:
        return self._call(self._class, name, **shape)

    def __repr__(self) -> str:
        parameters = [*map(repr, self.args), *(f"{name}={value!r}" for name, value in self.kwargs.items())]
        return f"{self._class.__name__}({', '.join(parameters)})"

    def describe(self, scale: str) -> str:
        return repr(self)
