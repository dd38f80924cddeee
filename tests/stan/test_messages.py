"""Bad programs and bad data get one message, with its place, its cause and its remedy."""

import numpy as np
import pytest
from helpers import DEMO, HEIGHTS

import hyla

P = "parameters { real mu; vector[3] v; }\n"
PROGRAMS = [
    ("parameters {\n real mu\n}", 2, "Expected ';'", "semicolon"),
    ("parameter { real mu; }", 1, "Expected a block", "Did you mean 'parameters'"),
    ("model { }\ndata { }", 2, "cannot follow the model block", "blocks"),
    (P + "model {\n mu ~ normal(0, 1);\n", 3, "Expected '}'", "line 2"),
    (P + "model { mu ~ norml(0, 1); }", 2, "no distribution 'norml'", "Did you mean 'normal'"),
    (P + "model { Mu ~ normal(0, 1); }", 2, "'Mu' is not declared", "Did you mean 'mu'"),
    (P + "model { mu ~ normal(0); }", 2, r"cannot take \(real, int\)", "reals, reals, reals"),
    (P + "model { mu ~ normal(mean=0, sd=1); }", 2, r"Expected '\)'", ""),
    (P + "model { target += v * v; }", 2, r"operator \* does not apply", r"Use \.\*"),
    (P + "model { target += normal_lpdf(mu, 0, 1); }", 2, r"needs a '\|'", ""),
    (P + "model { mu = 1; }", 2, "cannot be assigned here", "use ~"),
    (P + "model { mu ~ poisson(3); }", 2, "cannot take", "ints"),
    (P + "model { target += v[mu]; }", 2, "An index must be of type int", ""),
    (P + "model { real z = normal_rng(0, 1); }", 2, "not allowed in the model block", "generated quantities"),
    (P + "generated quantities { mu ~ normal(0, 1); }", 2, "not allowed in the generated", "model"),
    (P + "model { real<lower=0> s; }", 2, "local variable cannot have bounds", ""),
    (P + "model { mu ~ normal(\N{EN DASH}1, 1); }", 2, "en dash", "type the plain one"),
    ("parameters {\n real média; }", 2, "cannot be a name", "no accents"),
    ("parameters { int k; }", 1, "cannot be an integer", "real"),
    ("parameters { vetor[3] v; }", 1, "'vetor' is not a type", "Did you mean 'vector'"),
    ("parameters { complex z; }", 1, "does not support complex numbers", ""),
    ("/* no end\nmodel { }", 1, "comment is never closed", ""),
    ("model { target += " + "(" * 500 + "1" + ")" * 500 + "; }", 1, "nested more than", ""),
    ("parameters { matrix[100000, 100000] m; }", 1, "would have 10000000000 elements", ""),
    (P + "model {\n for (i in 1:4) v[i] ~ normal(0, 1); }", 3, "index 4 is out of range for v", "start at 1"),
    (P + "model { v[{1, 0}] ~ normal(0, 1); }", 2, "Element 2 of .* is 0", ""),
    (P + "model { v[2:5] ~ normal(0, 1); }", 2, "range 2:5 is out of range", ""),
    (P + "model { v ~ normal([1, 2], 1); }", 2, "sizes do not match: 3 for v, but 2", ""),
    (P + "model { vector[2] w = v; }", 2, "sizes do not match", ""),
    (P + "model { mu ~ normal(0, -1); }", 2, "No starting point.*-1.*sigma to be positive", "bounds"),
    (P + "model { real z;\n mu ~ normal(z, 1); }", 3, "z is nan", ""),
    (P + "model { mu ~ normal(0, 1);\n 5 ~ uniform(0, inv_logit(mu)); }", 3, "adds -inf", ""),
    (P + "model { target += cbrt(mu - mu); }", 1, "finite density and gradient", "a root"),
]


