"""Priors beside posteriors, power-scaling and predictive checks, against mathematics and arviz-stats."""

import math

import numpy as np
import pytest
from arviz_stats.base import array_stats
from helpers import DEMO, HEIGHTS, heights_model
from scipy import stats

import hyla
from hyla.formats.newick import parse_newick
from hyla.phylo.checks import adequacy
from hyla.phylo.checks.adequacy import simulate
from hyla.phylo.checks.coalescent import coalescent_priors
from hyla.phylo.checks.marginals import marginal_priors, stated_log_prior
from hyla.phylo.likelihood import pruning
from hyla.posterior.diagnostics.convergence import ess_mean
from hyla.posterior.diagnostics.sensitivity import sensitivity
from hyla.report.marginals import smoothed
from hyla.stan.top_level import hierarchical_terms, stated_priors

TREE = "((a:0.1,b:0.3):0.2,c:0.1,d:0.4);"


def normal_fit(prior, y, **options):
    code = f"data {{ real y; }} parameters {{ real mu; }} model {{ mu ~ {prior}; y ~ normal(mu, 1); }}"
    return hyla.sample(hyla.StanModel(code=code, data={"y": y}), seed=1, **options)


def test_sensitivity_is_that_of_arviz():
    draws = np.random.default_rng(1).gamma(3, size=(4, 1000))
    logs = -0.3 * draws**2, 4 * np.log(draws)
    found = sensitivity(draws.ravel(), *(each.ravel() for each in logs))
    for ours, own in zip((found.prior, found.likelihood), logs, strict=True):
        weights = [np.exp(array_stats.power_scale_lw(own, alpha, axis=(0, 1))) for alpha in (1 / 1.01, 1.01)]
        theirs = array_stats.power_scale_sense(draws, *weights, 1 / 1.01, 1.01, chain_axis=0, draw_axis=1)
        assert ours == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize(
    ("prior", "y", "diagnosis"),
    [("normal(0, 30)", 3, ""), ("normal(0, 1)", 6, "conflict"), ("normal(0, 0.1)", 0, "outweighs")],
)
def test_the_three_diagnoses(prior, y, diagnosis):
    found = normal_fit(prior, y).sensitivity().loc["mu", "diagnosis"]
    assert diagnosis in found
    assert bool(found) == bool(diagnosis)


@pytest.mark.parametrize("method", ["nuts", "grid"])
def test_the_pull_is_the_slope_of_the_mean(method):
    """With the prior to the power a, the mean is y / (1 + a), and at 1 the SD is the root of a half."""
    pull = normal_fit("normal(0, 1)", 6, method=method, draws=8000).sensitivity().loc["mu", "pull"]
    assert pull == pytest.approx(-6 / 4 / math.sqrt(0.5), rel=0.08)


def test_a_formula_and_a_program_agree_and_a_stored_run_with_both(tmp_path):
    priors = {"Intercept": "normal(160, 2)", "sigma": "exponential(0.1)"}
    code = (DEMO / "heights.stan").read_text().replace("160, 20", "160, 2")
    models = {
        "Intercept": hyla.FormulaModel("y ~ 1", {"y": HEIGHTS["y"]}, priors=priors),
        "mu": hyla.StanModel(code=code, data=HEIGHTS),
    }
    # One run's figures have errors of up to 7%.
    fits = {name: [hyla.sample(model, seed=seed) for seed in range(10)] for name, model in models.items()}
    formula, program = (
        np.mean(
            [fit.sensitivity().loc[name, ["prior", "likelihood", "pull"]].tolist() for fit in own], axis=0
        )
        for name, own in fits.items()
    )
    assert formula == pytest.approx(program, rel=0.15)
    for name, (fit, *_) in fits.items():
        fit.save(tmp_path / name)
        assert hyla.load(tmp_path / name).sensitivity().equals(fit.sensitivity())


def test_only_priors_at_the_top_of_a_hierarchy_are_scaled_and_drawn_exactly():
    programs = hyla.StanModel(
        code="""parameters { real mu; real<lower=0> tau; vector[2] theta; vector[2] z; vector[2] b; real<upper=3> flat; }
        model { mu ~ normal(1, 5); tau ~ cauchy(0, 2) T[0, 9]; theta ~ normal(mu, tau); z ~ std_normal();
            for (k in 1:2) b[k] ~ normal(0, 1);
            [1, 2]' ~ normal(theta + tau * z + 2 * b + flat, 1); }"""
    ).target.programs
    assert sorted(term.text for term in hierarchical_terms(programs)) == [
        "theta ~ normal(mu, tau)",
        "z ~ std_normal()",
    ]
    priors = stated_priors(programs)
    assert (priors[0].text, priors[1], priors[7].text) == (
        "normal(1, 5)",
        ("cauchy(0, 2)", 0, 9),
        "normal(0, 1)",
    )
    assert priors[8] == ("flat", -math.inf, 3)
    assert not priors.keys() & {2, 3}


