"""The note on integer division, and random numbers in transformed data."""

import pickle

import pytest

import hyla

RANDOM_DATA = "transformed data { real z = normal_rng(0, 1); } generated quantities { real w = z; }"


def test_only_the_division_of_integers_by_a_slash_is_noted(caplog):
    hyla.StanModel(
        code="""generated quantities {
          real a = pow(4.0, 1/2);
          real b = -7/2;
          real c = 1/2.0;
          real d = 7 %/% 2;
        }"""
    )
    [note] = caplog.messages
    assert "(1/2, line 2; -7/2, line 3)" in note


def test_divisions_are_found_in_functions_sizes_and_bounds(caplog):
    hyla.StanModel(
        code="""functions { real half(int n) { int m = n; m /= 3; return m / 2; } }
        transformed data { int N = 9; }
        parameters { vector<lower=N / 4>[N / 2] x; }"""
    )
    [note] = caplog.messages
    assert "(m / 2, line 1; N / 2, line 3; N / 4, line 3)" in note


def drawn(model, seed, **options):
    return hyla.sample(model, seed=seed, draws=1, **options)["w"].item()


def test_transformed_data_follow_the_seed_of_the_run(tmp_path):
    model = hyla.StanModel(code=RANDOM_DATA)
    first, second = drawn(model, 1), drawn(model, 2, out=tmp_path / "run")
    assert first != second
    assert drawn(pickle.loads(pickle.dumps(model)), 2) == second
    # The command line gives the model the seed of the run, and a stored run keeps its own.
    assert drawn(hyla.StanModel(code=RANDOM_DATA, seed=2), 7) == second
    assert hyla.load(tmp_path / "run").generate("real v = z;", seed=9)["v"].item() == second


@pytest.mark.parametrize("method", [hyla.grid, hyla.optimize])
def test_every_method_seeds_a_function_that_transformed_data_call(method):
    code = """functions { real shift_rng() { return normal_rng(0, 1); } } transformed data { real z = shift_rng(); }
    parameters { real x; } model { x ~ normal(z, 1); } generated quantities { real w = z; }"""
    assert method(hyla.StanModel(code=code), seed=2)["w"].flat[0] == drawn(
        hyla.StanModel(code=RANDOM_DATA), 2
    )