@pytest.mark.parametrize(("code", "line", "cause", "remedy"), PROGRAMS, ids=[case[2] for case in PROGRAMS])
def test_a_bad_program_is_refused_with_its_line(tmp_path, code, line, cause, remedy):
    (path := tmp_path / "model.stan").write_text(code, encoding="utf-8")
    with pytest.raises(hyla.InputError, match=f"(?s){cause}.*{remedy}") as caught:
        hyla.sample(hyla.StanModel(path), out=tmp_path / "run")
    assert (caught.value.file, caught.value.line) == (str(path), line)
    assert caught.value.remedy
    assert not (tmp_path / "run").exists()


def test_the_caret_points_at_the_mistake():
    with pytest.raises(hyla.InputError) as caught:
        hyla.StanModel(code="model {\n\ttarget += 1 + zeta;\n}")
    line, caret = caught.value.excerpt.splitlines()
    assert line[caret.index("^") :] == "zeta;"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"N": 29}, "y has size 30, but .* asks for size 29"),
        ({"N": -1}, "N is -1, but it is declared with lower=0"),
        ({"N": 30.5}, "N is 30.5, but it is declared as 'int"),
        ({"N": "30"}, "N is the text '30'"),
        ({"y": [*HEIGHTS["y"][:29], None]}, r"y\[30\] is missing"),
        ({"y": [[1, 2], [3]]}, "y is ragged"),
        ({"y": np.ma.masked_equal(HEIGHTS["y"], 152.4)}, r"y\[3\] is masked"),
        ({"y": [np.nan, *HEIGHTS["y"][1:]]}, r"y\[1\] is nan"),
    ],
)
def test_bad_data_are_refused_by_element(change, cause):
    with pytest.raises(hyla.InputError, match=cause):
        hyla.sample(hyla.StanModel(DEMO / "heights.stan", HEIGHTS | change))


def test_a_value_outside_the_support_is_blamed():
    code = "data { vector[9] y; } parameters { real<lower=0> a; }\nmodel { y ~ gamma(a, 1); }"
    with pytest.raises(
        hyla.InputError, match=r"line 2.*y\[6\] is -3, but gamma needs its variate to be positive"
    ):
        hyla.sample(hyla.StanModel(code=code, data={"y": [1, 2, 3, 4, 5, -3, 1, -2, 1]}))


def test_an_index_from_the_data_is_checked():
    code = "data { array[20] int g; } parameters { vector[3] u; } model { for (n in 1:20) u[g[n]] ~ normal(0, 1); }"
    with pytest.raises(hyla.InputError, match="index 2000000000 is out of range for u"):
        hyla.sample(hyla.StanModel(code=code, data={"g": [1] * 17 + [2_000_000_000, 1, 1]}))


def test_data_errors_name_the_line_of_the_data_file(tmp_path):
    code = "data { int N; vector<lower=0>[N] y; }"
    for name, text, line in (("d.json", '{"N": 2,\n "y": [1, -2]}', 2), ("d.csv", "y\n1\n\n-2\n", 4)):
        (tmp_path / name).write_text(text)
        with pytest.raises(hyla.InputError, match=r"y\[2\] is -2, but it is declared with lower=0") as caught:
            hyla.StanModel(code=code, data=tmp_path / name)
        assert (caught.value.file, caught.value.line) == (str(tmp_path / name), line)


def test_a_missing_variable_suggests_the_near_name():
    with pytest.raises(hyla.InputError, match=r"(?s)no value for 'vector\[N\] y'.*Did you mean 'Y'"):
        hyla.StanModel(DEMO / "heights.stan", {"N": 1, "Y": [1]})


def test_failing_generated_quantities_lose_no_draw(caplog):
    code = "parameters { real a; } model { a ~ std_normal(); } generated quantities { real z = normal_rng(0, a); }"
    fit = hyla.sample(hyla.StanModel(code=code), seed=1, draws=200)
    assert (np.isnan(fit["z"]) == (fit["a"] < 0)).all()
    assert len([record for record in caplog.records if "missing (NaN)" in record.message]) == 1
