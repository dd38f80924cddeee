"""The search for peaks, the jumps between them, and the verdict on chains that make none."""

import math

import numpy as np
import pytest
from helpers import assert_within_error
from scipy import stats

import hyla
from conformance.known import deceptive, groups, sound
from conformance.stopping import errors_off
from hyla.core.chain import Plan
from hyla.core.peaks import Peak, Survey
from hyla.core.variable import Variable
from hyla.inference.adaptation.metric import diagonal
from hyla.inference.hmc.jumps import Mixture
from hyla.inference.hmc.nuts import Nuts
from hyla.inference.optimisation.objective import objective_of
from hyla.inference.peaks.conflict import Conflict
from hyla.inference.peaks.regions import region_of
from hyla.inference.start import Evaluator
from hyla.posterior.diagnostics.convergence import ess_bulk, mcse_mean
from hyla.posterior.diagnostics.peaks import runs_that_missed_a_peak
from hyla.posterior.run import Run
from hyla.runner.ladder import Ladder, joined
from hyla.runner.state import RunState

# Skewed, of unlike widths, correlated in one peak alone, and near enough for a point to belong to either.
UNLIKE = """parameters { real x; real y; }
    model { target += log_mix(0.3, gumbel_lpdf(x | -1.5, 0.1) + normal_lpdf(y | 20 * (x + 1.5), 1),
                                   logistic_lpdf(x | 2, 0.6) + normal_lpdf(y | 1, 3)); }"""


def unlike_ladder():
    ladder = Ladder(
        Nuts(hyla.StanModel(code=UNLIKE).target, Plan(1, 500, 10**6, 10**6, thin=5)), 1, RunState(0)
    )
    ladder.advance(500)
    assert len(ladder.rungs[0].tuning["peak_weights"]) == 2
    return ladder


def unlike_cdf(x):
    return 0.3 * stats.gumbel_r.cdf(x, -1.5, 0.1) + 0.7 * stats.logistic.cdf(x, 2, 0.6)


def test_jumps_keep_a_posterior_of_unlike_peaks():
    x, y = unlike_ladder().advance(100_000)["values"].T[:2]
    assert stats.kstest(x, unlike_cdf).pvalue > 0.001
    assert y.mean() == pytest.approx(0.3 * 2 * np.euler_gamma + 0.7, abs=4 * mcse_mean(y[None]))


def test_peaks_that_overlap_keep_the_posterior_too():
    """Any mixture must leave the posterior as it is. Here most points could belong to either peak."""
    model = hyla.StanModel(code="parameters { real x; } model { x ~ std_normal(); }")
    ladder = Ladder(Nuts(model.target, Plan(1, 200, 10**6, 10**6, thin=20)), 1, RunState(0))
    ladder.advance(200)
    tuning, scales = ladder.rungs[0].tuning, np.array([[0.3], [1.0]])
    mixture = Mixture(
        centres=np.array([[-0.7], [1.0]]),
        scales=scales,
        bases=np.zeros((2, 0, 1)),
        stretches=np.zeros((2, 0)),
        log_volumes=np.log(scales[:, 0]),
        weights=np.array([0.6, 0.4]),
        averagings=np.array([tuning["averaging"]] * 2),
    )
    tuning.update({f"peak_{name}": array for name, array in mixture._asdict().items()})
    assert stats.kstest(ladder.advance(400_000)["values"][:, 0], "norm").pvalue > 0.001


def test_a_wrong_jacobian_of_a_jump_is_noticed():
    ladder = unlike_ladder()
    ladder.rungs[0].tuning["peak_log_volumes"][0] += 0.3
    assert stats.kstest(ladder.advance(100_000)["values"][:, 0], unlike_cdf).pvalue < 1e-6


