"""Multilevel models are sampled with their effects standardised, and keep their posterior."""

import numpy as np
import pytest
from helpers import assert_within_error, finite_differences
from scipy import stats

import hyla
from hyla.core.chain import Plan, Rung
from hyla.core.seeding import new_stream
from hyla.inference.adaptation.step_size import new_averaging
from hyla.inference.hmc.nuts import Nuts, NutsChain
from hyla.inference.multilevel.approximation import fit_normal, start_flat
from hyla.inference.multilevel.chain import MultilevelNuts
from hyla.inference.multilevel.structure import find_structure
from hyla.inference.multilevel.transport import StandardisedModel
from hyla.inference.start import Evaluator
from hyla.methods import nuts
from hyla.methods.density import DensityRequest
from hyla.methods.registry import prepare
from hyla.runner.ladder import Ladder, joined
from hyla.runner.state import RunState

RANDOM = np.random.default_rng(1)
ROWS, LEVELS = 90, 9
DATA = {
    "g": np.arange(ROWS) % LEVELS + 1,
    "h": RANDOM.integers(1, 4, ROWS),
    "outer": np.arange(LEVELS) % 3 + 1,
    "x": RANDOM.normal(size=ROWS),
    "y": RANDOM.normal(3, 2, ROWS),
}
HEAD = """data { array[90] int g, h; array[9] int outer; vector[90] x, y; }
    parameters { real mu; real<lower=0> sigma;"""
TAIL = "mu ~ normal(1, 3); sigma ~ exponential(1); }"
SLOPES = "matrix[9, 3] z; vector<lower=0>[3] sd; cholesky_factor_corr[3] L; } model { sd ~ exponential(1);"
# Each has a normal likelihood and normal priors, so given the scales its effects are exactly normal.
NORMAL = {
    "non-centred and crossed": """vector[9] a; vector[3] b; real<lower=0> s; real<lower=0, upper=9> t; }
        model { a ~ std_normal(); b ~ std_normal(); s ~ exponential(1);
        y ~ normal(mu + s * a[g] + t * sigma * b[h], sigma);""",
    "centred and nested, by a variance and a precision": """vector[9] a; vector[3] b; real<lower=0> v, p; }
        model { a ~ normal(b[outer], sqrt(v)); b ~ normal(mu, inv_sqrt(p)); [v, p] ~ gamma(2, 1);
        y ~ normal(a[g], sigma);""",
    "by the log of an SD, and a multiplier": """real log_s; vector<multiplier=exp(log_s)>[9] a; }
        model { log_s ~ std_normal(); a ~ normal(0, exp(log_s)); y ~ normal(mu + a[g], sigma);""",
    "correlated slopes, non-centred": SLOPES
    + """to_vector(z) ~ std_normal(); matrix[9, 3] r = z * diag_pre_multiply(sd, L)';
        y ~ normal(mu + r[g, 1] + r[g, 2] .* x + r[g, 3] .* square(x), sigma);""",
    "correlated slopes, centred": SLOPES
    + """for (j in 1:9) z[j] ~ multi_normal_cholesky([mu, 0, 2], diag_pre_multiply(sd, L));
        y ~ normal(z[g, 1] + z[g, 2] .* x + z[g, 3] .* square(x), sigma);""",
}


def model_of(body):
    return hyla.StanModel(code=f"{HEAD} {body} {TAIL}", data=DATA)


def fitted(structure, position):
    model = StandardisedModel(structure)
    start_flat(model)
    fit_normal(model, model.centring.state_of(position)[None])
    return model


@pytest.mark.parametrize("name", NORMAL)
def test_normal_effects_become_standard_normals_at_any_scales_and_the_density_is_the_models(name):
    target, random = model_of(NORMAL[name]).target, np.random.default_rng(2)
    structure = find_structure(target)
    model = fitted(structure, random.uniform(-1, 1, target.dimension))
    model.tails.shapes[:] = [0.2, 1.5, 0.4, 0.2]
    standardised, plain = Evaluator(model), Evaluator(target.density("sampling", gradient=True))
    effects = structure.sparsity.coordinates
    assert len(effects) == 1 + sum(each.size for each in target.containers.unbounded)
    for point in random.uniform(-1, 1, (3, target.dimension)):
        value, gradient = standardised(point)
        assert gradient[effects] == pytest.approx(-point[effects], abs=1e-4)
        assert gradient == pytest.approx(finite_differences(lambda q: standardised(q)[0], point), abs=1e-4)
        [position], [log_jacobian] = model.positions(point[None])
        change = finite_differences(lambda q: model.positions(q[None])[0][0], point)
        assert log_jacobian == pytest.approx(np.linalg.slogdet(change)[1], abs=1e-6)
        assert value == pytest.approx(plain(position)[0] + log_jacobian)
        assert model.point_of(position) == pytest.approx(point)