def test_a_term_on_a_function_of_parameters_leaves_no_exact_prior():
    code = "parameters { real a; real b; } model { a ~ normal(0, 1); a + b ~ normal(0, 1); }"
    assert stated_priors(hyla.StanModel(code=code).target.programs) == {}


def test_the_prior_is_drawn_from_its_formula_or_else_from_its_draws():
    mu, y_new = hyla.sample(heights_model(), seed=1).plot.prior(["mu", "y_new"]).axes
    x, y = mu.lines[-1].get_data()
    assert y == pytest.approx(np.exp(-0.5 * ((x - 160) / 20) ** 2), abs=1e-3)
    x, y = y_new.lines[-1].get_data()
    assert np.sqrt(np.cov(x, aweights=y)) == pytest.approx(math.sqrt(20**2 + 2 * 10**2), rel=0.2)


@pytest.fixture(scope="module")
def tree_prior(tmp_path_factory):
    path = tmp_path_factory.mktemp("prior") / "four.nex"
    path.write_text("""#NEXUS
        begin data; dimensions ntax=4 nchar=3; format datatype=dna; matrix\na ACG\nb AGG\nc CCT\nd CTT\n; end;
        begin mrbayes; partition p = 2: 1, 2-3; set partition=p; lset nst=2 rates=invgamma;
        prset applyto=(all) ratepr=dirichlet(2,3) tratiopr=beta(3,4) statefreqpr=dirichlet(1,2,3,4)
            brlenspr=unconstrained:gammadir(3,2,1,1); end;""")
    return hyla.sample(hyla.PhyloModel(path), prior_only=True, generations=150_000, seed=1)


def test_the_marginal_priors_of_a_tree_model_are_those_that_it_samples(tree_prior):
    priors = marginal_priors(tree_prior.model.target)
    assert set(priors) == set(tree_prior) - {"LnL", "LnPr"}
    for name, prior in priors.items():
        x = np.linspace(prior.lower, min(prior.upper, 200), 400_001)[1:-1]
        cdf = np.exp(prior.log_density(x)).cumsum()
        ranks = np.interp(tree_prior[name], x, cdf / cdf[-1])
        assert ranks.mean() == pytest.approx(0.5, abs=4 / math.sqrt(12 * ess_mean(ranks))), name


def test_a_tree_prior_is_scaled_as_it_is_stated(tree_prior):
    draws = tree_prior.to_pandas().iloc[:200]
    odds = draws["kappa{all}"] / (1 + draws["kappa{all}"])
    expected = (
        stats.gamma.logpdf(draws["TL{all}"], 3, scale=0.5)
        + stats.beta.logpdf(odds, 3, 4)
        - draws["alpha{all}"]
    )
    expected += stats.beta.logpdf(draws["m{1}"] / 3, 2, 3)
    expected += sum(power * np.log(draws[f"pi({base}){{all}}"]) for power, base in enumerate("ACGT"))
    assert np.ptp(stated_log_prior(tree_prior.model.target, draws.to_numpy()) - expected) < 1e-8


def test_simulated_sites_occur_as_often_as_their_likelihoods_say():
    columns = np.indices((4,) * 4).reshape(4, -1)
    rows = {name: "".join("ACGT"[state] for state in row) for name, row in zip("abcd", columns, strict=True)}
    target = hyla.PhyloModel(rows, "HKY{4}+F{0.1,0.2,0.3,0.4}+I{0.2}+G4{0.7}").target
    [division], tree = target.divisions, parse_newick(TREE, "abcd")
    process = pruning.Process(division.links, target.table.values)
    chances = np.exp(pruning.log_joint(tree, division.patterns, process)).sum(axis=(0, 2))[
        division.patterns.of_site
    ]
    states = simulate(tree, process, 400_000, np.random.default_rng(1))
    counts = np.bincount(4 ** np.arange(3, -1, -1) @ states, minlength=256)
    assert stats.chisquare(counts, 400_000 * chances).pvalue > 1e-3