def test_the_path_with_jumps_does_not_depend_on_cuts_or_on_a_restore():
    sampler = Nuts(hyla.StanModel(code=UNLIKE).target, Plan(1, 500, 700, 700))
    whole, state, pieces = Ladder(sampler, 1, RunState(0)).advance(700), RunState(0), []
    for steps in (437, 1, 1, 60, 2, 199):
        pieces.append((ladder := Ladder(sampler, 1, state)).advance(steps))
        state = ladder.state()
    np.testing.assert_array_equal(whole["values"], joined(pieces)["values"])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_frequency_gets_the_weights_of_its_aliases(shared, seed):
    folder = shared / "cases/trust"
    fit = hyla.sample(hyla.StanModel(folder / "sine.stan", folder / "sine.json"), seed=seed)
    assert fit.verdict.converged
    assert_within_error(1.0 * (abs(fit["w"] - 9) < 1), {"mean": 0.976, "sd": math.sqrt(0.976 * 0.024)})
    assert "separate peaks, with w near 9" in fit.verdict.notes[-1]


@pytest.mark.parametrize(
    "name", ["A narrow and a broad peak", "Components that can trade places", "A peak far from the starts"]
)
def test_peaks_that_no_chain_starts_near_are_found(name):
    known = deceptive.MODELS[name]()
    fit = hyla.sample(known.model, seed=1)
    assert fit.verdict.converged
    assert errors_off(fit, known) < 4


def test_negligible_peaks_are_left_without_a_word():
    known = sound.MODELS["Three negligible peaks"]()
    fit = hyla.sample(known.model, init={"x": -9}, seed=1)
    assert (fit.verdict.converged, fit.verdict.notes) == (True, [])
    assert errors_off(fit, known) < 4


def test_too_many_peaks_stop_the_run():
    model = hyla.StanModel(code="parameters { vector[8] x; } model { 4 ~ normal(square(x), 0.2); }")
    fit = hyla.sample(model, chains=2, seed=1)
    assert fit["x"].shape[1] == 1000
    assert "New peaks kept turning up" in fit.verdict.problems[0]


def test_metropolis_is_told_of_a_peak_that_it_never_met():
    def log_density(x):
        math.sqrt(x + 50)  # the search goes where this fails, and the chains do not
        return np.logaddexp(-(x**2) / 2, -((x - 25) ** 2) / 2)

    fit = hyla.sample(log_density, seed=1)
    assert fit["x"].max() < 10
    assert fit["x"].shape[1] == 4000
    assert "2 separate peaks" in fit.verdict.problems[0]
    assert fit.verdict.advice.startswith('Use method="mc3"')


def test_coupled_chains_that_only_trade_heats_are_not_trusted():
    known = deceptive.MODELS["Two sharp peaks, by mc3"]()
    fit = hyla.sample(known.model, seed=2, **known.options)
    assert fit.summary().loc["x[1]", "ess_bulk"] < min(50, ess_bulk(fit["x[1]"]))
    assert "do not move between" in fit.verdict.problems[0]
    assert "longer" not in str(fit.verdict)


def test_a_restart_never_loses_a_peak():
    def survey(*places):
        peaks = [Peak(0.0, 0.1, np.array([place], float), np.ones(1)) for place in places]
        return Survey(peaks, True, np.empty(0, int), False)

    run = Run((Variable("x"),), {"values": np.empty((4, 0, 1))})
    missed = [
        runs_that_missed_a_peak(dict(enumerate(surveys)), run, {0, 1, 2, 3})
        for surveys in (
            [survey(0, 50), survey(0, 90), survey(0), survey(0)],
            [survey(0), survey(0), survey(50), survey(50)],
            [survey(0, 50)] * 4,
        )
    ]
    assert missed == [[2, 3], [0, 2], []]
    # This run crossed the valley as it explored, so it can jump to neither peak.
    both = Survey([Peak(3.0, 2.0, np.array([20.0]), np.array([24.0]))], True, np.empty(0, int), False)
    assert runs_that_missed_a_peak({0: both, 1: survey(0, 50), 2: survey(0)}, run, {0, 1, 2}) == [0, 2]