def crossed_table(rows, first, second):
    random = np.random.default_rng(3)
    a, b, x = random.integers(first, size=rows), random.integers(second, size=rows), random.normal(size=rows)
    mean = 0.3 * x + random.normal(size=first)[a] / 2 + random.normal(size=second)[b] / 2
    return {"a": a, "b": b, "x": x, "y": mean + random.normal(size=rows), "n": random.poisson(np.exp(mean))}


def test_two_large_crossed_factors_are_factorised_apart_and_still_mix():
    model = hyla.FormulaModel("y ~ x + (1 | a) + (1 | b)", crossed_table(4000, 450, 420))
    assert not find_structure(model.target_for(False, False)).sparsity.is_whole
    fit = hyla.sample(model, seed=1, chains=2, draws=300, quiet=True)
    assert fit["n_leapfrog__"].mean() < 10
    assert fit.summary()["ess_bulk"].min() > 100
    assert "its 872 effects were sampled in standardised form" in fit.to_text()
    assert "Osmundsen" in fit.methods()


@pytest.fixture(scope="module")
def three_counts():
    priors = {"Intercept": "normal(1, 1)", "sd": "exponential(1)"}
    return hyla.FormulaModel("y ~ 1 + (1 | g)", {"y": [0, 3, 14], "g": [1, 2, 3]}, "poisson", priors)


def test_few_groups_with_skewed_likelihoods_match_quadrature(three_counts):
    mu, sd = np.linspace(-4, 6, 160)[:, None], np.linspace(0.004, 8, 1000)
    z = np.linspace(-7, 7, 141)
    rates = np.exp(mu[..., None] + sd[:, None] * z)
    each = [(np.exp(y * np.log(rates) - rates) * stats.norm.pdf(z)).sum(-1) for y in (0, 3, 14)]
    masses = np.prod(each, axis=0) * stats.norm.pdf(mu, 1, 1) * np.exp(-sd)
    fit = hyla.sample(three_counts, seed=1, draws=8000, quiet=True)
    assert "standardised" in fit.to_text()
    for name, values in (("Intercept", mu + 0 * sd), ("sd_g__Intercept", sd + 0 * mu)):
        mean = np.average(values, weights=masses)
        exact = {"mean": mean, "sd": np.average((values - mean) ** 2, weights=masses) ** 0.5}
        assert_within_error(fit[name], exact)


def test_a_fixed_trajectory_keeps_a_target_that_its_steps_suit_badly():
    """Tuned steps are nearly always accepted, which would hide an error in the test of their energy."""

    class QuarterTurns(NutsChain):
        is_harmonic = True

        def _fixed_length(self, rung):
            return np.pi / 2

    target = hyla.StanModel(code="parameters { real x; } model { x ~ normal(0, 0.5); }").target
    sampler, steps = Nuts(target, Plan(1, 0, 1, 1)), 40_000
    chain = QuarterTurns(sampler, target.density("sampling", gradient=True), new_stream(1))
    rung = Rung(1.0, sampler.new_tuning() | {"averaging": new_averaging(0.9)}, np.zeros(1), np.zeros(1))
    draws = chain.advance(steps, rung, record=True)["values"][:, 0]
    assert rung.accepted[0] / steps < 0.85
    assert_within_error(draws.reshape(4, -1), {"mean": 0, "sd": 0.5})


def test_the_method_nuts_is_plain_and_has_the_same_columns(three_counts):
    plain, default = (hyla.sample(three_counts, seed=1, method=each, quiet=True) for each in ("nuts", None))
    assert "standardised" not in plain.to_text() + plain.methods()
    assert list(plain) == list(default)
    # Both give the model's own log density, without the Jacobian of any coordinates that the chain used.
    assert default["lp__"].mean() == pytest.approx(plain["lp__"].mean(), abs=0.4)


def test_a_chain_goes_on_exactly_from_any_step(three_counts):
    target = three_counts.target_for(False, False)
    sampler = MultilevelNuts(target, Plan(1, 150, 200, 200), structure=find_structure(target))
    whole, state, blocks = Ladder(sampler, 1, RunState(0)).advance(200), RunState(0), []
    for steps in (1, 19, 13, 67, 49, 1, 50):
        ladder = Ladder(sampler, 1, state)
        blocks.append(ladder.advance(steps))
        state = ladder.state()
    assert np.array_equal(joined(blocks)["values"], whole["values"])


def test_a_checkpoint_with_another_pattern_keeps_its_position(three_counts):
    target = three_counts.target_for(False, False)
    sampler = MultilevelNuts(target, Plan(1, 150, 200, 200), structure=find_structure(target))
    ladder = Ladder(sampler, 1, RunState(0))
    ladder.advance(160)
    saved = ladder.chains[0].save()
    ladder.chains[0].restore(saved | {"pattern": saved["pattern"] + 1, "normal": np.zeros((2, 1))})
    assert ladder.chains[0].save()["centred"] == pytest.approx(saved["centred"])


