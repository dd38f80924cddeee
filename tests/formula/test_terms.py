"""Each kind of term recovers what was simulated, and its pointwise likelihood is what its names say."""

import numpy as np
import pandas as pd
import pytest
import stanli
from formula.at_points import AtPoints
from helpers import assert_within_error
from scipy import stats

import hyla

ROWS = 400


@pytest.fixture
def random():
    return np.random.default_rng(1)


def stanli_model(code, data):
    return stanli.Model(stan_code=code, data=data)


def fitted(formula, table, truth, family=None, priors=None, **options):
    model = hyla.FormulaModel(formula, table, family, priors, **options)
    program, peer = (
        make(code=model.stan_code, data=model.stan_data) for make in (hyla.StanModel, stanli_model)
    )
    position = np.linspace(-0.3, 0.3, program.dimension)
    assert program.log_density_gradient(position)[0] == pytest.approx(peer.log_prob_grad(position)[0])
    fit = hyla.sample(model, seed=1, adapt_delta=0.95)
    assert fit.verdict.converged, fit.verdict.problems
    for name, value in truth.items():
        assert abs(fit[name].mean() - value) < 4 * fit[name].std(), name
    return fit, {name: fit[name][0, 0] for name in fit}


def assert_normal(fit, y, mu, sigma):
    assert fit.log_likelihood()[0, 0] == pytest.approx(stats.norm.logpdf(y, mu, sigma))


def test_transformations_and_offsets(random):
    x, w = random.normal(5, 2, ROWS), random.uniform(1, 9, ROWS)
    scaled = (x - x.mean()) / x.std(ddof=1)
    y = random.poisson(w * np.exp(0.2 + 0.3 * scaled - 0.01 * x**2))
    truth = {"b_Intercept": 0.2, "b_scalex": 0.3, "b_IxE2": -0.01}
    fit, first = fitted("y ~ scale(x) + I(x^2) + offset(log(w))", {"y": y, "x": x, "w": w}, truth, "poisson")
    mu = w * np.exp(first["b_Intercept"] + first["b_scalex"] * scaled + first["b_IxE2"] * x**2)
    assert fit.log_likelihood()[0, 0] == pytest.approx(stats.poisson.logpmf(y, mu))


def test_polynomials_and_ordered_contrasts_are_orthonormal(random):
    x, dose = random.uniform(0, 3, ROWS), random.integers(3, size=ROWS)
    q, r = np.linalg.qr(np.vander(x, 3, increasing=True))
    basis, contrasts = (
        (q * np.sign(np.diag(r)))[:, 1:],
        np.array([[-1, 1], [0, -2], [1, 1]]) / np.sqrt([2, 6]),
    )
    columns, truth = (
        np.hstack([basis, contrasts[dose]]),
        {"b_polyx21": 9, "b_polyx22": -5, "b_dose.L": 1, "b_dose.Q": 0.3},
    )
    y = random.normal(columns @ list(truth.values()))
    table = {"y": y, "x": x, "dose": np.array(["low", "mid", "high"])[dose]}
    fit, first = fitted("y ~ poly(x, 2) + dose", table, truth, ordered={"dose": ["low", "mid", "high"]})
    assert_normal(fit, y, first["b_Intercept"] + columns @ [first[name] for name in truth], first["sigma"])


def test_crossed_groups_and_uncorrelated_slopes(random):
    g, h, x = random.integers(30, size=ROWS), random.integers(12, size=ROWS), random.normal(size=ROWS)
    y = random.normal(
        random.normal(0, 1, 30)[g] + random.normal(0, 0.5, 30)[g] * x + random.normal(0, 0.7, 12)[h]
    )
    truth = {"sd_g__Intercept": 1, "sd_g__x": 0.5, "sd_h__Intercept": 0.7, "sigma": 1}
    fit, first = fitted("y ~ (x || g) + (1 | h)", {"y": y, "x": x, "g": g, "h": h}, truth)
    assert not [name for name in fit if name.startswith("cor")]
    assert first["r_g"][10, 1] == fit["r_g[10,x]"][0, 0]
    assert_normal(
        fit,
        y,
        first["b_Intercept"] + first["r_g"][g, 0] + first["r_g"][g, 1] * x + first["r_h"][h, 0],
        first["sigma"],
    )


def test_effects_correlated_across_two_formulas(random):
    g = np.arange(ROWS) % 40
    effects = random.multivariate_normal([0, 0], [[1, 0.35], [0.35, 0.25]], 40)
    y = random.normal(effects[g, 0], np.exp(effects[g, 1]))
    truth = {"sd_g__Intercept": 1, "sd_g__sigma_Intercept": 0.5, "cor_g__Intercept__sigma_Intercept": 0.7}
    fit, first = fitted("bf(y ~ (1 | p | g), sigma ~ (1 | p | g))", {"y": y, "g": g}, truth)
    sigma = np.exp(first["b_sigma_Intercept"] + first["r_g__sigma"][g, 0])
    assert_normal(fit, y, first["b_Intercept"] + first["r_g"][g, 0], sigma)


