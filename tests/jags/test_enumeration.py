"""What is summed out, and what is drawn afterwards, against plain enumeration on tiny data."""

import numpy as np
import pytest
from helpers import finite_differences
from plain_bugs import Plain
from scipy import special, stats

import hyla
from conformance import jags_cases
from hyla.core.seeding import new_stream
from hyla.inference.start import Evaluator
from hyla.jags.discrete import summation
from hyla.posterior.diagnostics.convergence import mcse_mean

NA, BINARY = np.nan, (0, 1)
SURVEYS = {"sites": 2, "visits": 2, "forest": [0.4, -1], "wind": [[0.3, -0.5], [1.2, 0.1]]}


def program(name):
    return (jags_cases.PROGRAMS / f"{name}.bug").read_text()


# Each has its program, its data, the states of its discrete unknowns, and a node that depends on them.
TINY = {
    "occupancy": (
        program("occupancy"),
        SURVEYS | {"y": [[0, NA], [1, 0]]},
        {"z": BINARY, "y": BINARY},
        "occupied",
    ),
    "dynamic occupancy": (
        program("dynamic_occupancy"),
        {"sites": 2, "visits": 1, "years": 4, "y": [[[0, 1, 0, 0]], [[0, 0, 0, 0]]]},
        {"z": BINARY},
        "occupied",
    ),
    "many species": (
        program("community"),
        {"sites": 2, "species": 2, "visits": 3, "y": [[2, 0], [0, 0]]},
        {"z": BINARY, "w": BINARY},
        "richness",
    ),
    "N-mixture": (program("n_mixture"), SURVEYS | {"y": [[3, 1], [0, 0]]}, {"N": range(24)}, "total"),
    "survival": (
        program("survival"),
        {"animals": 2, "years": 5, "first": [1, 2], "y": [[1, 0, 1, 0, 0], [0, 1, 0, 0, 0]]},
        {"z": BINARY},
        "alive",
    ),
    "multistate": (
        program("multistate"),
        {"animals": 2, "years": 4, "first": [1, 2], "y": [[1, 3, 2, 3], [3, 2, 3, 3]]},
        {"z": (1, 2, 3)},
        "dead",
    ),
    "augmentation": (
        program("augmentation"),
        {"rows": 5, "nights": 2, "y": [[1, 0], [1, 1], [0, 0], [0, 0], [0, 0]]},
        {"z": BINARY},
        "N",
    ),
    "mixture": (program("mixture"), {"y": [-0.5, 0.2, 1.9, 3]}, {"group": (1, 2)}, "large"),
    "change point": (program("change_point"), {"years": 6, "y": [4, 2, 3, 0, 1, 0]}, {"k": range(1, 7)}, "k"),
    "zero-inflated negative binomial counts": (
        """model { psi ~ dunif(0, 1); q ~ dunif(0.6, 1); r ~ dunif(0, 1.5); p ~ dunif(0, 1)
           for (i in 1:1) { w[i] ~ dbern(psi); N[i] ~ dnegbin(q, r + w[i]); for (j in 1:2) { y[i, j] ~ dbin(p, N[i]) } } }""",
        {"y": [[2, 0]]},
        {"w": BINARY, "N": range(40)},
        "N",
    ),
    "a sample of a sample of a count": (
        """model { lambda ~ dunif(0, 2); phi ~ dunif(0, 1); p ~ dunif(0, 1); M ~ dpois(lambda)
           for (k in 1:2) { N[k] ~ dbin(phi, M); y[k] ~ dbin(p, N[k]) }; both <- c(M, N) }""",
        {"y": [1, 0]},
        {"M": range(13), "N": range(11)},
        "both",
    ),
    "one sample of a count": (
        "model { lambda ~ dunif(0, 5); p ~ dunif(0, 1); N ~ dpois(lambda); y ~ dbin(p, N) }",
        {"y": 2},
        {"N": range(30)},
        "N",
    ),
    "an observed sum": (
        "model { p ~ dunif(0, 1); a ~ dbin(p, 5); b ~ dpois(1 + a); total ~ dsum(a, b) }",
        {"total": 4},
        {"a": range(6), "b": range(6)},
        "b",
    ),
    "an unseen multinomial": (
        """model { p[1:3] ~ ddirch(c(1, 2, 3)); n[1:3] ~ dmulti(p, 3)
           for (k in 1:3) { y[k] ~ dpois(0.5 + n[k]) } }""",
        {"y": [0, 3, 1]},
        {"n": range(4)},
        "n",
    ),
    "a loop of unknowns": (
        """model { p ~ dunif(0, 1); a ~ dbern(p); b ~ dbern(0.2 + 0.5 * a); c ~ dcat(t[a + 1, ])
           y ~ dnorm(b * c, 2); every <- c(a, b, c) }""",
        {"t": [[1, 2, 0], [3, 0, 1]], "y": 1.4},
        {"a": BINARY, "b": BINARY, "c": (1, 2, 3)},
        "every",
    ),
}