@pytest.mark.parametrize("batch", [1, 2000, 10**6])
def test_simulating_by_depth_gives_what_a_branch_at_a_time_would(monkeypatch, batch):
    monkeypatch.setattr(adequacy, "_NUMBERS_IN_A_BATCH", batch)
    tree = parse_newick("(((a:0,b:0.01):0.02,(c:3,d:0.1):0.001):0.2,e:0.05,(f:0.3,g:0.02):0);", "abcdefg")
    target = hyla.PhyloModel(dict.fromkeys("abcdefg", "ACGT"), "HKY{4}+F{0.1,0.2,0.3,0.4}+I{0.2}+G4").target
    process, random = (
        pruning.Process(target.divisions[0].links, target.table.values),
        np.random.default_rng(1),
    )

    def pick(chances):
        return (chances.cumsum(1) < random.random((500, 1))).sum(1)

    categories = random.choice(4, 500, p=process.weights / process.weights.sum())
    is_invariable = random.random(500) < process.pinvar
    states = {tree.root: pick(process.frequencies[categories])}
    for node in tree.postorder()[-2::-1]:
        above = states[tree.parents[node]]
        below = pick(process.transitions(tree.lengths[node])[categories, above])
        states[node] = np.where(is_invariable, above, below)
    assert (simulate(tree, process, 500, np.random.default_rng(1)) == [states[tip] for tip in range(7)]).all()


DATES = {"a": "2000.0", "b": "2003", "c": "2003.5", "d": "2004", "e": "2010.0", "f": "2010.0"}


def dated_model(**options):
    return hyla.PhyloModel(dict.fromkeys(DATES, "ACGT"), "JC", dates=DATES, **options)


def test_simulated_coalescent_trees_are_those_of_a_run_of_the_prior():
    model = dated_model()
    run = hyla.sample(model, prior_only=True, generations=400_000, seed=1)._run
    simulated = coalescent_priors(model.target, np.random.default_rng(1))
    assert set(simulated) == {"TH", "TL", "age(root)"}
    for name, draws in simulated.items():
        for share in (0.05, 0.25, 0.5, 0.75, 0.95):
            is_below = 1.0 * (run.column(name) < np.quantile(draws, share))
            error = math.sqrt(share * (1 - share) * (1 / ess_mean(is_below) + 1 / len(draws)))
            assert is_below.mean() == pytest.approx(share, abs=4 * error)


@pytest.mark.parametrize(
    "options",
    [
        {"calibrations": {"root": "uniform(1980,1990)"}},
        {"clades": {"ab": ["a", "b"]}, "calibrations": {"ab": "uniform(1980,1990)"}},
        {"tree_prior": "uniform", "calibrations": {"root": "uniform(1980,1990)"}},
    ],
)
def test_trees_that_the_coalescent_does_not_shape_alone_are_not_simulated(options):
    assert not coalescent_priors(dated_model(**options).target, np.random.default_rng(1))


def test_the_priors_of_a_coalescent_tree_need_no_run(monkeypatch):
    fit = hyla.sample(dated_model(), generations=2000, chains=1, seed=1)
    monkeypatch.delattr("hyla.results.checks.model.sample_quietly")
    assert len(fit.plot.prior(["TH", "TL", "age(root)", "popsize"]).axes) == 4


def test_the_check_of_trees_sees_a_composition_that_the_model_cannot_make():
    random = np.random.default_rng(1)
    shares = {"a": [0.4, 0.1, 0.1, 0.4], "b": [0.1, 0.4, 0.4, 0.1], "c": [0.25] * 4, "d": [0.25] * 4}
    rows = {name: "".join(random.choice(list("ACGT"), 300, p=own)) for name, own in shares.items()}
    sound, unsound = (
        hyla.sample(model, generations=8000, chains=1, seed=1).plot.predictive().axes
        for model in (hyla.PhyloModel(DEMO / "frogs.nex"), hyla.PhyloModel(rows, "F81"))
    )
    assert "misfit" in unsound[1].get_title("right")
    assert sum("misfit" in axes.get_title("right") for axes in sound) <= 1


def test_what_needs_a_model_says_why_a_function_has_none():
    fit = hyla.sample(lambda x: -x * x / 2, init={"x": 0.0}, draws=200, seed=1)
    for ask in (fit.sensitivity, fit.plot.prior, fit.plot.predictive):
        with pytest.raises(hyla.InputError, match="this model has none"):
            ask()