def test_covarying_levels_give_the_exact_posterior(random):
    names = [f"sp {number}" for number in range(12)]
    cov = np.exp(-abs(np.subtract.outer(range(12), range(12))) / 4)
    seen = np.repeat(np.arange(1, 12), 2)
    y = random.normal(random.multivariate_normal(np.zeros(12), cov)[seen], 0.5)
    shuffled = pd.DataFrame(cov, names, names).iloc[random.permutation(12), random.permutation(12)]
    priors = {"sd": "constant(1)", "sigma": "constant(0.5)"}
    table = {"y": y, "species": np.array(names)[seen]}
    fit, _ = fitted("y ~ 0 + (1 | gr(species, cov = A))", table, {}, priors=priors, data2={"A": shuffled})
    gain = cov[:, seen] @ np.linalg.inv(cov[np.ix_(seen, seen)] + 0.25 * np.eye(len(y)))
    means, sds = gain @ y, np.sqrt(np.diag(cov - gain @ cov[seen]))
    predicted = fit.predict({"species": names}, "mean")
    for level in (0, 2, 11):  # the first has no rows
        assert_within_error(predicted[..., level], {"mean": means[level], "sd": sds[level]})


def test_a_monotonic_effect(random):
    level, x = random.integers(4, size=ROWS), random.normal(size=ROWS)
    y = random.normal(3 * np.array([0, 0.6, 0.7, 1])[level] + 0.4 * x, 0.5)
    truth = {
        "bsp_molevel": 1,
        "simo_molevel1[1]": 0.6,
        "simo_molevel1[2]": 0.1,
        "b_x": 0.4,
        "bsp_molevel:x": 0,
    }
    fit, first = fitted("y ~ mo(level) * x", {"y": y, "x": x, "level": level + 5}, truth)
    main, joint = (
        3 * np.append(0, first[f"simo_{name}1"].cumsum())[level] for name in ("molevel", "molevel:x")
    )
    mu = (
        first["b_Intercept"]
        + first["bsp_molevel"] * main
        + (first["b_x"] + first["bsp_molevel:x"] * joint) * x
    )
    assert_normal(fit, y, mu, first["sigma"])
    assert fit.conditional_effects("level")["level"].tolist() == [5, 6, 7, 8]


def test_a_smooth(random):
    x = random.uniform(0, 6, 200)
    y = random.normal(np.sin(x), 0.3)
    fit, first = fitted("y ~ s(x)", {"y": y, "x": x}, {"sigma": 0.3})
    grid = np.linspace(0.2, 5.8, 20)
    curve = fit.predict({"x": grid}, "mean").summary()
    assert (abs(curve["mean"] - np.sin(grid)) < 4 * curve["sd"]).all()
    assert curve["sd"].max() < 0.1
    data = hyla.FormulaModel("y ~ s(x)", {"y": y, "x": x}).stan_data
    mu = (
        first["b_Intercept"]
        + np.ravel(data["Xs_sx"]) * first["bs_sx_1"]
        + np.array(data["Zs_sx"]) @ first["s_sx_1"]
    )
    assert_normal(fit, y, mu, first["sigma"])
    assert fit.predict({"x": x[:1]}, "mean")[0, 0, 0] == pytest.approx(mu[0])


def test_a_smooth_is_scaled_as_mgcv_scales_it():
    """The figures are from brms's standata(y ~ s(x, k = 5)) on these rows."""
    data = hyla.FormulaModel("y ~ s(x, k = 5)", {"y": np.arange(12.0), "x": np.arange(12) ** 1.5}).stan_data
    penalised = np.array(data["Zs_sx"])
    assert (penalised @ penalised.T)[0, [0, 5, 11]] == pytest.approx(
        [0.08026808624, 0.007092544198, -0.03482045233], rel=1e-7
    )
    assert data["Xs_sx"][0] == pytest.approx([-0.1847479179], rel=1e-7)


def test_a_nonlinear_formula_on_the_scale_of_its_priors(random):
    t, site = random.uniform(0, 100, 150), random.integers(2, size=150)
    y = random.normal((5000 + 400 * site) * (1 - np.exp(-t / 40)), 100)
    truth = {"b_top_Intercept": 5000, "b_top_siteb": 400, "b_tau_Intercept": 40, "sigma": 100}
    priors = "prior(normal(5000, 1000), nlpar = top, coef = Intercept) + prior(normal(45, 10), nlpar = tau)"
    table = {"y": y, "t": t, "site": np.array(["a", "b"])[site]}
    fit, first = fitted(
        "bf(y ~ top * (1 - exp(-t / tau)), top ~ site, tau ~ 1, nl = TRUE)", table, truth, priors=priors
    )
    top = first["b_top_Intercept"] + first["b_top_siteb"] * site
    assert_normal(fit, y, top * (1 - np.exp(-t / first["b_tau_Intercept"])), first["sigma"])
    assert fit.predict(parameter="top")[0, 0] == pytest.approx(top)