def test_rounding_noise_far_out_is_no_peak():
    code = """parameters { real x; }
        model { real huge = exp(x); target += -square(x) / 2 + ((huge + 0.3) * (huge - 0.3) - square(huge) + 0.09); }"""
    fit = hyla.sample(hyla.StanModel(code=code), seed=1)
    assert fit.verdict.converged
    assert_within_error(fit["x"], {"mean": 0, "sd": 1})


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_rates_that_can_trade_places_are_found_under_group_effects(seed):
    code = """data { vector[6] t; array[12] vector[6] y; }
        parameters { real fast; real slow; vector<lower=0>[2] sd; matrix[12, 2] z; }
        model { [fast, slow] ~ normal(0, 2); sd ~ normal(0, 0.3); to_vector(z) ~ std_normal();
          for (j in 1:12) y[j] ~ lognormal(log(exp(-exp(fast + sd[1] * z[j, 1]) * t)
                                               + exp(-exp(slow + sd[2] * z[j, 2]) * t)), 0.03); }"""
    t, random = np.array([0.25, 0.5, 1, 2, 4, 8]), np.random.default_rng(1)
    y = sum(np.exp(-np.exp(random.normal(mean, 0.15, (12, 1))) * t) for mean in (0.5, -2))
    model = hyla.StanModel(code=code, data={"t": t, "y": y * random.lognormal(0, 0.03, y.shape)})
    fit = hyla.sample(model, init={"fast": 0.5, "slow": -2}, draws=200, seed=seed)
    assert "separate peaks" in str(fit.verdict)


@pytest.fixture(scope="module")
def against_the_prior():
    return groups.against_the_prior().model


