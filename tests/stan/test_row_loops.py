"""Loops over rows that the compiler splits, flattens or writes out."""

import numpy as np
import pytest
from helpers import assert_matches_stanli

import hyla
from hyla.compiler.statements import For, walk
from hyla.compiler.vectorise import is_parallel
from hyla.stan.lowering.programs import DensityOptions

_RANDOM = np.random.default_rng(1)
_SIZES = _RANDOM.integers(2, 6, 200)
DATA = {"x": _RANDOM.normal(size=200), "sizes": _SIZES, "y": _RANDOM.integers(1, _SIZES + 1)}
HEAD = """data { vector[200] x; array[200] int sizes; array[200] int y; }
          parameters { real a; vector[5] b; }"""


def program(row, before="", after=""):
    return f"{HEAD} model {{ {before} for (n in 1:200) {{ {row} }} {after} }}"


@pytest.mark.parametrize(
    "row",
    [
        "y[n] ~ categorical(softmax(cumulative_sum(a * x[n] - b)));",
        "y[n] ~ categorical(softmax(cumulative_sum(a * x[n] - b[:sizes[n]])));",
        "vector[sizes[n]] terms; for (k in 1:sizes[n]) terms[k] = normal_lpdf(x[n] | b[k], exp(a));"
        "target += log_sum_exp(terms) - terms[y[n]] / 2;",
    ],
)
def test_short_inner_loops_end_in_vector_lanes(row):
    model = assert_matches_stanli(program(row), DATA, constant=False)
    loops = [
        each for each in walk(model.target.programs.density(DensityOptions()).body) if isinstance(each, For)
    ]
    long = [loop for loop in loops if loop.count.value > model.dimension]
    assert sum(loop.count.value for loop in long) == 200
    assert all(map(is_parallel, long))


def test_a_row_that_is_written_out_still_rejects():
    model = hyla.StanModel(
        code=program("y[n] ~ categorical(softmax(x[n] * b[:sizes[n]]) * (1 + a));"), data=DATA
    )
    assert model.target.evaluate(np.zeros(6), DensityOptions())[2] is None
    assert "not a simplex" in str(model.target.evaluate(np.full(6, 0.1), DensityOptions())[2])


def test_the_sides_of_a_split_loop_keep_their_own_values():
    """One side needs the tape, and the other does not."""
    row = """if (x[n] > 0) v[n] = sin(a * x[n]);
             vector[20] own = sin(linspaced_vector(20, 0, 1) * a + b[y[n]] * x[n]);
             target += log_sum_exp(own) * own[y[n]];"""
    assert_matches_stanli(program(row, "vector[200] v = x;", "target += dot_self(v);"), DATA)