def test_two_peaks_are_drawn_as_narrow_as_they_are():
    random = np.random.default_rng(1)
    points, heights = smoothed(random.normal(size=8000) + np.where(random.random(8000) < 0.3, -10, 10))
    assert heights == pytest.approx(
        0.3 * stats.norm.pdf(points, -10) + 0.7 * stats.norm.pdf(points, 10), abs=0.025
    )


def test_monte_carlo_error_is_not_taken_for_sensitivity():
    random = np.random.default_rng(1)
    log_prior, log_likelihood = 20 * random.normal(size=(2, 4000))
    unrelated = [sensitivity(each, log_prior, log_likelihood) for each in random.normal(size=(50, 4000))]
    assert sum(each.prior > 0.05 for each in unrelated) > 40
    assert sum(each.is_moved for each in unrelated) <= 1
    assert sensitivity(random.normal(size=4000) + log_prior / 50, log_prior, log_likelihood).is_moved


def test_flat_priors_are_not_called_harmless():
    code = "data { real y; } parameters { real<lower=0, upper=0.5> mu; } model { y ~ normal(mu, 0.3); }"
    with pytest.raises(hyla.InputError, match="bounds may still matter"):
        hyla.sample(hyla.StanModel(code=code, data={"y": 1.3}), seed=1).sensitivity()


def test_a_vector_that_multiplies_itself_is_not_a_hierarchy():
    code = "parameters { vector[2] b; } model { b ~ normal(0, 1); 6 ~ normal(b[1] * exp(b[2]), 2); }"
    assert not hierarchical_terms(hyla.StanModel(code=code).target.programs)


def test_a_parameter_that_bounds_another_has_no_exact_prior():
    code = "parameters { real<lower=0, upper=1> a; real<lower=0, upper=1 - a> b; }"
    assert stated_priors(hyla.StanModel(code=code).target.programs) == {}


def test_a_prior_that_lies_far_from_the_posterior_is_drawn_where_it_is():
    code = """data { real y; } parameters { real mu; } transformed parameters { real same = mu; }
        model { mu ~ normal(0, 1); y ~ normal(mu, 0.01); }"""
    for axes in hyla.sample(hyla.StanModel(code=code, data={"y": 6}), seed=1).plot.prior(["mu", "same"]).axes:
        x, y = axes.lines[-1].get_data()
        assert y == pytest.approx(np.exp(-x * x / 2), abs=0.15)
        assert y.max() > 0.99


def test_censored_data_are_checked_by_their_survival_curve():
    times = np.random.default_rng(1).lognormal(0.5, 0.5, 400)
    table = {"t": np.minimum(times, 1.3), "cut": (times > 1.3).astype(int)}
    fit = hyla.sample(hyla.FormulaModel("t | cens(cut) ~ 1", table, "lognormal"), seed=1)
    data, predicted = (line.get_ydata() for line in fit.plot.predictive(prior=False).axes[0].lines)
    assert data[-1] == pytest.approx(table["cut"].mean())
    assert predicted == pytest.approx(data, abs=0.04)


@pytest.mark.parametrize(
    ("code", "data"),
    [
        ("data { vector[2] y; } model { y ~ normal(0, 1); } generated quantities { real r = normal_rng(0, 1); }", {"y": [1, 2]}),
        ("parameters { real mu; } model { mu ~ normal(0, 1); 1 ~ normal(mu, 1); } generated quantities { real a = exp(-720 - mu); real b = exp(-740 + mu); real c = 1e-200 * mu; real d = 1e200 * mu; }", {}),
        ("data { tuple(real, vector[2]) y; } parameters { real mu; } model { mu ~ normal(0, 1); y.1 ~ normal(mu, 1); } generated quantities { real y_rep = normal_rng(mu, 1); }", {"y": (1, [1, 2])}),
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_programs_have_a_report(code, data, tmp_path):
    hyla.sample(hyla.StanModel(code=code, data=data), draws=200, seed=1).report(tmp_path / "report.html")
    assert "Marginal densities" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_run_of_the_prior_prints_nothing(capsys, tmp_path):
    code = """data { real y; } parameters { real mu; } model { mu ~ normal(0, 1); y ~ normal(mu, 1); }
        generated quantities { real y_rep = normal_rng(mu, 1); print("drawn"); }"""
    fit = hyla.sample(hyla.StanModel(code=code, data={"y": 1}), draws=50, seed=1)
    capsys.readouterr()
    assert len(fit.plot.predictive(prior=True).axes) == 3
    assert not capsys.readouterr().err