@pytest.mark.parametrize("method", [None, "nuts"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_peak_near_a_prior_that_disagrees_with_the_groups_is_found(against_the_prior, method, seed):
    fit = hyla.sample(against_the_prior, seed=seed, draws=2000, method=method)
    assert "separate peaks" in str(fit.verdict)
    assert (fit["mu"] > 15).mean() == pytest.approx(0.043, abs=0.025)


def test_metropolis_names_that_peak_and_is_not_trusted(against_the_prior):
    """Its trips into the tail of the first peak must not count as entries into the second."""
    for seed in range(1, 6):
        verdict = hyla.sample(against_the_prior, seed=seed, method="metropolis", draws=10_000).verdict
        assert "separate peaks" in " ".join(verdict.problems)


@pytest.mark.parametrize(
    ("scale", "effects", "coordinates"),
    [
        (
            "real<lower=0> s",
            "s ~ cauchy(0, 1); z ~ std_normal(); y ~ normal(mu + s * z, 0.2);",
            lambda y, mu, sd: [np.log(sd), *(y - mu) / sd],
        ),
        (
            "real<lower=0> s",
            "s ~ gamma(0.5, 0.5); z ~ normal(mu, inv_sqrt(s)); y ~ normal(z, 0.2);",
            lambda y, mu, sd: [-2 * np.log(sd), *y],
        ),
        (
            "real s",
            "s ~ normal(0, 1.5); z ~ normal(0, exp(s)); y ~ normal(mu + z, 0.2);",
            lambda y, mu, sd: [np.log(sd), *y - mu],
        ),
    ],
    ids=["non-centred", "by a precision", "by a logarithm"],
)
def test_each_side_of_a_conflict_gives_a_start_on_the_other(scale, effects, coordinates):
    code = f"""data {{ vector[30] y; real prior; }} parameters {{ real mu; {scale}; vector[30] z; }}
        model {{ mu ~ normal(prior, 1); {effects} }}"""
    y = np.linspace(-0.5, 0.5, 30)

    def starts(prior, mu, sd):
        """The means that are suggested to a chain near this mean and this SD."""
        target = hyla.StanModel(code=code, data={"y": y, "prior": prior}).target
        centre = np.array([mu, *coordinates(y, mu, sd)])
        draws = centre + 0.01 * np.random.default_rng(1).normal(size=(50, 32)) * [30, 10, *[1] * 30]
        conflict = Conflict(Evaluator(target.density("parted", gradient=True)), target.containers, draws)
        return [each[0] for each in conflict.starts()]

    assert starts(prior=15, mu=0, sd=0.2) == [pytest.approx(15, abs=0.1)]
    assert starts(prior=15, mu=12.7, sd=13)[-1] == pytest.approx(0, abs=0.5)
    assert not starts(prior=0.5, mu=0, sd=0.2)


def starts_with_an_effect_for_each_row(prior_sd):
    """The mean and the residual SD of each start, from a chain whose mean is 14 and whose SDs are 1."""
    code = f"""data {{ vector[30] y; }} parameters {{ real mu; real<lower=0> s, sigma; vector[30] z; }}
        model {{ mu ~ normal(0, {prior_sd}); s ~ cauchy(0, 5); sigma ~ cauchy(0, 5); z ~ std_normal();
                 y ~ normal(mu + s * z, sigma); }}"""
    y = 14 + np.linspace(-2.4, 2.4, 30)
    target = hyla.StanModel(code=code, data={"y": y}).target
    draws = np.array([14, 0, 0, *(y - 14) / 2]) + 0.2 * np.random.default_rng(1).normal(size=(50, 33))
    conflict = Conflict(Evaluator(target.density("parted", gradient=True)), target.containers, draws)
    return [(each[0], np.exp(each[2])) for each in conflict.starts()]


def test_a_prior_that_gains_too_little_to_make_a_valley_gives_no_start():
    assert not starts_with_an_effect_for_each_row(prior_sd=10)


def test_a_start_near_the_prior_keeps_out_of_the_neck_of_the_residual_sd():
    [(mean, sigma)] = starts_with_an_effect_for_each_row(prior_sd=2)
    assert mean == pytest.approx(0, abs=0.1)
    assert 0.5 < sigma < 2


def test_a_bent_peak_does_not_make_another_negligible():
    """Its normal is far too roomy. Chains that believed that mass would all leave the other peak."""
    model = groups.many_against_the_prior().model
    for seed in (1, 2):
        assert "separate peaks" in str(hyla.sample(model, seed=seed, draws=200, method="nuts").verdict)


def test_a_pilot_that_is_stuck_in_a_neck_has_found_no_peak(against_the_prior):
    objective = objective_of(Evaluator(against_the_prior.target.density("sampling", gradient=True)), True)
    noise = np.random.default_rng(1).normal(size=(50, 4))
    neck = [0.01, -100, 0.01, 0.01] + noise[:, [0, 1, 0, 0]] * [1e-13, 1, 1e-13, 1e-13]
    for draws, has_mass in ((noise / 4, True), (neck, False)):
        assert region_of(objective, draws, None, diagonal(draws.std(0)), {}, np.copy).has_mass == has_mass


@pytest.mark.parametrize("seed", [5, 7, 9])
def test_the_necks_of_a_factor_model_are_no_peaks(seed):
    code = """data { matrix[40, 5] y; }
        parameters { vector<lower=0>[5] loading; vector[40] z; vector<lower=0>[5] sd; }
        model { loading ~ normal(0, 1); z ~ std_normal(); sd ~ lognormal(-0.5, 0.5);
                for (j in 1:5) y[, j] ~ normal(loading[j] * z, sd[j]); }"""
    random = np.random.default_rng(1)
    y = random.normal(size=(40, 1)) * [0.9, 0.8, 0.7, 0.6, 0.8] + random.normal(0, 0.5, (40, 5))
    verdict = hyla.sample(hyla.StanModel(code=code, data={"y": y}), seed=seed).verdict
    assert verdict.converged and "separate peaks" not in str(verdict)
