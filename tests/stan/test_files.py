"""R dump files, starts for each chain, new generated quantities, and CmdStan's CSV."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_within_error, generated, heights_model

import hyla
from hyla.formats.r_dump import read_r_dump

DUMP = """# from stan_rdump
N <-
3L
"y" <- c(1.5, -2e-1,
  Inf)
counts = 3:1; nothing <- integer(0)
X <- structure(c(1, 2, 3, 4, 5, 6), .Dim = 2:3)
`flags` <- structure(c(TRUE, FALSE, 1:2), dim = c(2L, 2L))
"""
MATRIX = "parameters { matrix[2, 3] m; } model { to_vector(m) ~ normal([1, 2, 3, 4, 5, 6]', 0.01); }"


def test_a_dump_is_read_column_by_column(tmp_path):
    values = {name: np.asarray(value).tolist() for name, value in read_r_dump(DUMP, "d.R")[0].items()}
    assert values == {
        "N": 3,
        "y": [1.5, -0.2, np.inf],
        "counts": [3, 2, 1],
        "nothing": [],
        "X": [[1, 3, 5], [2, 4, 6]],
        "flags": [[1, 1], [0, 2]],
    }
    (tmp_path / "d.R").write_text(DUMP)
    model = hyla.StanModel(code="data { int N; matrix[2, N] X; vector[0] nothing; }", data=tmp_path / "d.R")
    assert "X[2, 3]" in model.describe()


def test_what_the_program_does_not_declare_may_be_anything(tmp_path):
    (path := tmp_path / "d.R").write_text(
        'county <- c("AITKIN", "a ) b")\nsoil <- structure(1:2, .Label = c("a", "b"), class = "factor")\n'
        'title <- "radon"\nage <- c(1, NA)\nrows <- 1:2\ny <- c(1.5, 2)\n'
    )
    assert generated("vector[2] z = y;", "vector[2] y;", path)["z"].tolist() == [1.5, 2]
    with pytest.raises(hyla.InputError, match=r"line 1: .*AITKIN"):
        hyla.StanModel(code="data { vector[2] county; }", data=path)


BY_COLUMNS, BY_ROWS = [[1, 3, 5], [2, 4, 6]], [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        ("X <- structure(.Data = 1:6, .Dim = c(2, 3))", BY_COLUMNS),
        (r'X <- structure(1:6, .Dim = 2:3, .Dimnames = list(NULL, c("a)", "b\"", "#")))', BY_COLUMNS),
        ('X <- structure(1:6, dimnames = list(k = c("a", "b"), NULL), dim = 2:3)', BY_COLUMNS),
        ("list(N = 2L, X = structure(1:6, dim = 2:3))", BY_COLUMNS),
        ("list(X = structure(1:6, .Dim = c(2L, 3L)))", BY_COLUMNS),
        (
            "# BUGS\nlist(\nN = 2, X = structure(\n.Data = c(1.0E+00, 2, 3,\n4, 5, 6), .Dim = c(2, 3)))",
            BY_ROWS,
        ),
        ("list(N=2)\nlist(X=structure(.Data=c(1,2,3,4,5,6),.Dim=c(2,3)))", BY_ROWS),
    ],
)
def test_an_array_is_filled_as_its_writer_meant(tmp_path, text, matrix):
    (tmp_path / "d.txt").write_text(text)
    assert generated("matrix[2, 3] Y = X;", "matrix[2, 3] X;", tmp_path / "d.txt")["Y"].tolist() == matrix


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a <- 1\ny <- c(1, NA)", "missing"),
        ('a <- 1\ny <- system("ls")', "Expected a number"),
        ("a <- 1\ny <- structure(1:5, .Dim = c(2, 3))", "do not fill"),
        ("a <- 1\ny <- 1:1e12", "at most"),
        ("a <- 1\ny <- c(1, 2", "found the end"),
        ("a <- 1\na <- 2", "twice"),
        ("list(a = 1,\n a = 2)", "twice"),
        ("list(a = 1,\n b = 2", "found the end"),
        ("a <- 1\nd <- list(X = structure(.Data = 1:4, .Dim = c(2, 2)))", "by columns and BUGS by rows"),
        ('a <- 1\ny <- structure(1:2, class = "factor")', "found 'class'"),
        ('a <- 1\ny <- structure(1:2, .Dimnames = list(c("a"', "found the end"),
    ],
)
def test_a_bad_dump_is_refused_with_its_line(text, cause):
    with pytest.raises(hyla.InputError, match=f"line 2: .*{cause}"):
        read_r_dump(text, "d.R")


def test_each_chain_can_have_its_own_start(tmp_path):
    (tmp_path / "a.R").write_text("mu <- 100\nsigma <- 5")
    starts = [tmp_path / "a.R", {"mu": 200}]
    fit = hyla.sample(
        heights_model(), method="metropolis", window=1e-6, warmup=0, draws=1, chains=2, init=starts
    )
    assert fit["mu"].ravel() == pytest.approx([100, 200])
    with pytest.raises(hyla.InputError, match="2 starts for 4 chains"):
        hyla.sample(heights_model(), init=starts)


@pytest.mark.parametrize("method", ["nuts", "grid"])
def test_new_quantities_come_from_stored_draws(tmp_path, method):
    old = hyla.sample(heights_model(), method=method, seed=1, out=tmp_path / "run")
    code = "data { real cut; } generated quantities { real z = (cut - mu) / sigma; real taller = normal_rng(mu + 1, sigma); }"
    fit = hyla.load(tmp_path / "run").generate(code, data={"cut": 160}, seed=1)
    assert np.array_equal(fit["mu"], old["mu"])
    assert fit["z"] == pytest.approx((160 - old["mu"]) / old["sigma"])
    assert_within_error(fit["taller"], {"mean": 154.3219, "sd": 8.8046})
    assert "y_new" not in fit
    assert fit.generate("real twice = 2 * cut;")["twice"].mean() == 320


def test_a_mistake_in_new_quantities_has_its_own_line():
    fit = hyla.sample(heights_model(), draws=10)
    with pytest.raises(hyla.InputError, match="line 2: 'Mu' is not declared"):
        fit.generate("real a = mu;\nreal b = Mu;")
    with pytest.raises(hyla.InputError, match="draws have no 'tau'"):
        fit.generate("parameters { real tau; }")


def test_a_run_keeps_its_includes_and_its_random_data(tmp_path):
    (tmp_path / "noise.stan").write_text("real noise = normal_rng(0, 1); // no line end")
    (tmp_path / "m.stan").write_text(
        "transformed data {\n#include noise.stan\n} generated quantities { real seen = noise; }"
    )
    old = hyla.sample(hyla.StanModel(tmp_path / "m.stan", seed=7), draws=2, out=tmp_path / "run")
    (tmp_path / "noise.stan").unlink()
    assert np.array_equal(hyla.load(tmp_path / "run").generate("real again = noise;")["again"], old["seen"])


def test_cmdstan_files_list_a_matrix_by_columns(tmp_path):
    fit = hyla.sample(hyla.StanModel(code=MATRIX), seed=1, draws=50)
    table = pd.read_csv(fit.to_cmdstan(tmp_path)[2], comment="#")
    assert list(table.columns[6:10]) == ["energy__", "m.1.1", "m.2.1", "m.1.2"]
    assert table["m.2.3"].to_numpy() == pytest.approx(fit["m"][2, :, 1, 2], rel=1e-14)
    with pytest.raises(hyla.InputError, match="already there"):
        fit.to_cmdstan(tmp_path)
