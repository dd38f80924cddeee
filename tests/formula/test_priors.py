import numpy as np
import pytest
from formula.at_points import AtPoints, assert_recovers
from helpers import assert_within_error
from scipy import stats

import hyla
from hyla.stan.lowering.programs import DensityOptions

RANDOM = np.random.default_rng(1)
TABLE = {name: RANDOM.normal(size=40) for name in "yxz"} | {"g": np.arange(40) % 5}
FORMULA = "bf(y ~ x + z + (x | g), sigma ~ x + (1 | g))"


def priors(given, formula=FORMULA):
    return hyla.FormulaModel(formula, TABLE, priors=given).priors


@pytest.mark.parametrize(
    ("short", "brms", "changed"),
    [
        ("b", "class = b", "b_x b_z"),
        ("b_z", "coef = z", "b_z"),
        ("b_sigma", 'class = "b", dpar = sigma', "b_sigma_x"),
        ("Intercept_sigma", "Intercept, dpar = sigma", "Intercept_sigma"),
        ("sd_g", "class = sd, group = g", "sd_g__Intercept sd_g__x"),
        ("sd_g__x", "class = sd, group = g, coef = x", "sd_g__x"),
        ("sd_sigma", "class = sd, dpar = sigma", "sd_g__sigma_Intercept"),
    ],
)
def test_each_spelling_reaches_the_same_parameters(short, brms, changed):
    found = priors({short: "gamma(2, 3)"})
    assert [name for name in found if found[name] == "gamma(2, 3)"] == changed.split()
    for text in (
        f"{short} ~ gamma(2, 3)",
        f"prior(gamma(2, 3), {brms})",
        f'set_prior("gamma(2, 6 / 2)", {brms})',
    ):
        assert priors(text) == found


def test_the_most_specific_prior_wins_and_bounds_are_inherited():
    found = priors("prior(cauchy(0, 2), coef = z) + prior(normal(0, 1), class = b, lb = 0)")
    assert (found["b_x"], found["b_z"]) == ("normal(0, 1), above 0", "cauchy(0, 2), above 0")


def test_the_prior_is_sampled_as_it_was_given():
    given = ["b_x ~ uniform(2, 5)", "b_z ~ constant(-1)", "prior(normal(0, 2), class = Intercept, lb = 1)"]
    given += ["sigma ~ gamma(3, 2)", "sd ~ normal(0, 1)", "cor ~ lkj(4)"]
    fit = hyla.sample(hyla.FormulaModel("y ~ x + z + (x | g)", TABLE, priors=given), prior_only=True, seed=1)
    laws = {
        "b_x": stats.uniform(2, 3),
        "Intercept": stats.truncnorm(0.5, np.inf, 0, 2),
        "sigma": stats.gamma(3, scale=0.5),
    }
    laws |= {
        "sd_g__x": stats.halfnorm(),
        "sd_g__Intercept": stats.halfnorm(),
        "cor_g__Intercept__x": stats.beta(4, 4, -1, 2),
    }
    for name, law in laws.items():
        assert_within_error(fit[name], {"mean": law.mean(), "sd": law.std()})
    assert (fit["b_z"] == -1).all()
    assert fit["lprior"][0, 0] == pytest.approx(
        sum(law.logpdf(fit[name][0, 0]) for name, law in laws.items())
    )


def test_starts_take_brms_names():
    model = hyla.FormulaModel("y ~ x + z", TABLE)
    start = {"b_z": 7, "sigma": 0.5}
    fit = hyla.sample(model, method="metropolis", window=1e-9, init=start, warmup=0, draws=1, seed=1)
    assert (fit["b_z"].mean(), fit["sigma"].mean()) == pytest.approx((7, 0.5))


def test_a_flat_prior_is_not_sampled_and_gives_no_evidence():
    model = hyla.FormulaModel("y ~ x", TABLE)
    with pytest.raises(hyla.InputError, match="that of b_x is flat"):
        hyla.sample(model, prior_only=True)
    assert hyla.grid(model, points=30).log_evidence is None


def sparse_table():
    random = np.random.default_rng(1)
    x = random.normal(size=(60, 20))
    return {f"x{k}": column for k, column in enumerate(x.T)} | {"y": 3 * x[:, 0] + random.normal(size=60)}


def test_r2d2_shares_the_explained_variance_among_all_kinds_of_coefficient():
    point = AtPoints(hyla.FormulaModel("y ~ x0 + s(x1, k = 4)", sparse_table(), priors="b ~ R2D2()"))
    explained = point["sdb_x0"] ** 2 + point["sdbs_sx1_1"] ** 2
    assert explained / (explained + point["sigma"] ** 2) == pytest.approx(point["R2D2_R2"])
    assert point.log_likelihoods().sum() == pytest.approx(point.stan_log_likelihood)


def shrunk(prior):
    """A point, the program's values there, and its log prior less that of the standardised coefficients."""
    model = hyla.FormulaModel("y ~ x + z", TABLE, priors={"b": prior, "Intercept": "flat", "sigma": "flat"})
    point, program = AtPoints(model), hyla.StanModel(code=model.stan_code, data=model.stan_data)
    options = DensityOptions(drops_constants=False, jacobian=False, gradient=False)
    log_prior = program.target.evaluate(point.position, options)[0] - point.stan_log_likelihood
    values = program.constrain(point.position)
    return point, values, log_prior - stats.norm.logpdf(values["zb"]).sum()


def test_the_horseshoe_has_its_density_with_all_constants():
    point, values, log_prior = shrunk(
        "horseshoe(3, scale_global = 0.5, df_global = 2, scale_slab = 3, df_slab = 5)"
    )
    overall, local, slab = (values[f"hs_{name}"] for name in ("global", "local", "slab"))
    halves = 2 * np.append(stats.t.pdf(local, 3), stats.t.pdf(overall, 2, scale=0.5 * values["sigma"]))
    assert log_prior == pytest.approx(np.log(halves).sum() + stats.invgamma.logpdf(slab, 2.5, scale=2.5))
    plain, greatest = (overall * local) ** 2, 9 * slab
    assert [point["b_x"], point["b_z"]] == pytest.approx(
        values["zb"] * np.sqrt(plain * greatest / (plain + greatest))
    )


def test_r2d2_has_its_density_with_all_constants():
    _, values, log_prior = shrunk("R2D2(mean_R2 = 0.3, prec_R2 = 5, cons_D2 = c(2, 0.7))")
    exact = stats.beta.logpdf(values["R2D2_R2"], 1.5, 3.5) + stats.dirichlet.logpdf(
        values["R2D2_phi"], [2, 0.7]
    )
    assert log_prior == pytest.approx(exact)


@pytest.mark.slow
@pytest.mark.parametrize("prior", ["horseshoe(par_ratio = 0.1)", "R2D2(cons_D2 = 0.2)"])
def test_a_shrinkage_prior_keeps_the_one_effect_and_shrinks_the_rest(prior):
    fit = hyla.sample(hyla.FormulaModel("y ~ .", sparse_table(), priors={"b": prior}), seed=1)
    assert_recovers(fit, {"b_x0": 3, "sigma": 1})
    assert np.median([fit[f"b_x{k}"].std() for k in range(1, 20)]) < 0.7 * fit["b_x0"].std()
