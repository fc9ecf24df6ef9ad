"""NUTS, and the MAP under a prior that only PyMC knows, start from values of the graph's own shapes."""

import pytest

import regzoo as rz
from regzoo.inference.optimize.graph_start import starting_values
from regzoo.models.graph import graph_by_term
from tests.responses.kinds import table


@pytest.mark.parametrize(
    "declare", [lambda d: rz.categorical("party ~ x", d), lambda d: rz.poisson("count ~ x", d, zero="~ 1")]
)
def test_every_intercept_has_the_shape_of_its_variable(declare):
    model = declare(table())
    graph = graph_by_term(model)
    shapes = {name: value.shape for name, value in starting_values(model, graph).items()}
    assert shapes == {variable.name: variable.type.shape for variable in graph.free_RVs}
