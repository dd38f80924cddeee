"""Emitted code against the NumPy meaning of each operation, as scalars and in lanes."""

import numpy as np
import pytest
from helpers import finite_differences

from hyla.compiler import derivatives
from hyla.compiler.builder import Builder
from hyla.compiler.executable import Executable
from hyla.compiler.expression import REAL, Buffer, Var, apply, expr, real
from hyla.compiler.operations import LIBM, MEANINGS
from hyla.compiler.program import Program, finish

RANDOM = np.random.default_rng(1)
EDGES = [
    0.0,
    1.0,
    -1.0,
    -3.0,
    np.inf,
    -np.inf,
    np.nan,
    5e-324,
    1e-310,
    1e308,
    709.7,
    709.8,
    -708.5,
    -745.1,
    -746,
]
SPREAD = np.concatenate(
    [RANDOM.normal(size=3000), RANDOM.normal(size=3000) * 10 ** RANDOM.uniform(-20, 3, 3000)]
)
POINTS = np.concatenate([EDGES, SPREAD, 1 + SPREAD * 1e-6, 10 ** RANDOM.uniform(-300, 300, 1000)])


def mapped(formula, columns, width):
    rows = len(columns[0])
    inputs, outputs, code = Buffer(REAL, len(columns) * rows), Buffer(REAL, rows), Builder()
    with code.loop(rows) as i:
        code.set(outputs[i], formula(*(inputs[i + number * rows] for number in range(len(columns)))))
    executable, result = Executable(finish(Program(inputs, outputs, code.body), {}), width), np.empty(rows)
    assert executable(np.concatenate(columns).astype(float), result, executable.new_workspace()) == 0
    return result


@pytest.mark.parametrize("width", [1, 4, 8])
@pytest.mark.parametrize(
    ("op", "ulps"),
    [("exp", 2), ("log", 2), ("log2", 4), ("log10", 4), ("log1p", 2), ("log1p_exp", 4), ("inv_logit", 4)],
)
def test_elementary_functions_are_right_to_the_last_places(op, ulps, width):
    with np.errstate(all="ignore"):
        expected = MEANINGS[op](POINTS)
        found = mapped(lambda x: apply(op, x), [POINTS], width)
        is_close = np.abs(found - expected) <= ulps * np.abs(np.spacing(expected))
    assert (is_close | (found == expected) | (np.isnan(found) & np.isnan(expected))).all()


@pytest.mark.parametrize("width", [1, 4, 8])
def test_logarithms_are_exact_at_powers_of_their_base(width):
    twos, tens = np.arange(-1074, 1024), np.arange(-307, 309)
    assert (mapped(lambda x: apply("log2", x), [np.ldexp(1.0, twos)], width) == twos).all()
    assert (mapped(lambda x: apply("log10", x), [[float(f"1e{n}") for n in tens]], width) == tens).all()


@pytest.mark.parametrize("op", ["digamma", "trigamma", "tetragamma"])
def test_polygammas_equal_scipy(op):
    points = np.concatenate([[0, -2, 1, 1e-9, 1e12], RANDOM.uniform(-6, 30, 500)])
    with np.errstate(all="ignore"):
        expected = MEANINGS[op](points)
    assert mapped(lambda x: apply(op, x), [points], 4) == pytest.approx(
        expected, rel=1e-11, abs=1e-13, nan_ok=True
    )


@pytest.mark.parametrize("width", [1, 4])
def test_integer_division_truncates_and_never_traps(width):
    dividends, divisors = np.array([7, -7, 7, -7, 5, -(2.0**63)]), np.array([2, 2, -2, -2, 0, -1])
    found = mapped(
        lambda a, b: real(apply("quotient", apply("to_int", a), apply("to_int", b))),
        [dividends, divisors],
        width,
    )
    assert found.tolist() == [3, -3, -3, 3, 5, -(2.0**63)]


@pytest.mark.parametrize("op", sorted(set(derivatives._SLOPES) - {"select"}))
def test_slopes_equal_finite_differences(op):
    count = LIBM.get(op, 2 if op in ("add", "subtract", "multiply", "divide", "weigh") else 1)
    position = np.array([1.7 if op == "acosh" else 0.7, 0.3][:count])
    inputs, gradient, total, code = Buffer(REAL, count), Buffer(REAL, count), Var(REAL), Builder()
    code.add(total, apply(op, *(inputs[number] for number in range(count))))
    program = Program(inputs, gradient, code.body)
    executable, found = (
        Executable(finish(program, {total: program.registers[0]}, seeds={total: expr(1.0)})),
        np.empty(count),
    )
    executable(position, found, executable.new_workspace())
    assert found == pytest.approx(finite_differences(lambda x: MEANINGS[op](*x), position), rel=1e-7)
