"""The same data, in each of the forms that users of JAGS and BUGS have them."""

import numpy as np
import pandas as pd
import pytest

import hyla

CODE = "model { p ~ dunif(0, 1); for (i in 1:N) { for (j in 1:J) { y[i, j] ~ dbin(p * x[i], size) } } }"
WANTED = {"N": 3, "J": 2, "size": 5, "x": [0.5, 1, 0.25], "y": [[1, 2], [3, np.nan], [0, np.nan]]}
FILES = {
    "dump.R": 'N <- 3L\n"J" <- 2\nsize <- 5\nnote <- "ação"\nx <- c(0.5, 1, 0.25)\n'
    "y <- structure(as.integer(c(1, 3, 0, 2, NA, NA)), dim = 3:2)",
    "bugs.txt": "list(N = 3, J = 2, size = 5, x = c(.5, 1, 2.5E-1),\n"
    " y = structure(.Data = c(1, 2, 3, NA, 0, NA), .Dim = c(3, 2)))",
    "data.json": '{"N": 3, "J": 2, "size": 5, "x": [0.5, 1, 0.25], "y": [[1, 2], [3, null], [0, "NA"]]}',
    "rectangle.txt": "x[] y[,1] y[,2] size[]\n0.5 1 2 5\n1 3 NA 5\n0.25 0 NA 5\nEND\n",
    "planilha.csv": "sítio;x;y.1;y.2;size\nSão Luís;0,5;1;2;5\nBelém;1;3;;\nMacapá;0,25;0;;\n",
}


def assert_is_wanted(data):
    found = hyla.JagsModel(code=CODE, data=data).data
    assert found.keys() == WANTED.keys()
    for name, values in WANTED.items():
        np.testing.assert_array_equal(found[name], np.array(values, float), strict=True)


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_same_data(name, tmp_path):
    (tmp_path / name).write_text(FILES[name], encoding="windows-1252", newline="\r\n")
    assert_is_wanted(tmp_path / name)


def test_a_frame_and_a_mapping_may_be_given_together():
    frame = pd.DataFrame({"x": WANTED["x"], "y_1": [1, 3, 0], "y_2": pd.array([2, None, None], "Int64")})
    assert_is_wanted([frame, {"size": 5}])
    assert_is_wanted(WANTED | {"y": np.ma.masked_equal([[1, 2], [3, -9], [0, -9]], -9)})
    with pytest.raises(hyla.InputError, match="x was given before"):
        hyla.JagsModel(code=CODE, data=[frame, {"size": 5, "x": [1, 1, 1]}])
    with pytest.raises(hyla.InputError, match=r"x\[2\] is 'alto', which is not a number"):
        hyla.JagsModel(code=CODE, data=WANTED | {"x": [1, "alto", 1]})


def test_declarations_a_data_block_and_ragged_loops_in_any_order():
    code = """var total[G], D[2]; /* Comments may be as in C. */
    data { D <- dim(m); for (g in 1:G) { last[g] <- sum(n[1:g]) }; noise ~ dnorm(0, 1) }
    model {
      for (g in G:1) { never[g] <- 0 }
      grand <- sum(total) + D[1] + 0 * noise
      for (g in 1:G) { total[g] = sum(term[g, 1:n[g]])
        for (k in 1:n[g]) { log(term[g, k]) <- x[last[g] - n[g] + k] } }
      for (g in c(2, 1)) { back[g] <- back[g + 1] * 2 }; back[3] <- m[2, 1]
    }"""
    data = {"G": 2, "n": [1, 3], "x": np.log([1, 2, 3, 4]), "m": [[0, 0], [7, 0], [0, 0]]}
    model = hyla.JagsModel(code=code, data=data, monitor=["grand", "term", "back[1]"])
    found = hyla.sample(model, seed=1, draws=20, quiet=True).summary()["mean"].to_dict()
    terms = {"term[1,1]": 1, "term[2,1]": 2, "term[2,2]": 3, "term[2,3]": 4}
    assert found == pytest.approx({"grand": 13, **terms, "back[1]": 28})
    assert model.for_seed(1).data["noise"] == model.data["noise"] != model.for_seed(2).data["noise"]
