"""Several PyMC variables as one, which is reported in other coordinates than those in which samplers move."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pymc.logprob.transform_value import TransformedValue
from pymc.logprob.transforms import Transform
from pytensor.graph import ancestors, graph_replace

from .types import Parameters, Tensor


class Bundle(Transform):
    """A transform whose free numbers are those of a private graph, and whose value is a function of them.

    A sampler sees the density of that graph, in its own coordinates. So the function need not be one to one:
    what it leaves out, such as the horseshoe's local scales, is sampled and not reported.

    Args:
        declare: Given the parameters, adds variables to the current graph and returns the value to report.
        locate: Given that graph, a value and the parameters, the free variables by name that make this value.
            Those that it leaves out stay at their starting points.
        parameters: Variables of the outer graph on which the private one may depend.
    """

    name = "free"

    def __init__(
        self,
        declare: Callable[[Parameters], Tensor],
        locate: Callable[[pm.Model, Tensor, Parameters], Parameters],
        parameters: Parameters,
    ) -> None:
        stand_ins = {name: value.type() for name, value in parameters.items()}
        with pm.Model(model=None) as self.graph:
            self.reported = declare(stand_ins)
        used = set(ancestors([*self.graph.free_RVs, *self.graph.potentials, self.reported]))
        self.stand_ins = {name: stand_in for name, stand_in in stand_ins.items() if stand_in in used}
        self.parameters = [parameters[name] for name in self.stand_ins]
        self.locate = locate

    def variable(self, name: str, log_density: Callable[[Tensor, Parameters], Tensor], dims: Sequence[str]) -> Tensor:
        """Add it to the current graph. `log_density` is that of the reported value, which no sampler asks for."""

        def logp(value: Tensor, *parameters: Tensor) -> Tensor:
            if value.owner and isinstance(value.owner.op, TransformedValue):
                return self.log_density(value.owner.inputs[1], self._named(parameters))
            return log_density(value, self._named(parameters))

        def draw(*parameters_and_size: Tensor) -> Tensor:
            return self._given(self.reported, self._named(parameters_and_size))

        def start(_: Tensor, size: Tensor, *parameters: Tensor) -> Tensor:
            return self.backward(self.free(None, self._named(parameters)), size, *parameters)

        axes = [[f"{own}_{axis}" for axis in range(value.ndim)] for own, value in self.stand_ins.items()]
        inputs = ",".join(f"({','.join(own)})" for own in axes)
        return pm.CustomDist(
            name,
            *self.parameters,
            dist=draw,
            logp=logp,
            support_point=start,
            signature=f"{inputs}->({','.join(dims)})",
            default_transform=self,
            dims=dims,
        )

    def log_density(self, free: Tensor, parameters: Parameters) -> Tensor:
        """Of the private graph, without the Jacobians of its own transforms."""
        return self._at(self._log_density, free, parameters)

    def free(self, value: Tensor | None, parameters: Parameters) -> Tensor:
        """The free numbers of a reported value, or else of the starting point."""
        graph, stand_in = self.graph, self.reported.type()
        free: dict[Tensor, Tensor] = {}
        located = {} if value is None else self.locate(graph, stand_in, self.stand_ins)
        for variable in graph.free_RVs:
            own = located[variable.name] if variable.name in located else support_point(variable)
            if transform := graph.rvs_to_transforms[variable]:
                own = transform.forward(own, *variable.owner.inputs)
            free[graph.rvs_to_values[variable]] = graph_replace(self._of_values(own), free, strict=False)
        joined = pt.concatenate([own.ravel() for own in free.values()]).astype("float64")
        return self._given(joined, parameters, {} if value is None else {stand_in: value})

    # PyMC calls the next three with the inputs of the variable: its size, the parameters, and random generators.
    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.free(value, self._named(inputs[1:]))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self._at(self._of_values(self.reported), value, self._named(inputs[1:]))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        graph, total = self.graph, pt.zeros(())
        for variable in graph.free_RVs:
            if transform := graph.rvs_to_transforms[variable]:
                total += transform.log_jac_det(graph.rvs_to_values[variable], *variable.owner.inputs).sum()
        return self._at(self._of_values(total), value, self._named(inputs[1:]))

    @cached_property
    def _log_density(self) -> Tensor:
        return self.graph.logp(jacobian=False)

    def _named(self, inputs: Sequence[Tensor]) -> Parameters:
        return dict(zip(self.stand_ins, inputs, strict=False))

    def _of_values(self, expression: Tensor) -> Tensor:
        return self.graph.replace_rvs_by_values([expression])[0]

    def _given(self, expression: Tensor, parameters: Parameters, others: dict[Tensor, Tensor] | None = None) -> Tensor:
        replacements = {stand_in: parameters[name] for name, stand_in in self.stand_ins.items()} | (others or {})
        return graph_replace(expression, replacements, strict=False)

    def _at(self, expression: Tensor, free: Tensor, parameters: Parameters) -> Tensor:
        parts, start = {}, 0
        for variable in self.graph.free_RVs:
            shape = variable.type.shape
            parts[self.graph.rvs_to_values[variable]] = free[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return self._given(expression, parameters, parts)