@pytest.mark.parametrize(
    "body",
    [
        pytest.param("vector[9] a; } model { a ~ normal(0, 2); y ~ normal(mu + a[g], sigma);", id="no scale"),
        pytest.param(
            """vector[9] a; real<lower=0> s; } model { a ~ std_normal(); s ~ exponential(1);
            y ~ normal(mu + log1p(s) * a[g], sigma);""",
            id="no power of the scale",
        ),
        pytest.param(
            """vector[3] a; real<lower=0> s; } model { a ~ normal(0, s); target += -log(s);
            y ~ normal(mu + a[h], sigma);""",
            id="no end to the scale",
        ),
        pytest.param(
            """vector[3] a; real<lower=0> s; } model { a ~ normal(0, s); s ~ exponential(1);
            y ~ double_exponential(mu + a[h], sigma);""",
            id="no curvature",
        ),
    ],
)
def test_other_models_get_plain_nuts(body):
    model = model_of(body)
    default, plain = (hyla.sample(model, seed=1, draws=5, method=each, quiet=True) for each in (None, "nuts"))
    assert np.array_equal(default["mu"], plain["mu"])


@pytest.mark.parametrize(("rows", "is_standardised"), [(1, False), (3, True)])
def test_an_effect_for_each_binary_response_is_left_as_it_is(rows, is_standardised):
    table = {"any": 1 * (DATA["y"] > 3), "x": DATA["x"], "g": np.arange(ROWS) // rows}
    model = hyla.FormulaModel("any ~ x + (1 | g)", table, "bernoulli")
    assert ("will be sampled in standardised form" in prepare(model).description) == is_standardised


def test_a_wide_model_may_go_on_from_its_early_first_stop(monkeypatch):
    monkeypatch.setattr("hyla.methods.chains._MOST_NUMBERS", 1000)
    monkeypatch.setattr("hyla.methods.multilevel._MANY_EFFECTS", 1)
    request = DensityRequest("nuts", model_of(NORMAL["non-centred and crossed"]), {})
    plan = nuts.Nuts(is_plain=False).plan(request)
    assert (plan.steps - plan.tuning, plan.max_steps - plan.tuning) == (500, 1000)


def test_many_bounded_coefficients_are_left_to_the_metric():
    body = """vector[3] a; real<lower=0> s; vector<lower=0>[9] base; } model { a ~ normal(0, s);
        s ~ exponential(1); base ~ exponential(1); y ~ normal(mu + base[g] + a[h], sigma);"""
    assert find_structure(model_of(body).target).effects == 4


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "poisson", "bernoulli"])
def test_simulation_based_calibration(family):
    """The rank of a parameter that was drawn from the prior is uniform among its posterior's draws."""
    random, ranks = np.random.default_rng(4), []
    a, b, x = np.arange(48) % 8, random.integers(3, size=48), random.normal(size=48)
    b[:3], x = range(3), x - x.mean()
    priors = {"Intercept": "normal(0, 0.7)", "b": "normal(0, 0.5)", "sd": "normal(0, 0.6)"}
    priors |= {"sigma": "lognormal(0, 0.5)"} if family == "gaussian" else {}
    for seed in range(200):
        intercept, slope, sds = random.normal(0, 0.7), random.normal(0, 0.5), abs(random.normal(0, 0.6, 3))
        correlation, sigma, (u, v) = (
            random.uniform(-1, 1),
            random.lognormal(0, 0.5),
            random.normal(size=(2, 8)),
        )
        slopes = sds[1] * (correlation * u + np.sqrt(1 - correlation**2) * v)
        mean = intercept + sds[0] * u[a] + (slope + slopes[a]) * x + sds[2] * random.normal(size=3)[b]
        y = {
            "gaussian": random.normal(mean, sigma),
            "poisson": random.poisson(np.exp(mean)),
            "bernoulli": 1 * (random.logistic(mean) > 0),
        }[family]
        model = hyla.FormulaModel(
            "y ~ x + (x | a) + (1 | b)", {"y": y, "x": x, "a": a, "b": b}, family, priors
        )
        fit = hyla.sample(model, seed=seed, chains=1, draws=99, thin=5, quiet=True)
        assert "standardised" in fit.to_text()
        names = [
            "Intercept",
            "b_x",
            "sd_a__Intercept",
            "sd_a__x",
            "sd_b__Intercept",
            "cor_a__Intercept__x",
            "r_a[0,x]",
        ]
        truths = intercept, slope, *sds, correlation, slopes[0]
        ranks.append([(fit[name] < truth).sum() for name, truth in zip(names, truths, strict=True)])
    for own in np.transpose(ranks):
        assert stats.chisquare(np.bincount(own // 10, minlength=10)).pvalue > 1e-3