def test_known_standard_errors(random):
    se = random.uniform(0.2, 1, ROWS)
    y = random.normal(2, np.hypot(se, 0.6))
    fit, first = fitted("y | se(s, sigma = TRUE) ~ 1", {"y": y, "s": se}, {"b_Intercept": 2, "sigma": 0.6})
    assert_normal(fit, y, first["b_Intercept"], np.hypot(se, first["sigma"]))
    fit, _ = fitted("y | se(s) ~ 0 + Intercept", {"y": y, "s": se}, {})
    assert_within_error(
        fit["b_Intercept"], {"mean": np.average(y, weights=se**-2), "sd": (se**-2).sum() ** -0.5}
    )


def test_weights_count_as_repeated_rows(random):
    y, times = random.normal(size=20), random.integers(1, 4, 20)
    priors = {"Intercept": "normal(0, 1)", "sigma": "exponential(1)"}
    weighted = hyla.optimize(
        hyla.FormulaModel("y | weights(w) ~ 1", {"y": y, "w": times}, priors=priors), seed=1
    )
    repeated = hyla.optimize(hyla.FormulaModel("y ~ 1", {"y": y.repeat(times)}, priors=priors), seed=1)
    assert weighted.map == pytest.approx(repeated.map, abs=1e-5)


def test_censored_and_truncated_samples_recover_the_population(random):
    x = random.normal(size=1000)
    y, truth = random.normal(1 + x, 2), {"b_Intercept": 1, "b_x": 1, "sigma": 2}
    kinds = np.where(y > 2, "right", np.where(y < -1, "left", "none"))
    fitted("y | cens(kind) ~ x", {"y": y.clip(-1, 2), "x": x, "kind": kinds}, truth)
    fitted("y | trunc(lb = 0) ~ x", {"y": y[y > 0], "x": x[y > 0]}, truth)


def members_table():
    random = np.random.default_rng(1)
    numbers = {name: random.uniform(0.5, 2, 30) for name in ("y", "x", "z", "w")}
    return numbers | {
        "g": np.arange(30) % 4,
        "h": np.arange(30) % 5,
        "k": np.arange(30) % 3,
        "arm": np.arange(30) % 2,
    }


def test_multiple_membership():
    rows = members_table()
    point = AtPoints(hyla.FormulaModel("y ~ (mmc(x, z) | mm(g, h, weights = cbind(w, 1)))", rows))
    (intercepts, slopes), g, h = point["r_mmgh"].reshape(2, 5), rows["g"], rows["h"]
    weighted = rows["w"] * (intercepts[g] + slopes[g] * rows["x"]) + intercepts[h] + slopes[h] * rows["z"]
    assert point.means()[:, 0] == pytest.approx(point["b_Intercept"] + weighted / (rows["w"] + 1))
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)


def test_a_new_level_has_the_spread_of_its_stratum():
    point = AtPoints(hyla.FormulaModel("y ~ (x | gr(g, by = arm))", members_table()))
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)
    assert "cor_g__Intercept:arm1__x:arm1" in point.values
    point.draws = 20_000
    spreads = point.means({"g": [8, 9], "arm": [1, 0], "x": [0, 0]}).std(1)
    assert spreads == pytest.approx([point["sd_g__Intercept:arm1"], point["sd_g__Intercept:arm0"]], rel=0.03)


def test_a_monotonic_effect_that_varies_by_group_keeps_its_shape():
    rows = members_table()
    point = AtPoints(hyla.FormulaModel("y ~ mo(k) + (0 + mo(k) | g)", rows))
    heights = 2 * np.cumsum([0, *point["simo_mok1"]])[rows["k"]]
    assert point.means()[:, 0] == pytest.approx(
        point["b_Intercept"] + (point["bsp_mok"] + point["r_g"][rows["g"]]) * heights
    )
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)


@pytest.mark.parametrize("family", ["poisson", "negbinomial", "geometric"])
def test_a_rate_scales_the_mean_and_the_shape(family):
    rows = members_table()
    point = AtPoints(hyla.FormulaModel("k | rate(w) ~ 1", rows, family))
    mean, shape = np.exp(point["b_Intercept"]), point.values.get("shape", 1)
    law = (
        stats.poisson(mean * rows["w"])
        if family == "poisson"
        else stats.nbinom(shape * rows["w"], shape / (shape + mean))
    )
    assert point.log_likelihoods() == pytest.approx(law.logpmf(rows["k"]))
    assert point.stan_log_likelihood == pytest.approx(law.logpmf(rows["k"]).sum())
    assert point.means({"w": [3]})[0, 0] == pytest.approx(3 * mean)


def test_a_decomposition_leaves_the_prior_on_the_coefficients():
    priors = {"b": "normal(0, 1)", "Intercept": "flat", "sigma": "flat"}
    point = AtPoints(hyla.FormulaModel("bf(y ~ x * z, decomp = 'QR')", members_table(), priors=priors))
    assert point["lprior"] - np.linalg.slogdet(point.model.stan_data["XR_inv"])[1] == pytest.approx(
        stats.norm.logpdf([point[f"b_{name}"] for name in ("x", "z", "x:z")]).sum()
    )
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)
