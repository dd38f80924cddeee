"""Programs that are long or deep: large literals, chains of branches, and recursion."""

import numpy as np
import pytest

import hyla
from hyla.compiler.statements import walk
from hyla.stan.lowering.programs import DensityOptions


def model_of(statements, functions="", data_block="", data=None):
    code = f"functions {{ {functions} }} data {{ {data_block} }} parameters {{ real a; }} model {{ {statements} }}"
    return hyla.StanModel(code=code, data=data)


def value_and_slope(model, a):
    return np.hstack(model.log_density_gradient([a]))


@pytest.mark.parametrize(
    ("statement", "entry"),
    [
        ("target += a * sum({{{}}});", "-{}"),
        ("target += a * sum([{}][:, 2]);", "[0.5, -{}]"),
        ("for (v in {{{}}}) target += a * v[2];", "[0.5, -{}]'"),
        ("for (t in {{{}}}) target += a * t.2;", "(0.5, -{})"),
        ("target += a * sum([a, {}][2:]);", "-{}"),
    ],
)
def test_the_constants_of_a_literal_are_not_code(statement, entry):
    model = model_of(statement.format(", ".join(map(entry.format, range(2000)))))
    assert value_and_slope(model, 2) == pytest.approx([-2 * 1999000, -1999000])
    program = model.target.programs.density(DensityOptions(optimised=False))
    assert len(list(walk(program.body))) < 100


def test_a_long_literal_may_be_computed():
    rows = ", ".join(f"[{i}, a * {i}]" for i in range(300))
    assert value_and_slope(model_of(f"target += sum([{rows}] * [1, 2]');"), 2) == pytest.approx(
        [5 * 44850, 2 * 44850]
    )


def test_a_ragged_literal_is_refused():
    with pytest.raises(hyla.InputError, match="sizes do not match"):
        value_and_slope(model_of("target += a * sum([[1, 2], [3]]);"), 1)
