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


SUMS = """
  real from(vector x, int i, real a) { return i > rows(x) ? 0 : a * x[i] + from(x, i + 1, a); }
  real of_tail(vector x, int n) { return n ? x[1] + of_tail(x[2:], n - 1) : 0; }
  real of_row(matrix m, int j) { return j > cols(m) ? 0 : m[2, j] + of_row(m, j + 1); }
  real swapped(vector x, vector y, int n) { return n ? x[1] + swapped(y, x, n - 1) : 0; }
  real endless(vector x) { return 1 + endless(x); }
  vector same(vector x, int n) { return n ? same(x, n - 1) : x; }
  real turned(matrix m, int n) {
    vector[2] v = m[:, 1];
    vector[2] kept = same(v, 2);
    v = reverse(same(v, 2));
    return n ? kept[1] + 10 * v[1] + turned(m', n - 1) : 0;
  }"""


@pytest.mark.parametrize(
    ("call", "slope"),
    [
        ("from(x, rows(x) - 999, a)", 1000),
        ("from(a * x, rows(x) - 999, 1)", 1000),
        ("of_tail(a * x, 1000)", 1000),
        ("of_row(rep_matrix(a, 600, 1000), 1)", 1000),
        ("a * swapped(x, 2 * x, 1000)", 1500),
        ("turned(a * [[1, 2], [3, 4]], 2)", 52),
    ],
)
def test_recursion_does_not_copy_its_arguments(call, slope):
    """A copy at each level would pass the limit on memory."""
    model = model_of(f"target += {call};", SUMS, "vector[600000] x;", {"x": np.ones(600_000)})
    assert value_and_slope(model, 2) == pytest.approx([2 * slope, slope])


def test_endless_recursion_on_a_container_is_named():
    with pytest.raises(hyla.InputError, match="endless calls itself too deeply"):
        value_and_slope(model_of("target += endless(rep_vector(a, 600000));", SUMS), 1)


CHAINS = {
    "else if": "real r = 0;"
    + " else ".join(f"if (a < {i}) r = {i} * a;" for i in range(300))
    + "else r = -a; return r;",
    "else if, returning": " else ".join(f"if (a < {i}) return {i} * a;" for i in range(300))
    + "else return -a;",
    "early returns": "".join(f"if (a < {i}) return {i} * a;" for i in range(300)) + "return -a;",
    "declarations between": "".join(
        f"if (a < {i}) return {i} * a;" + f"real b{i} = -a;" * (i % 100 == 0) for i in range(300)
    )
    + "return b0 + b100 - b200;",
}


@pytest.mark.parametrize("body", CHAINS.values(), ids=CHAINS)
def test_a_long_chain_takes_its_first_true_branch(body):
    model = model_of("target += square(f(a)) + f(20);", f"real f(real a) {{ {body} }}")
    for a, factor in [(-1, 0), (10.5, 11), (11.5, 12), (298.5, 299), (299.5, -1)]:
        assert value_and_slope(model, a) == pytest.approx([(factor * a) ** 2 + 420, 2 * factor**2 * a])


def test_a_long_chain_may_leave_a_loop():
    chain = " else ".join(f"if (i == {i}) {'continue' if i % 2 else 'target += a'};" for i in range(1, 41))
    model = model_of(f"for (i in 1:50) {{ {chain} else break; target += 100 * a; }}")
    assert value_and_slope(model, 1) == pytest.approx([2020, 2020])
