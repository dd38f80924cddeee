"""Random graphs, whose compiled loops must give what one plain operation after another gives."""

import numpy as np
import pytest
from helpers import finite_differences

import hyla
from hyla.compiler.statements import walk
from hyla.core.target import BASE, HEAT, TEMPERED
from hyla.jags.graph import schedule
from hyla.jags.graph.graph import Graph
from hyla.jags.graph.operations import PICK
from hyla.jags.graph.programs import compile_density, compile_values

STEPS = [
    (lambda g, a, b: g.apply("add", a, b), np.add),
    (lambda g, a, b: g.apply("subtract", a, b), np.subtract),
    (lambda g, a, b: g.apply("multiply", g.apply("inv_logit", a), b), lambda a, b: b / (1 + np.exp(-a))),
    (lambda g, a, b: g.apply("log", g.apply("inv_logit", a)), lambda a, b: -np.logaddexp(0, -a)),
    (lambda g, a, b: g.apply("log_sum_exp", a, b), np.logaddexp),
    (lambda g, a, b: g.apply("larger", g.apply("tanh", a), b), lambda a, b: np.maximum(np.tanh(a), b)),
    (
        lambda g, a, b: g.apply(PICK, g.listed(np.column_stack([a, b])), g.apply("less", a, g.constant(0.1))),
        lambda a, b: np.where(a < 0.1, b, a),
    ),
]
CONSTANTS = np.array([0, 1, -1.3, 0.45])


@pytest.mark.parametrize(("seed", "budget"), [(1, 300), (2, 300), (3, 12), (4, 0)])
def test_compiled_loops_match_plain_arithmetic(seed, budget, monkeypatch):
    monkeypatch.setattr(schedule, "_MOST_FUSED_OPERATIONS", budget)
    random, graph, recipe = np.random.default_rng(seed), Graph(), []
    inputs = graph.leaves(9)
    nodes = np.append(inputs, graph.constant(CONSTANTS))
    for _ in range(14):
        step, rows = STEPS[random.integers(len(STEPS))], random.choice([1, 2, 7, 21])
        operands = random.integers(max(len(nodes) - 40, 0), len(nodes), (2, rows))
        operands[1] = operands[1, 0] if random.random() < 0.3 else operands[1]
        recipe.append((step[1], operands))
        nodes = np.append(nodes, step[0](graph, *nodes[operands]))
    prior, likelihood = random.integers(len(nodes), size=(2, 15))

    def plain(position):
        values = np.append(position, CONSTANTS)
        for function, operands in recipe:
            values = np.append(values, function(*values[operands]))
        return values

    position, gradient = random.normal(size=9), np.empty(9)
    assert compile_values(graph, inputs, nodes).on_rows(position[None])[0] == pytest.approx(plain(position))
    assert (graph.low[nodes] <= plain(position) + 1e-12).all() and (
        plain(position) <= graph.high[nodes] + 1e-12
    ).all()
    density = compile_density(graph, inputs, nodes[prior], nodes[likelihood], gradient=True)
    workspace = density.new_workspace()
    workspace[HEAT] = 0.3
    for _ in range(2):
        assert density(position, gradient, workspace) == 0
    assert workspace[[BASE, TEMPERED]] == pytest.approx(
        [plain(position)[each].sum() for each in (prior, likelihood)]
    )
    slopes = finite_differences(lambda x: plain(x)[prior].sum() + 0.3 * plain(x)[likelihood].sum(), position)
    assert gradient == pytest.approx(slopes, abs=1e-7)


def test_the_code_grows_with_neither_the_rows_nor_the_length_of_a_chain():
    code = """model { a ~ dnorm(0, 1); phi ~ dunif(0, 1)
      for (i in 1:n) { z[i, 1] ~ dbern(0.5)
        for (t in 2:m) { z[i, t] ~ dbern(phi * z[i, t - 1] + 0.1); y[i, t] ~ dnorm(a * x[i, t] * z[i, t], 1) } } }"""
    sizes = []
    for n, m in [(20, 12), (80, 50)]:
        x, y = np.random.default_rng(1).normal(size=(2, n, m))
        density = hyla.JagsModel(code=code, data={"n": n, "m": m, "x": x, "y": y}).target.density(
            "sampling", gradient=True
        )
        sizes.append(len(list(walk(density.executable.program.body))))
    assert sizes[1] < 1.3 * sizes[0]


def test_animals_with_the_same_history_share_their_work():
    code = "model { p ~ dunif(0, 1); for (i in 1:n) { z[i] ~ dbern(0.3); y[i] ~ dbin(p * z[i], 4) } }"
    models = (hyla.JagsModel(code=code, data={"n": n, "y": np.arange(n) % 3}) for n in (6, 6000))
    few, many = (each.target.density("sampling", gradient=True).operations for each in models)
    assert many <= few + 2
