"""Each mistake gets one message, with its line and its element."""

import numpy as np
import pytest

import hyla

NA = np.nan
# The statements start on line 2. Each has its data, the line of the message, and a part of its text.
MISTAKES = {
    "a ~ dnorm(b, 1)\nb <- 2 * c\nc ~ dnorm(a, 1)": ({}, 2, "a depends on itself, through c."),
    "x[1] <- x[3]\nfor (i in 2:3) { x[i] <- x[i - 1] }": (
        {},
        2,
        "x[3] depends on itself, through x[2], x[1].",
    ),
    "s <- s + 1": ({}, 2, "s depends on itself."),
    "a ~ dnorm(0, 1)\na <- 2": ({}, 3, "a is defined twice: here, and on line 2."),
    "for (i in 1:2) {\nb[1] ~ dnorm(0, 1) }": ({}, 3, "b[1] is defined more than once"),
    "y ~ dnorm(mean.y, 1)": ({"y": 1}, 2, "mean.y is not in the data, and no statement defines it."),
    "sigma ~ dexp(1)\ny ~ dnorm(0, sigmma)": ({}, 3, "Did you mean 'sigma'?"),
    "for (i in 1:N) {\ny[i] ~ dnorm(0, 1) }": ({}, 2, "N is not in the data"),
    "b[2] ~ dnorm(0, 1)\ny <- sum(b)": ({}, 3, "b[1] is used here, but is never defined."),
    "for (i in 1:2) {\ny[i] ~ dnorm(x[i], 1) }": ({"x": [1, NA]}, 3, "x[2] is missing (NA) in the data"),
    "for (i in 1:3) {\ny[i] ~ dnorm(0, 1) }": (
        {"y": [1, 2]},
        3,
        "the index is 3 when i = 3, but y has size 2.",
    ),
    "for (i in 1:2 - 1) {\ny[i] ~ dnorm(0, 1) }": ({}, 3, "1:n - 1 means (1:n) - 1"),
    "y <- m[1, g]": ({"m": np.eye(2), "g": 1.5}, 2, "g is 1.5, but an index must be whole."),
    "y <- m[1]": ({"m": np.eye(2)}, 2, "m[1] has 1 index, but m has size 2 x 2."),
    "z ~ dbern(0.5)\ny ~ dnorm(m[z], 1)": (
        {"m": [1, 2], "y": 0},
        3,
        "m[z] is out of range, or is never defined, when z = 0.",
    ),
    "z ~ dunif(1, 2)\ny <- m[z]": ({"m": [1, 2]}, 3, "need not be a whole number"),
    "n ~ dpois(3)\nfor (i in 1:n) { y[i] <- 1 }": ({}, 3, "n depends on an unknown"),
    "p ~ dunif(0, 1)\nfor (i in 1:2) { y[i] ~ dbin(p, n[i]) }": (
        {"y": [1, 5], "n": [4, 4]},
        3,
        "y[2] = 5 is impossible under dbin(p, n[i]), where n[i] is 4.",
    ),
    "y ~ dpois(1)": ({"y": 1.5}, 2, "y is 1.5, but dpois is for whole numbers."),
    "y ~ dnorm(0, tau)": ({"y": 1, "tau": -1}, 2, "where tau is -1."),
    "x ~ dnorm(0, -1)": ({}, 2, "x has no possible value"),
    "x ~ dunif(2, 1)\ny ~ dnorm(x, 1)": ({"y": 1}, 2, "x has no possible value"),
    "z ~ dbern(0.5)\na ~ dbern(z)\nb ~ dbern(1 - z)": (
        {"a": 1, "b": 1},
        2,
        "No value of z is possible, given the data.",
    ),
    "y <- 2": ({"y": 2}, 2, "y is in the data, but is also defined by <-."),
    "y[1:2] <- x": ({"x": [1, 2, 3]}, 2, "y[1:2] has size 2, but the right side has size 3."),
    "y ~ dnorm(x, 1)": ({"x": [1, 2]}, 2, "needs one number, not size 2"),
    "y[1:2] ~ dmulti(c(1, 1), 3)": ({"y": [1, NA]}, 2, "y[1] is observed, but other elements"),
    "y ~ dmnorm(c(0, 0), m)": ({"m": [[1, 2], [2, 1]]}, 2, "positive definite"),
    "y ~ dnormal(0, 1)": ({}, 2, "Did you mean 'dnorm'?"),
    "y ~ dnorm(0)": ({}, 2, "Write dnorm(mu, tau)."),
    "y <- dnorm(0, 1)": ({}, 2, "write ~ in place of <-"),
    "y ~ dnt(0, 1, 3)": ({}, 2, "does not support the distribution dnt"),
    "y <- cut(1)": ({}, 2, "does not support WinBUGS's cut()"),
    "log(y) ~ dnorm(0, 1)": ({}, 2, "A link cannot stand on the left of ~."),
    "if (1) { y <- 1 }": ({}, 2, "BUGS has no 'if'."),
    "y <- 1 < 2 < 3": ({}, 2, "Comparisons cannot be chained."),
    "y <- 1 \N{EN DASH} 2": ({}, 2, "en dash"),
    "for (i in 1:2) {": ({}, 1, "This { is never closed."),
    "y <- " + "(" * 50 + "1" + ")" * 50: ({}, 2, "nested more than 40 deep"),
    "for (i in 1:1e5) {\nfor (j in 1:1e5) { y[i, j] <- 1 } }": ({}, 3, "more than 20,000,000 operations"),
    "y[1e12] <- 1": ({}, 2, "more than 20,000,000 operations"),
}


@pytest.mark.parametrize("statements", MISTAKES, ids=lambda each: each[:40])
def test_a_mistake_is_named_with_its_line(statements):
    data, line, text = MISTAKES[statements]
    with pytest.raises(hyla.InputError) as caught:
        hyla.JagsModel(code=f"model {{\n{statements}\n}}", data=data)
    assert text in str(caught.value)
    assert caught.value.line == line


def test_data_that_no_start_makes_possible_are_named():
    code = "model {\np ~ dunif(0, 1)\nfor (i in 1:2) { y[i] ~ dbern(p + x[i]) }\n}"
    with pytest.raises(hyla.InputError, match=r"line 3: No start was found: y\[2\]"):
        hyla.sample(hyla.JagsModel(code=code, data={"y": [1, 0], "x": [0, 1]}), quiet=True)


def test_monitors_and_starts_are_checked(caplog):
    code = "model { theta ~ dunif(0, 1); for (i in 1:2) { y[i] ~ dbern(theta) } }"
    with pytest.raises(hyla.InputError, match="Did you mean 'theta'"):
        hyla.JagsModel(code=code, monitor="thetta")
    with pytest.raises(hyla.InputError, match="the index is 3"):
        hyla.JagsModel(code=code, monitor="y[3]")
    model = hyla.JagsModel(code=code, data={"y": [1, 0]})
    with pytest.raises(hyla.InputError, match="The start of theta, 2, is not inside"):
        model.starts({"theta": 2})
    with pytest.raises(hyla.InputError, match="has size 2, but in the model it has one number"):
        model.starts({"theta": [0.1, 0.2]})
    assert model.starts({"theta": 0.3, "tau": 1, ".RNG.name": "base::Super-Duper"}) == ({"theta": 0.3},)
    assert ["'tau' is not used" in each.getMessage() for each in caplog.records] == [True]
