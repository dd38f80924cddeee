"""Random programs: the optimised code, the plain code and finite differences must agree."""

import random

import numpy as np
import pytest
from helpers import finite_differences

import hyla
from hyla.stan.lowering.programs import DensityOptions

SIZE = 35
DATA = {
    "x": np.linspace(-1, 1, SIZE) ** 3,
    "y": np.cos(np.arange(SIZE)).round(),
    "g": np.arange(SIZE) * 7 % 3 + 1,
}
HEAD = f"""
functions {{
  real clipped(real a, real b) {{ if (a > b) return b * a; real c = a; for (i in 1:2) c = sin(c + b); return c; }}
  vector damped(vector a, int n) {{ return n ? damped(tanh(a) + 0.1, n - 1) : a; }}
}}
data {{ vector[{SIZE}] x; vector[{SIZE}] y; array[{SIZE}] int g; }}
parameters {{ real p; real<lower=0> q; vector[{SIZE}] w; }}
"""


class Writer:
    """Every function that it uses is bounded or linear, so values stay moderate."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice
        self.scalars, self.vectors, self.counters, self.names = ["a", "b"], ["u", "v"], [], 0

    def index(self):
        counter = self.pick(self.counters or ["2"])
        return self.pick(
            [
                counter,
                counter,
                counter,
                f"g[{counter}]",
                f"{SIZE + 1} - {counter}",
                f"max({counter} - 1, 1)",
                "1",
                "k",
            ]
        )

    def scalar(self, depth=2):
        if not depth:
            element = f"{self.pick([*self.vectors, 'w', 'x', 'y'])}[{self.index()}]"
            return self.pick([element, element, self.pick([*self.scalars, "p", "q", "0.3"])])
        forms = [
            "S",
            "S",
            "(S + S)",
            "(S - 0.5 * S)",
            "sin(S) * S",
            "inv_logit(S)",
            "clipped(S, cos(S))",
            "(S > 0.123 ? S : S)",
            "mean(V)",
            "log1p_exp(S)",
            f"sin(w[g[{self.index()}]] * q)",
        ]
        return self.filled(self.pick(forms), depth - 1)

    def vector(self, depth=2):
        if not depth:
            return self.pick([*self.vectors, "w", "x", "y"])
        forms = [
            "V",
            "(V + S)",
            "(V - V) / 2",
            "V .* cos(V)",
            "tanh(S) * V",
            "(V)[g]",
            "reverse(V)",
            "softmax(V)",
            "damped(V, 2)",
            "cumulative_sum(V) / 9",
        ]
        return self.filled(self.pick(forms), depth - 1)

    def filled(self, form, depth):
        return "".join(
            self.scalar(depth) if sign == "S" else self.vector(depth) if sign == "V" else sign
            for sign in form
        )

    def block(self, depth, counter=None):
        outer = self.scalars, self.vectors, self.counters
        self.counters = [*self.counters, *filter(None, [counter])]
        text = " ".join(self.statement(depth) for _ in range(self.pick([1, 2, 3, 4])))
        self.scalars, self.vectors, self.counters = outer
        return f"{{ {text} }}"

    def statement(self, depth):
        self.names += 1
        name, scalar, vector = f"n{self.names}", self.pick(self.scalars), self.pick(self.vectors)
        kind = self.pick(
            ["simple"] * 5 + ["real", "vector", "jump"] + ["for", "for", "for", "if", "while"] * bool(depth)
        )
        if kind == "real":
            text, self.scalars = f"real {name} = {self.scalar()};", [*self.scalars, name]
        elif kind == "vector":
            text, self.vectors = f"vector[{SIZE}] {name} = {self.vector()};", [*self.vectors, name]
        elif kind == "for":
            limits = self.pick(
                [f"1:{SIZE}", f"1:{SIZE}", f"2:{SIZE}", "1:2", f"1:{self.index()}", f"1:g[{self.index()}]"]
            )
            text = f"for ({name} in {limits}) {self.block(depth - 1, name)}"
        elif kind == "if":
            tested = self.pick([self.scalar(1), f"y[{self.index()}]"])
            text = f"if ({tested} > 0.123) {self.block(depth - 1)} else {self.block(depth - 1)}"
        elif kind == "while":
            text = f"int {name} = 0; while ({name} < 3) {{ {name} += 1; {self.block(depth - 1, name)} }}"
        elif kind == "jump" and self.counters:
            text = f"if ({self.scalar(0)} > 0.623) {self.pick(['break', 'continue'])};"
        else:
            forms = [
                f"{scalar} = sin(S);",
                f"{scalar} += sin(S) / 9;",
                f"{vector} = tanh(V);",
                f"{vector}[{self.index()}] = sin(S);",
            ]
            forms += [
                f"{vector}[{self.index()}] += cos(S) / 9;",
                f"{vector}[2:] = tanh(V)[:{SIZE - 1}];",
                f"k = k % {SIZE} + 1;",
            ]
            forms += [
                "target += S;",
                "S ~ normal(S, 1 + q);",
                "y ~ normal(V, q + 1);",
                "y ~ normal(p + w[g] .* x, q);",
            ]
            text = self.filled(self.pick(forms), 2)
        return text

    def program(self):
        start = f"real a = p; real b = 0.5; int k = 1; vector[{SIZE}] u = w * q; vector[{SIZE}] v = x;"
        ending = self.pick(["", "target += a * b + dot_product(u, v);"])
        return f"{HEAD} model {{ {start} {self.block(2)} {self.block(2)} {ending} }}"


class RowWriter(Writer):
    """Loops over rows whose branches and inner loops the data steer, and whose rounds are mostly independent."""

    def index(self):
        counter = self.pick(self.counters or ["2"])
        return self.pick([counter, counter, f"g[{counter}]", f"g[{counter}]", f"{SIZE + 1} - {counter}"])

    def scalar(self, depth=2):
        if not depth:
            return self.pick([f"{self.pick('uwwwxyy')}[{self.index()}]"] * 4 + self.scalars[2:] + ["p", "q"])
        return self.filled(self.pick(["S", "(S + S)", "sin(S) * S", "log1p_exp(S)"]), depth - 1)

    def statement(self, depth):
        self.names += 1
        name, kind = (
            f"n{self.names}",
            self.pick(["simple"] * 2 + ["for", "for", "if", "if", "real", "array"] * bool(depth)),
        )
        if not self.counters or kind == "for":
            end = self.pick([4, SIZE, f"g[{self.counters[-1]}]"]) if self.counters else SIZE
            return f"for ({name} in 1:{end}) {self.block(depth - bool(self.counters), name)}"
        if kind == "if":
            return (
                f"if ({self.pick('xy')}[{self.index()}] > 0.1) {self.block(depth - 1)} else {self.block(0)}"
            )
        if kind == "array":
            size = self.pick([5, f"(1 + g[{self.index()}] % 4)"])
            place = f"1 + g[{self.index()}] % {size}"
            ending = self.pick(
                [f"{name}[{place}]", f"log_sum_exp({name})", f"categorical_lpmf({place} | softmax({name}))"]
            )
            return (
                f"vector[{size}] {name}; for (k in 1:{size}) {name}[k] = sin(k * {self.scalar()});"
                f"{name} = cumulative_sum({name}); target += {ending};"
            )
        if kind == "real":
            text, self.scalars = f"real {name} = {self.scalar()};", [*self.scalars, name]
            return text
        writes = [
            f"v[{self.index()}] = sin(S);",
            f"v[{self.index()}] += sin(S);",
            f"u[{self.index()}] = cos(S);",
        ]
        return self.filled(
            self.pick(
                ["target += S;"] * 12
                + [f"target += y[{self.index()}] > 0 ? S : S;"] * 2
                + [*writes, f"{self.scalars[-1]} += sin(S);"]
            ),
            2,
        )

    def program(self):
        start = f"real a = p; real b = 0.5; vector[{SIZE}] u = w * q; vector[{SIZE}] v = x;"
        return f"{HEAD} model {{ {start} {self.statement(2)} target += a * b + dot_product(u, v); }}"


def check(seed, writer):
    model = hyla.StanModel(code=writer(seed).program(), data=DATA)
    position = np.random.default_rng(seed).uniform(-1, 1, model.dimension)
    plain = DensityOptions(optimised=False, gradient=False)
    expected, differences = (
        model.target.evaluate(position, plain)[0],
        finite_differences(lambda q: model.target.evaluate(q, plain)[0], position, 1e-7),
    )
    unoptimised = model.target.evaluate(position, DensityOptions(optimised=False))[1]
    for _ in range(2):  # the second call finds the workspace as the first left it
        value, gradient = model.log_density_gradient(position)
        assert value == pytest.approx(expected, rel=1e-10, abs=1e-10), model.code
        assert gradient == pytest.approx(unoptimised, rel=1e-8, abs=1e-9), model.code
    assert gradient == pytest.approx(differences, rel=1e-4, abs=1e-6 * (1 + abs(value))), model.code


@pytest.mark.parametrize("writer", [Writer, RowWriter])
@pytest.mark.parametrize("seed", range(10))
def test_a_generated_program(seed, writer):
    check(seed, writer)


@pytest.mark.slow
@pytest.mark.parametrize("writer", [Writer, RowWriter])
@pytest.mark.parametrize("seed", range(10, 500))
def test_many_generated_programs(seed, writer):
    check(seed, writer)