def at_a_point(code, data, name):
    """The model, a position, and the plain program with its continuous unknowns set to that position's."""
    model = hyla.JagsModel(code=code, data=data, monitor=name)
    target, arrays = model.target, model.posterior.network.arrays
    position = np.random.default_rng(1).uniform(-0.7, 0.3, target.dimension)
    point = np.append(position, np.ones(len(model.posterior.sampled)))
    row, values = target.draws(point[None], new_stream(1))[0], np.full(len(arrays.nodes), NA)
    values[target.inverse.elements] = row[target.columns.places(target.inverse.elements)]
    given = {each: values[arrays.elements(each)] for each in arrays.shapes}
    return model, position, Plain(code, given | data)


def columns_of(model, name, rows):
    return rows[..., model.target.columns.places(model.posterior.network.arrays.elements(name).ravel())]


@pytest.mark.parametrize("case", TINY)
def test_the_sum_and_the_draws_match_enumeration(case):
    code, data, states, name = TINY[case]
    model, position, plain = at_a_point(code, data, name)
    assert not len(model.posterior.sampled)
    log_total, mean, sd = plain.enumerated(states, name)
    evaluate = Evaluator(model.target.density("optimising", gradient=True))
    value, gradient = evaluate(position)
    # Only one of the two orders of a mixture's means is sampled.
    assert value == pytest.approx(log_total + np.log(2) * (case == "mixture"), abs=1e-7)
    assert gradient == pytest.approx(finite_differences(lambda each: evaluate(each)[0], position), abs=1e-7)

    draws = columns_of(model, name, model.target.draws(np.tile(position, (20_000, 1)), new_stream(2)))
    assert (np.abs(draws.mean(0) - mean) <= 4 * sd / np.sqrt(len(draws)) + 1e-9).all()
    assert draws.std(0) == pytest.approx(sd, rel=0.06, abs=1e-6)


OPEN = {"sites": 1, "visits": 2, "years": 2, "y": [[[2, 3], [1, 1]]]}
UPDATED = {
    name: TINY[name] for name in ("dynamic occupancy", "multistate", "change point", "a loop of unknowns")
}
UPDATED["open population"] = (
    program("open_population").replace("0, 20", "0, 4"),
    OPEN,
    {"first": range(2, 13), "S": range(11), "R": range(12)},
    "last",
)


@pytest.mark.parametrize("case", UPDATED)
def test_the_updates_of_discrete_unknowns_match_enumeration(case, monkeypatch):
    monkeypatch.setattr(summation, "_LARGEST_TABLE", 0)
    code, data, states, name = UPDATED[case]
    model, position, plain = at_a_point(code, data, name)
    _, mean, sd = plain.enumerated(states, name)
    sweep, stream = model.target.discrete_updates, new_stream(3)
    workspace, random = sweep.new_workspace(), np.random.default_rng(1)
    given = np.full(len(model.posterior.sampled), NA)
    assert any(sweep.start(position, given, random, workspace) for _ in range(20))
    sweep.steps_in(workspace)[:] = random.uniform(0.3, 4, len(given))
    points = []
    for _ in range(6000):
        sweep(position, stream, 4, 0.0, workspace)
        points.append(np.append(position, sweep.values_in(workspace)))
    draws = columns_of(model, name, model.target.draws(np.array(points), stream)).T
    errors = np.nan_to_num(mcse_mean(draws[:, None]))
    assert (np.abs(draws.mean(1) - mean) <= 4 * errors + 1e-9).all()
    assert (errors < 0.05 * sd + 1e-9).all()


@pytest.mark.parametrize("prior", ["dpois(mean)", "dnegbin(size / (size + mean), size)"])
def test_counts_of_any_size_are_summed_without_a_limit(prior):
    """Where few are seen, the count is far above every sample."""
    code = f"""model {{ mean ~ dunif(0, 1e7); size ~ dunif(0, 1e3); p ~ dunif(0, 1); N ~ {prior}
               for (j in 1:3) {{ y[j] ~ dbin(p, N) }}; known ~ dnorm(size, 1) }}"""
    model, counts = hyla.JagsModel(code=code, data={"y": [40, 31, 52], "known": 1}), np.arange(52, 400_000)
    evaluate = Evaluator(model.target.density("optimising", gradient=True))
    for mean, size, p in [(50, 0.4, 0.7), (400, 3, 0.1), (40_000, 800, 0.001), (3, 50, 0.99)]:
        logs = (
            stats.poisson.logpmf(counts, mean)
            if "pois" in prior
            else stats.nbinom.logpmf(counts, size, size / (size + mean))
        )
        logs += stats.binom.logpmf([[40], [31], [52]], counts, p).sum(0)
        position = model.target.unconstrain({"mean": mean, "size": size, "p": p})
        value, gradient = evaluate(position)
        assert value == pytest.approx(
            special.logsumexp(logs) - np.log(1e10) + stats.norm.logpdf(1, size), abs=1e-7
        )
        slopes = finite_differences(lambda each: evaluate(each)[0], position, 1e-4)
        assert gradient == pytest.approx(slopes, rel=1e-6, abs=1e-4)
