"""Few groups: the moves that reach the tail of their SD, and the rule that waits for a tail."""

import numpy as np
import pytest
from scipy import stats

import hyla
from conformance.known import deceptive, groups
from conformance.stopping import errors_off
from hyla.core.chain import Plan
from hyla.inference.hmc.nuts import Nuts
from hyla.runner.ladder import Ladder, joined
from hyla.runner.state import RunState

RANDOM = np.random.default_rng(1)
TABLE = {
    "g": np.arange(36) % 3 + 1,
    "h": np.arange(36) // 9 + 1,
    "x": RANDOM.normal(1, 1, 36),
    "y": RANDOM.normal(size=36),
}
DATA = "data { array[36] int g; vector[36] x; vector[36] y; }"
# The noise is so wide that each posterior is its prior, to within the test's precision.
FORMS = {
    "an SD": ("real<lower=0> s; vector[3] z;", "s ~ gamma(2, 1); z ~ std_normal();", "s * z[g]"),
    "a precision": ("real<lower=0> s; vector[3] z;", "s ~ gamma(2, 1); z ~ normal(0, 1);", "z[g] / sqrt(s)"),
    "a bounded SD": (
        "real<lower=0, upper=3> s; vector[3] z;",
        "s ~ gamma(2, 1); z ~ std_normal();",
        "s * z[g]",
    ),
    "a multiplier": (
        "real<lower=0> s; vector<multiplier=s>[3] z;",
        "s ~ gamma(2, 1); z ~ normal(0, s);",
        "z[g]",
    ),
    "centred": ("real<lower=0> s; vector[3] z;", "s ~ gamma(2, 1); z ~ normal(0, s);", "z[g]"),
    "Student's effects": (
        "real<lower=0> s; vector[3] z;",
        "s ~ gamma(2, 1); z ~ student_t(5, 0, 1);",
        "s * z[g]",
    ),
    "correlated": (
        "real<lower=0> s; real<lower=0> t; cholesky_factor_corr[2] L; matrix[2, 3] z;",
        "s ~ gamma(2, 1); t ~ gamma(2, 1); L ~ lkj_corr_cholesky(1); to_vector(z) ~ std_normal();"
        "matrix[2, 3] r = diag_pre_multiply([t, s]', L) * z;",
        "r[1, g]' + (b + r[2, g]') .* x",
    ),
}


def form(name):
    declarations, priors, effects = FORMS[name]
    code = f"""{DATA} parameters {{ real mu; real b; {declarations} }}
        model {{ mu ~ normal(1, 2); b ~ normal(0, 1); {priors} y ~ normal(mu + {effects}, 300); }}"""
    return hyla.StanModel(code=code, data={name: TABLE[name] for name in "gxy"})


def tuned(target, depth=10):
    ladder = Ladder(Nuts(target, Plan(1, 200, 10**6, 10**6, thin=100), max_treedepth=depth), 1, RunState(0))
    ladder.advance(200)
    return ladder


@pytest.mark.parametrize("name", FORMS)
def test_each_form_is_found_and_its_moves_keep_the_prior(name):
    """Trajectories are one short step, so that NUTS cannot make up for a wrong move."""
    ladder = tuned(form(name).target, depth=1)
    tuning = ladder.rungs[0].tuning
    assert (
        len(tuning["interweaving_terms"]) == len(tuning["interweaving_shifted"]) == 1 + (name == "correlated")
    )
    tuning["averaging"][:2] = np.log(0.4)
    mu, _, s = ladder.advance(200_000)["values"].T[:3]
    mass = stats.gamma(2).cdf(3 if name == "a bounded SD" else np.inf)
    assert stats.kstest(stats.gamma(2).cdf(s) / mass, "uniform").pvalue > 0.001
    assert stats.kstest(mu, stats.norm(1, 2).cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("formula", "terms", "shifts"),
    [("(x | g)", 2, 2), ("(1 | g) + (1 | h)", 2, 2), ("I(g > 1) + (1 | g)", 1, 2), ("x", 0, 0)],
)
def test_the_terms_of_a_formula_are_found(formula, terms, shifts):
    model = hyla.FormulaModel(f"y ~ x + {formula}", TABLE)
    tuning = tuned(model.target_for(False, False)).rungs[0].tuning
    assert [len(tuning.get(f"interweaving_{name}", ())) for name in ("terms", "shifted")] == [terms, shifts]


def test_the_path_with_these_moves_does_not_depend_on_cuts_or_on_a_restore():
    sampler = Nuts(form("centred").target, Plan(1, 200, 300, 300))
    whole, state, pieces = Ladder(sampler, 1, RunState(0)).advance(300), RunState(0), []
    for steps in (47, 1, 1, 150, 2, 99):
        pieces.append((ladder := Ladder(sampler, 1, state)).advance(steps))
        state = ladder.state()
    np.testing.assert_array_equal(whole["values"], joined(pieces)["values"])


@pytest.mark.parametrize("seed", [14, 19])
def test_three_sites_reach_the_tail_of_their_sd(shared, seed):
    priors = ["Intercept ~ normal(4000, 1000)", "sd ~ student_t(3, 0, 900)", "sigma ~ constant(290)"]
    model = hyla.FormulaModel("y ~ 1 + (1 | site)", shared / "cases/trust/three_sites.csv", priors=priors)
    fit = hyla.sample(model, seed=seed)
    sd = fit.summary().loc["sd_site__Intercept"]
    assert fit.verdict.converged
    assert sd["mean"] == pytest.approx(71.5, abs=4 * sd["mcse_mean"])
    assert sd["eti_upper"] == pytest.approx(413, abs=4 * sd["mcse_eti_upper"])


@pytest.mark.parametrize("method", [None, "nuts"])
def test_three_groups_of_counts_equal_quadrature(method):
    known = groups.counts([400, 410, 425])
    fit = hyla.sample(known.model, method=method, seed=1)
    assert fit.verdict.converged
    assert errors_off(fit, known) < 4


def test_effects_centred_on_a_parameter_equal_quadrature():
    known = groups.in_stan(groups.CENTRED, [88, 103, 109], 20, 130, 200)
    fit = hyla.sample(known.model, method="nuts", draws=10_000, seed=1)
    assert fit._run.survey["interweaves"]
    assert errors_off(fit, known) < 4


def test_a_long_tail_needs_more_draws_than_a_short_one():
    wide, narrow = (
        deceptive.alone("real<lower=0>", f"lognormal(0, {sd})", stats.lognorm(sd)) for sd in (1.5, 0.2)
    )
    assert hyla.sample(narrow.model, draws=500, seed=1).verdict.converged
    assert "the long tail of x" in hyla.sample(wide.model, draws=500, seed=1).verdict.problems[0]
    assert hyla.sample(wide.model, seed=1).verdict.converged


def test_a_mean_that_does_not_exist_is_pointed_out():
    fit = hyla.sample(hyla.StanModel(code="parameters { real x; } model { x ~ cauchy(0, 1); }"), seed=1)
    assert "report the median" in str(fit.verdict)


def test_the_error_of_a_quantile_is_its_scatter():
    model = hyla.StanModel(
        code="parameters { real a; } model { a ~ std_normal(); } generated quantities { real x = normal_rng(0, 1); }"
    )
    exact = np.sqrt(0.025 * 0.975 / 8000) / stats.norm.pdf(1.96)
    errors = hyla.sample(model, draws=2000, seed=1).summary().loc["x", ["mcse_eti_lower", "mcse_eti_upper"]]
    assert errors.tolist() == pytest.approx([exact] * 2, rel=0.25)
