import json

import numpy as np
import pytest
from scipy import stats

from hyla.posterior.diagnostics import convergence
from hyla.posterior.diagnostics.ranks import SortedRows
from hyla.posterior.estimates import from_draws

SUBSETS = {
    "all": np.s_[:, :],
    "first_101_draws_of_each_chain": np.s_[:, :101],
    "chain_1_only": np.s_[:1, :],
}
FIGURES = ["rhat", "ess_bulk", "ess_mean", "mcse_mean", "mcse_sd"]


def basic_rhat(draws):
    return convergence._Chains(convergence._split(draws)).scale_reduction()


def tail_ess(draws):
    limits = np.quantile(draws, [0.05, 0.95], axis=(1, 2), keepdims=True)
    return np.minimum(*(convergence.ess_mean((draws <= limit).astype(float)) for limit in limits))


def autoregression(correlation, shape, seed=1):
    noise = np.random.default_rng(seed).normal(size=shape)
    for step in range(1, shape[-1]):
        noise[..., step] = correlation * noise[..., step - 1] + np.sqrt(1 - correlation**2) * noise[..., step]
    return noise


@pytest.mark.parametrize("subset", SUBSETS)
def test_figures_equal_those_of_r_posterior(shared, subset):
    folder = shared / "stan/reference/diagnostics"
    table = np.genfromtxt(folder / "draws.csv", delimiter=",", names=True)
    expected = json.loads((folder / "expected.json").read_text())[subset]
    draws = np.stack([table[name].reshape(4, -1)[SUBSETS[subset]] for name in expected])
    found = {figure: getattr(convergence, figure)(draws) for figure in FIGURES}
    estimates = from_draws(draws.transpose(1, 2, 0), 0.95)
    found |= {figure: [getattr(each, figure) for each in estimates] for figure in ("mean", "sd", "ess_tail")}
    found["rhat_basic"] = convergence._for_defined(basic_rhat, draws)
    for row, (name, figures) in enumerate(expected.items()):
        figures.pop("mcse_median", None)  # Hyla reports no error of the median.
        for figure, value in figures.items():
            wanted = np.nan if value is None else value
            assert found[figure][row] == pytest.approx(wanted, rel=1e-9, nan_ok=True), (name, figure)


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.8])
def test_ess_of_an_autoregression_is_known(correlation):
    draws = autoregression(correlation, (20, 4, 5000))
    exact = 20000 * (1 - correlation) / (1 + correlation)
    assert convergence.ess_bulk(draws).mean() == pytest.approx(exact, rel=0.05)


def test_chains_stuck_at_different_values_have_a_huge_rhat():
    assert convergence.rhat(np.repeat([[0.0], [1.0]], 100, axis=1)) > 100


def test_draws_that_are_not_finite_have_no_figures():
    draws = autoregression(0, (2, 4, 100))
    draws[0, 1, 7] = np.nan
    broken, sound = from_draws(draws.transpose(1, 2, 0), 0.9)
    assert np.isnan([broken.mean, broken.median, *broken.hpd, broken.rhat, broken.ess_bulk]).all()
    assert np.isfinite([sound.mean, sound.rhat, sound.ess_bulk]).all()


def test_intervals_of_an_exponential_are_known():
    [estimate] = from_draws(np.random.default_rng(1).exponential(size=(4, 50000, 1)), 0.89)
    assert estimate.eti == pytest.approx(-np.log([0.945, 0.055]), rel=0.02)
    assert estimate.hpd == pytest.approx([0, -np.log(0.11)], abs=0.02)
    assert estimate.median == pytest.approx(np.log(2), abs=0.01)


def test_a_summary_has_the_figures_of_each_diagnostic_alone():
    draws = np.stack(
        [autoregression(0.9, (4, 501)), autoregression(-0.3, (4, 501)).round(), np.ones((4, 501))]
    )
    alone = [
        each(draws) for each in (convergence.rhat, convergence.ess_bulk, tail_ess, convergence.mcse_mean)
    ]
    np.testing.assert_allclose(convergence.of_a_summary(draws), alone, rtol=1e-12)


def test_normal_scores_are_those_of_the_mean_ranks():
    plain = np.random.default_rng(1).normal(size=300)
    close = np.append(1 + plain[1:] * 1e-15, -5.0)  # These differ only in the bits that hold their places.
    rows = np.stack([plain, plain.round(), close, np.where(plain > 0, 0.0, -0.0), plain * 1e307])
    ranked = SortedRows.of(rows)
    for found, values in (ranked, rows), (ranked.folded(rows[:, 0]), abs(rows - rows[:, :1])):
        expected = stats.norm.ppf((stats.rankdata(values, axis=1) - 3 / 8) / (300 + 1 / 4))
        np.testing.assert_allclose(found.normal_scores(), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("shape", [(4, 1401), (1, 6), (3, 9), (2, 40)])
def test_the_kernel_gives_the_same_figures(shape):
    plain = [autoregression(correlation, shape) for correlation in (-0.9, 0, 0.7, 0.999)]
    stuck = np.broadcast_to(np.arange(shape[0])[:, None], shape)
    odd = [plain[2].round(), plain[2] > 1, stuck, np.ones(shape), np.where(plain[1] > 0.5, np.nan, 1)]
    draws = np.stack([*plain, np.exp(9 * plain[1]), plain[1] + 1e3 * stuck, *odd])
    found, expected = (convergence.of_a_summary(draws, by_kernel=each) for each in (True, False))
    is_huge = expected > 1e12  # Between stuck chains, R-hat is infinite but for rounding.
    np.testing.assert_allclose(found[~is_huge], expected[~is_huge], rtol=1e-9)
    assert (found[is_huge] > 1e12).all()
