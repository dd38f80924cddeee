"""Regression across species against dense covariances, quadrature and mixtures."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import stanli
from formula.species import covariance, random_tree, shared_paths
from helpers import assert_within_error, finite_differences
from scipy import stats

import hyla
from hyla.methods.outcome import Outcome
from hyla.posterior.diagnostics.convergence import mcse_mean, mcse_sd, rhat
from hyla.stan.lowering.programs import DensityOptions

TERM = "(1 | gr(species, cov = tree))"
PRIORS = {"Intercept": "normal(0, 2)", "b": "normal(0, 1)", "sd": "exponential(1)", "sigma": "exponential(2)"}
SPECIES = 12


@pytest.fixture(scope="module")
def trees():
    random = np.random.default_rng(1)
    return [random_tree(random, SPECIES + 2) for _ in range(2)]


@pytest.fixture(scope="module")
def table(trees):
    """Two rows of most species, and none of the last two."""
    random, root = np.random.default_rng(2), np.linalg.cholesky(covariance(trees[0], range(SPECIES)))
    tips = random.permutation(np.arange(2 * SPECIES - 3) % SPECIES)
    x, effects = (root @ random.normal(size=(SPECIES, 2)))[tips].T
    y = 1 + 0.5 * x + effects + 0.3 * random.normal(size=len(tips))
    columns = {"tip": tips, "species": [f"sp {tip:02}" for tip in tips], "x": x, "y": y}
    return pd.DataFrame(
        columns | {"count": random.poisson(np.exp(y)), "error": random.uniform(0.1, 0.3, len(y))}
    )


def dense(tree, tips=range(SPECIES)):
    names = [f"sp {tip:02}" for tip in tips]
    return {"tree": pd.DataFrame(covariance(tree, tips), names, names)}


def exact(table, tree, least_sigma=0.1):
    """Means and second moments: quadrature over the two SDs, and the normal's closed form given them.

    The unknowns are the intercept, the slope, and the effect at every node of the whole tree.
    """
    shared, kept = shared_paths(tree), np.ix_(range(SPECIES), range(SPECIES))
    root = next(
        node
        for node in range(len(tree.taxa), len(shared))
        if np.allclose(shared[node, [*range(SPECIES), node]], shared[kept].min())
    )
    shared = shared - shared[root] - shared[root][:, None] + shared[root, root]
    shared /= np.diag(shared)[:SPECIES].mean()
    design = np.column_stack([np.ones(len(table)), table.x - table.x.mean(), np.eye(len(shared))[table.tip]])
    prior, logs, moments = np.diag([4.0, 1.0, *[0] * len(shared)]), [], []
    for sd in np.geomspace(0.001, 8, 60):
        prior[2:, 2:] = sd**2 * shared
        for sigma in np.geomspace(least_sigma, 2.5, int(9 * np.log(2.5 / least_sigma))):
            total = design @ prior @ design.T + sigma**2 * np.eye(len(table))
            gain = np.linalg.solve(total, design @ prior).T
            mean = np.array([sd, sigma, sd**2 / (sd**2 + sigma**2), *gain @ table.y])
            second = np.outer(mean, mean)
            second[3:, 3:] += prior - gain @ design @ prior
            logs.append(
                stats.multivariate_normal.logpdf(table.y, cov=total) - sd - 2 * sigma + np.log(sd * sigma)
            )
            moments.append(np.vstack([mean, second]))
    return np.average(moments, axis=0, weights=np.exp(logs - np.max(logs)))


def figures(moments, *places):
    """Of the sum of these unknowns."""
    mean = moments[0, list(places)].sum()
    return {"mean": mean, "sd": np.sqrt(moments[1:][np.ix_(places, places)].sum() - mean**2)}


NAMES = "sd_species__Intercept", "sigma", "signal_species", "Intercept", "b_x", "r_species[sp.00,Intercept]"
INTERCEPT, SLOPE, FIRST_NODE = 3, 4, 5


@pytest.fixture(scope="module")
def exacts(table, trees):
    return [exact(table, tree) for tree in trees]


@pytest.fixture(scope="module")
def pooled(table, trees):
    return hyla.sample(
        hyla.FormulaModel(f"y ~ x + {TERM}", table, priors=PRIORS, trees=trees), seed=1, draws=4000
    )


def test_a_gaussian_model_on_one_tree_matches_quadrature(table, trees, exacts):
    fit = hyla.sample(
        hyla.FormulaModel(f"y ~ x + {TERM}", table, priors=PRIORS, trees=trees[0]), seed=1, draws=4000
    )
    assert fit.verdict.converged
    for place, name in enumerate(NAMES):
        assert_within_error(fit[name], figures(exacts[0], place))
    assert "From_trees" not in str(fit)


def assert_even_mixture(draws, expected):
    """Each tree's draws are its own posterior's, and there are as many of each."""
    for own, exact in zip(np.reshape(draws, (2, 2, -1)), expected, strict=True):
        assert_within_error(own, exact)


def test_two_trees_give_the_even_mixture_of_the_two(pooled, exacts):
    summary, mixture = pooled.summary(), np.mean(exacts, axis=0)
    for place, name in enumerate(NAMES):
        assert_even_mixture(pooled[name], [figures(each, place) for each in exacts])
        assert summary["mean"][name] == pytest.approx(mixture[0, place], abs=4 * summary["mcse_mean"][name])
    means = [figures(each, SLOPE)["mean"] for each in exacts]
    assert pooled.by_tree("b_x")["mean"].tolist() == pytest.approx(means, abs=0.02)
    share = np.var(means) / figures(mixture, SLOPE)["sd"] ** 2
    assert pooled.tree_shares()["b_x"] == pytest.approx(share, rel=0.25)
    assert share > 0.02
    assert pooled.to_json()["tree_shares"]["b_x"] == pooled.tree_shares()["b_x"]


def test_with_one_row_of_each_species_either_sd_may_be_near_zero(table, trees):
    single = table.drop_duplicates("tip")
    model = hyla.FormulaModel(f"y ~ x + {TERM}", single, priors=PRIORS, trees=trees)
    fit, expected = hyla.sample(model, seed=1, draws=4000), [exact(single, tree, 3e-4) for tree in trees]
    assert (fit["sigma"] < 0.02).mean() > 0.01
    for place, name in enumerate(NAMES):
        assert_even_mixture(fit[name], [figures(each, place) for each in expected])


def test_convergence_is_judged_within_each_tree(pooled):
    assert pooled.verdict.converged
    assert rhat(pooled["sd_species__Intercept"]) > 1.02
    values = pooled._run.draws["values"].copy()
    values[3, :, pooled._run.columns["b_x"]] += 0.5
    broken = type(pooled)(Outcome(replace(pooled._run, draws={"values": values}), dict))
    assert "disagree about b_x within a tree" in " ".join(broken.verdict.problems)


def test_ancestors_and_species_with_no_data_are_the_conditional_normals(pooled, table, trees, exacts):
    def ancestor(tree):
        shared = shared_paths(tree)
        return next(
            node for node in range(len(shared)) if np.allclose(shared[node, [0, 1, node]], shared[0, 1])
        )

    expected = [
        figures(own, INTERCEPT, FIRST_NODE + ancestor(tree)) for own, tree in zip(exacts, trees, strict=True)
    ]
    assert_even_mixture(pooled.ancestor(["sp_00", "sp 01"]), expected)
    new = {"species": ["sp_13", "sp 12", "sp_03"], "x": [table.x.mean()] * 3}
    found = pooled.predict(new, "mean").draws
    for column, tip in enumerate([13, 12, 3]):
        assert_even_mixture(found[..., column], [figures(own, INTERCEPT, FIRST_NODE + tip) for own in exacts])
    root = pooled.ancestral_values().iloc[0]
    assert (len(root["species"]), root["mean"]) == (SPECIES, pytest.approx(pooled["Intercept"].mean()))


@pytest.mark.parametrize(
    "right",
    [
        "x + offset(error) + (1 + x | gr(species, cov = tree))",
        f"0 + Intercept + x + (0 + x | gr(species, cov = tree)) + {TERM}",
    ],
)
def test_a_tips_ancestral_value_is_its_prediction_at_the_means(table, trees, right):
    moved = table.assign(x=table.x + 5)
    fit = hyla.sample(hyla.FormulaModel(f"y ~ {right}", moved, trees=trees), seed=1, draws=100)
    new = {"species": ["sp 03"] * 2, "x": moved.x.mean() + np.arange(2), "error": [moved.error.mean()] * 2}
    at_mean, above = fit.predict(new, "linear").draws.reshape(-1, 2).T
    assert fit.ancestor("sp_03") == pytest.approx(at_mean)
    assert fit.ancestor("sp_03", "x") == pytest.approx(above - at_mean)
    with pytest.raises(hyla.InputError, match="has no data"):
        fit.ancestor(["sp_03", "sp_13"])


def assert_alike(fit, other, names):
    for name in names:
        one, two = fit[name], other[name]
        assert one.mean() == pytest.approx(two.mean(), abs=4 * np.hypot(mcse_mean(one), mcse_mean(two))), name
        assert one.std() == pytest.approx(two.std(), abs=4 * np.hypot(mcse_sd(one), mcse_sd(two))), name


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        (f"count ~ x + {TERM}", "poisson"),
        ("y | se(error, sigma = TRUE) ~ x + (1 + x | gr(species, cov = tree)) + (1 | tip)", "gaussian"),
    ],
)
def test_one_tree_matches_the_same_formula_with_a_dense_covariance(table, trees, formula, family):
    priors, options = (
        {name: PRIORS[name] for name in ("b", "sd")},
        {"seed": 1, "draws": 2000, "adapt_delta": 0.95},
    )
    fit = hyla.sample(hyla.FormulaModel(formula, table, family, priors, trees=trees[0]), **options)
    other = hyla.sample(hyla.FormulaModel(formula, table, family, priors, data2=dense(trees[0])), **options)
    assert_alike(fit, other, [name for name in other.summary().index if name != "lp__"])
    assert "Lcov" not in fit.model.stan_code


def test_the_integrated_likelihood_is_the_multivariate_normal(table):
    """With slopes, known errors and a model of sigma, on trees of every shape, all by one compiled program."""
    random = np.random.default_rng(3)
    trees = [random_tree(random, SPECIES, odd=True) for _ in range(6)]
    formula = (
        "bf(y | se(error, sigma = TRUE) ~ 0 + x + (1 + x + error || gr(species, cov = tree)), sigma ~ 0 + x)"
    )
    model = hyla.FormulaModel(formula, table, priors={"sd": "exponential(1)"}, trees=trees)
    target, position = model.target_for(False, False), random.normal(size=5) / 2
    found = dict(
        zip((each.name for each in target.variables), target.draws(position[None], None)[0], strict=False)
    )
    sds = np.array([found[f"sd_species__{name}"] for name in ("Intercept", "x", "error")])
    scaled = np.column_stack([np.ones(len(table)), table.x, table.error]) * sds
    noise = np.diag(table.error**2 + np.exp(2 * found["b_sigma_x"] * table.x))
    for tree, own in zip(model._regression.blocks.phylogenetic[0].whole.trees, target.by_tree, strict=True):
        total = covariance(tree)[np.ix_(table.tip, table.tip)] * (scaled @ scaled.T) + noise
        expected = stats.multivariate_normal.logpdf(table.y, found["b_x"] * table.x, total)
        value = own._inner.evaluate(position, DensityOptions(jacobian=False))[0]
        assert value == pytest.approx(expected - sds.sum())
    ours = hyla.StanModel(code=model.stan_code, data=model.stan_data).log_density_gradient(position)
    peer = stanli.Model(stan_code=model.stan_code, data=model.stan_data).log_prob_grad(position)
    assert ours[1] == pytest.approx(peer[1])
    evaluate = partial(own._inner.evaluate, options=DensityOptions())
    assert evaluate(position)[1] == pytest.approx(
        finite_differences(lambda at: evaluate(at)[0], position), rel=1e-5
    )
    assert target.unconstrain({"sd_species__x": sds[1]}, position)[1] == pytest.approx(abs(position[1]))


def test_the_likelihood_keeps_its_digits_with_next_to_no_noise(table, trees):
    single = table.drop_duplicates("tip")
    priors = {"sd": "constant(1)", "sigma": "constant(1e-12)", "b": ""}
    target = hyla.FormulaModel(f"y ~ 0 + x + {TERM}", single, priors=priors, trees=trees[0]).target_for(
        False, False
    )
    total = covariance(trees[0], range(SPECIES))[np.ix_(single.tip, single.tip)]
    expected = stats.multivariate_normal.logpdf(single.y, 0.5 * single.x, total)
    assert target._inner.evaluate(np.array([0.5]), DensityOptions())[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("left", "family", "residual"),
    [
        ("y > 1", "bernoulli", lambda fit: np.pi**2 / 3),
        (
            "count",
            "negbinomial",
            lambda fit: np.log1p(1 / np.mean(fit.model.stan_data["Y"]) + 1 / fit["shape"]),
        ),
        (
            "count",
            "zero_inflated_poisson",
            lambda fit: np.log1p((1 - fit["zi"]) / np.mean(fit.model.stan_data["Y"])),
        ),
        ("y", "student", lambda fit: fit["sigma"] ** 2),
    ],
)
def test_signal_is_the_trees_share_of_all_that_is_left(table, trees, left, family, residual):
    model = hyla.FormulaModel(
        f"{left} ~ x + {TERM} + (1 | tip)", table, family, {"b": PRIORS["b"]}, trees=trees
    )
    fit = hyla.sample(model, seed=1, draws=20, warmup=50)
    own, other = fit["sd_species__Intercept"] ** 2, fit["sd_tip__Intercept"] ** 2
    assert fit["signal_species"] == pytest.approx(own / (own + other + residual(fit)))


def test_the_prior_of_the_effects_has_each_trees_covariance(table, trees):
    model = hyla.FormulaModel(f"y ~ {TERM}", table, priors={"sd": "constant(1)"}, trees=trees)
    effects = hyla.sample(model, seed=1, prior_only=True, draws=3000)["r_species"].reshape(2, -1, SPECIES)
    for tree, own in zip(trees, effects, strict=True):
        expected = covariance(tree, range(SPECIES))
        errors = np.sqrt((expected**2 + np.outer(np.diag(expected), np.diag(expected))) / (len(own) / 3))
        assert (abs(np.cov(own.T) - expected) < 4 * errors).all()
