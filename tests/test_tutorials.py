"""The tutorials' code runs, and prints what the pages show.

A `text` block shows what the Python block before it prints, to the letter. If it is marked
`<!-- varies: NAME -->`, only its words must match: a test below bounds each of its numbers, both on the page
and in this run, so another computer's draws pass too. A translation must show and print the same numbers as
the English page.
"""

import codeop
import io
import re
import warnings
from collections import Counter
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from phylo.exact import quartet_marginal_likelihood
from scipy import optimize, special, stats

import hyla
from hyla.posterior.diagnostics.sensitivity import THRESHOLD, sensitivity

FOLDER = Path(__file__).resolve().parents[1] / "docs/tutorials"
TRANSLATIONS = {"heights": "alturas", "trees": "arvores", "species": "especies", "counts": "contagens"}
PAGES = [*TRANSLATIONS, *TRANSLATIONS.values()]
BLOCK = re.compile(r"(?ms)^```python\n(.*?)^```\n(?:\n(?:<!-- varies: ([^\n]*) -->\n)?```text\n(.*?)^```)?")
NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d*)?")
# Some 150 figures are judged, by errors that are themselves estimates.
ERRORS = 5

# By quadrature: the mean and SD, the median, and the ends of the 89% equal-tailed, 89% HPD and 95% intervals.
MU = [153.3219, 1.5763], 153.3204, [150.8161, 155.8321], [150.8133, 155.8292], [150.2159, 156.4363]
SIGMA = [8.5836, 1.1653], 8.4594, [6.9452, 10.6056], [6.7485, 10.3249], [6.6650, 11.2141]
POSTERIOR_PREDICTIVE = [153.3219, 8.8046, 139.3162, 167.3320]


def text_of(name):
    return (FOLDER / f"{name}.md").read_text(encoding="utf-8")


def numbers(text):
    return [float(each.replace(",", "")) for each in NUMBER.findall(text)]


def prose_numbers(name):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`]*`|^    [^\n]*|\]\([^)]*\)", "", text_of(name))
    found = re.findall(r"-?\d+(?:[.,]\d+)*", prose)
    swap = str.maketrans(".,", ",.") if name in TRANSLATIONS.values() else {}
    return [each.translate(swap).replace(",", "") for each in found]


@dataclass
class Output:
    varies: str
    shown: str
    printed: str


@dataclass
class Page:
    outputs: list[Output]
    variables: dict

    def __getitem__(self, name):
        return self.variables[name]

    def check(self, name, *bounds):
        """There is a (low, high) for each number of the output, or the number itself."""
        [output] = [each for each in self.outputs if each.varies == name]
        for text in (output.shown, output.printed):
            for number, bound in zip(numbers(text), bounds, strict=True):
                low, high = np.broadcast_to(bound, 2)
                assert low <= number <= high, text


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    @cache
    def run(name):
        page = Page([], {})
        with chdir(tmp_path_factory.mktemp(name)), warnings.catch_warnings(action="error"), np.printoptions():
            for number, (code, varies, shown) in enumerate(BLOCK.findall(text_of(name)), 1):
                try:
                    with redirect_stdout(io.StringIO()) as printed:
                        exec(compile(code, f"{name}.md, block {number}", "exec"), page.variables)
                finally:
                    pyplot.close("all")
                if shown:
                    page.outputs.append(Output(varies, shown, printed.getvalue()))
        return page

    return run


@pytest.fixture
def heights(run):
    return run("heights")


@pytest.fixture
def trees(run):
    return run("trees")


def near(values, errors, decimals=2):
    reach = ERRORS * np.asarray(errors) + 0.5 * 10.0**-decimals
    return list(np.column_stack([values - reach, values + reach]))


def estimated(statistic, draws, exact=None, decimals=2):
    """Bounds on a statistic of draws shaped (chain, draw, ...), from a bootstrap of 60 stretches of them.

    With no exact value, the page's run is compared with this one, and both have errors.
    """
    pooled, random = np.concatenate(draws), np.random.default_rng(0)
    stretches = np.array_split(pooled, 60)
    again = [
        statistic(np.concatenate([stretches[k] for k in random.integers(60, size=60)])) for _ in range(60)
    ]
    errors = np.std(again, axis=0, ddof=1)
    if exact is None:
        return near(np.array(statistic(pooled)), np.sqrt(2) * errors, decimals)
    return near(np.array(exact), errors, decimals)


def means(draws):
    return draws.mean(axis=0)


def moments(draws):
    return [draws.mean(), draws.std()]


def equal_tails(draws, prob):
    return np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2]).tolist()


def shortest(draws, prob):
    ordered, count = np.sort(draws), int(prob * len(draws))
    start = np.argmin(ordered[count:] - ordered[:-count])
    return [ordered[start], ordered[start + count]]


def healthy(fit, name, rhat=1.01):
    """R-hat and the two ESS, which are rough figures: they hold to a factor of two."""
    sizes = fit.summary().loc[name, ["ess_bulk", "ess_tail"]]
    return [(0.99, rhat), *((size / 2, size * 2) for size in sizes)]


def has_each(fit, groups):
    return np.stack([fit.trees.contains(group) for group in groups], axis=-1)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_prints_what_it_shows(run, name):
    outputs = run(name).outputs
    assert len(outputs) == text_of(name).count("```text")
    for output in outputs:
        shown, printed = output.shown, output.printed
        if output.varies:
            shown, printed = (NUMBER.sub(" # ", text) for text in (shown, printed))
        assert printed.split() == shown.split()


@pytest.mark.parametrize(("english", "portuguese"), TRANSLATIONS.items())
def test_a_translation_has_the_same_numbers(run, english, portuguese):
    for first, second in zip(run(english).outputs, run(portuguese).outputs, strict=True):
        assert second.varies == first.varies
        assert numbers(second.shown) == numbers(first.shown)
        assert numbers(second.printed) == numbers(first.printed)
    # The translation also explains the decimal point, with one example.
    assert Counter(prose_numbers(portuguese)) == Counter([*prose_numbers(english), "0.1"])


@pytest.mark.parametrize("name", PAGES)
def test_the_blocks_can_be_pasted_at_pythons_prompt(name):
    for code, _, _ in BLOCK.findall(text_of(name)):
        statement = []
        for line in [*code.splitlines(), ""]:
            statement.append(line)
            if codeop.compile_command("\n".join(statement)):
                statement = []
        assert not statement


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text_of(name)):
        titles = re.findall(r"(?m)^#+ (.*)", (FOLDER / target).read_text(encoding="utf-8"))
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles
        ]


@pytest.mark.parametrize("name", TRANSLATIONS)
def test_every_output_that_varies_is_checked(name):
    checked = re.findall(rf'{name}\.check\(\s*"(.*?)"', Path(__file__).read_text(encoding="utf-8"))
    assert sorted(checked) == sorted(varies for _, varies, _ in BLOCK.findall(text_of(name)) if varies)


@pytest.mark.parametrize(
    ("name", "results"),
    [
        (
            "heights",
            [
                "normal(155, 8): -16.4294",
                "MAP: mu 153.31, sigma 8.11",
                "cuts off 3.34%",
                "mu 153.3219 1.5763 sigma 8.5836 1.1653 log evidence: -110.4683",
                "narrow grid: 1.46",
                f"{200**10:,} cells",
                "Use NUTS",
            ],
        ),
        (
            "trees",
            [
                "= 0.750 up P(Joe) = 0.900 down P(Joe) = 0.818",
                "trees: [0.2 0.48 0.32] lengths: [0.29 0.33 0.38]",
                "inner: [0.00097 0.02829 0.02829 0.00097] root: [0.0000026 0.0218365 0.0000259 0.0000026]",
                "[1. 0.83 0.71 0.62]",
            ],
        ),
    ],
)
def test_the_known_answers_come_out(run, name, results):
    printed = " ".join(word for output in run(name).outputs for word in output.printed.split())
    for result in results:
        assert result in printed


def test_the_prose_quotes_true_figures(heights, trees):
    """Each that has decimals is a rounding of one in the code or its exact output, or of one listed here."""
    stays, changes = trees["along"](trees["tip"]["A"], 0.1)[:2]
    others = {
        "heights": [*POSTERIOR_PREDICTIVE, -77.9, 1.01, 5.5],
        "trees": [stays, changes, round(stays, 4) * round(changes, 4), 1 / 200, THRESHOLD, 0.01, 1.01, 2.5],
    }
    for name, known in others.items():
        for code, varies, shown in BLOCK.findall(text_of(name)):
            known += numbers(code) + ([] if varies else numbers(shown))
        for quoted in (each for each in prose_numbers(name) if "." in each):
            assert quoted in {f"{each:.{len(quoted.partition('.')[2])}f}" for each in known}


def test_draws_from_the_grid(heights):
    share = heights["narrow"].marginal("mu").loc[155:].sum()
    heights.check("grid draws", 10_000, 155, *near(share, np.sqrt(share * (1 - share) / 10_000)))


def test_four_chains(heights):
    fit = heights["fit"]
    mu, sigma = (estimated(moments, fit[name], exact[0]) for name, exact in (("mu", MU), ("sigma", SIGMA)))
    level, spread = estimated(moments, fit["lp__"])
    draw = [(145, 162), (5, 18), (-92, -76.8)]
    heights.check(
        "table of draws", 1, 1, *draw, 2, *draw, 3, *draw, mu[0], sigma[0], level, mu[1], sigma[1], spread
    )
    assert level[0] < -77.9 < level[1]
    # Chains as short as these can pass 1.01 by chance.
    heights.check("diagnostics", *healthy(fit, "mu", 1.02), *healthy(fit, "sigma", 1.02))


def test_summaries_of_heights(heights):
    def row(draws):
        return [np.median(draws), *moments(draws), *equal_tails(draws, 0.89), *shortest(draws, 0.89)]

    bounds = []
    for name, (both, median, tails, hpd, _) in (("mu", MU), ("sigma", SIGMA)):
        bounds += estimated(row, heights["longer"][name], [median, *both, *tails, *hpd])
    heights.check("summary", *bounds)


def test_the_formula(heights):
    fit, bounds = heights["regression"], []
    for name, exact in (("b_Intercept", MU), ("sigma", SIGMA)):
        row = estimated(
            lambda draws: moments(draws) + equal_tails(draws, 0.95), fit[name], exact[0] + exact[4]
        )
        bounds += [-95, -95, *row, *healthy(fit, name)]  # the first two are in "l-95% CI" and "u-95% CI"
    heights.check("brms table", 1, 30, 160, 20, 0.1, 4, (1000, 20_000), 500, 1, *bounds, 1.01, 400)


def test_predictions(heights):
    spreads = np.hypot(20, stats.expon.ppf((np.arange(10_000) + 0.5) / 10_000, scale=10))
    reach = optimize.brentq(lambda x: stats.norm.cdf(x / spreads).mean() - 0.945, 0, 100)
    prior, bounds = [160, np.sqrt(20**2 + 2 * 10**2), 160 - reach, 160 + reach], []
    for name, exact in (("before", prior), ("regression", POSTERIOR_PREDICTIVE)):
        draws = heights[name].predict().draws
        row = estimated(lambda draws: moments(draws) + equal_tails(draws, 0.89), draws, exact, decimals=1)
        bounds += [*row[:2], 89, *row[2:]]
    heights.check("predictions", *bounds)


def test_the_exercise_with_a_strong_prior(heights):
    priors = {"Intercept": "normal(170, 1)", "sigma": "exponential(0.1)"}
    best = hyla.optimize(
        hyla.FormulaModel("height ~ 1", {"height": heights["heights"]}, priors=priors), seed=1
    )
    assert best["b_Intercept"] > 165
    assert best["sigma"] > 15


def test_eggs_and_ponds(heights):
    logits = np.linspace(-10, 10, 2001)
    chances = special.expit(logits)
    exact = np.average(chances, weights=stats.binom.pmf(14, 20, chances) * stats.t.pdf(logits, 3, 0, 2.5))
    heights.check("eggs", *estimated(np.mean, heights["hatching"], exact))
    bounds = []
    for name, truth in (("b_Intercept", 2), ("sd_pond__Intercept", 0.5)):
        draws = heights["counts"][name]
        bounds += estimated(moments, draws)
        assert abs(draws.mean() - truth) < 2 * draws.std()
    heights.check("ponds", *bounds)


def test_three_topologies(trees):
    apes, partners = trees["apes"], trees["partners"]
    orders = [["human", partner, *(name for name in partners if name != partner)] for partner in partners]
    exact = np.array([quartet_marginal_likelihood(*map(apes.get, order), rate=10) for order in orders])
    exact, pairs = exact / exact.sum(), [order[:2] for order in orders]
    trees.check(
        "integrals", *estimated(lambda each: each.sum(0) / each.sum(), [trees["likelihoods"].T], exact)
    )
    trees.check("quartet", *estimated(means, has_each(trees["walk"], pairs), exact))
    thirds = estimated(means, has_each(trees["blind"], pairs), [1 / 3] * 3)
    trees.check("prior only", *thirds, *estimated(np.mean, trees["blind"]["TL"], 0.5))


def test_windows(trees):
    bounds = []
    for window, ess in ((0.2, (1, 200)), (200, (1, 200)), (7, (600, 2400))):
        exact = 2 * stats.norm.cdf(-np.linspace(0, window / 2, 100_001) / 2).mean()
        chain = hyla.sample(trees["hill"], method="metropolis", window=window, chains=1, draws=5000, seed=1)
        bounds += [window, *estimated(np.mean, np.diff(chain["x"]) != 0, exact), ess]
    trees.check("windows", *bounds)


def test_burn_in(trees):
    # Far out, only the proposals downhill are accepted: 1/8 a step, so the descent takes 800 steps, with an SD
    # of 37. That fixes the mean and SD of the whole walk, and their errors.
    mean = 100 / 2 * 800 / 10_000
    whole = near(np.array([mean, np.sqrt(100**2 / 3 * 800 / 10_000 + 1 - mean**2)]), [0.22, 0.5])
    trees.check("burn-in", 10_000, *whole, 750, *estimated(moments, trees["trimmed"]["x"], [0, 1]))


def test_coupled_chains(trees):
    draws = trees["coupled"]["x"]
    weights = estimated(means, np.stack([draws < 0, draws > 0], axis=-1), [0.3, 0.7])
    trees.check("coupled", *weights, *[(0.3, 0.7)] * 3)
    assert ((draws < 0).any(axis=1) & (draws > 0).any(axis=1)).all()


def test_a_hasty_run_and_a_long_one(trees):
    trees.check("ess", (1, 100), (400, np.inf))
    stuck = estimated(lambda draws: trees["psrf"](draws.T), [trees["stuck"]["x"].T], np.sqrt(1 + 20**2 / 2))
    trees.check("between runs", (0.01, 1), (0, 0.01), (1, 1.01), *stuck)


def test_summaries_of_trees(trees):
    def best_and_credible(topologies):
        shares = np.sort(np.unique(topologies, return_counts=True)[1])[::-1] / len(topologies)
        return [shares[0], np.searchsorted(shares.cumsum(), 0.95) + 1]

    fit = trees["fit"]
    present = has_each(fit, fit.trees.splits().taxa)
    best, (fewest, most) = estimated(best_and_credible, present @ 2 ** np.arange(present.shape[-1]))
    trees.check("topologies", best, (np.floor(fewest), np.ceil(most)))
    trees.check("clades", *estimated(means, has_each(fit, trees["groups"])))
    assert any(low < 0.5 < high for low, high in estimated(means, present))


def test_a_branch_has_two_modes_with_its_median_between(trees):
    lengths = trees["torn"].trees.branch_lengths("a")
    (first, valley, second), _ = np.histogram(lengths, [0, 0.02, 0.06, 0.1])
    assert first / 0.02 > valley / 0.04 < second / 0.04
    assert 0.02 < np.median(lengths) < 0.06


def test_summaries_of_parameters(trees):
    def row(draws):
        return [
            draws.mean(),
            np.median(draws),
            draws.var(),
            *equal_tails(draws, 0.95),
            *shortest(draws, 0.95),
        ]

    fit = trees["fit"]
    rows = [estimated(row, fit[name], decimals=3) for name in ("TL", "kappa", "alpha")]
    trees.check("parameters", *np.concatenate(rows))
    for name, truth in (("kappa", 6), ("alpha", 0.6)):
        assert 0.1 < (fit[name] < truth).mean() < 0.9


def test_the_gallery(trees):
    exact = [0, 2.5, 0.1, 0.5, np.exp(0.5**2 / 2), 2 / 7, [0.1, 0.2, 0.3, 0.4], 3.5, 3, [2, 3, 5], 4]
    bounds = []
    for text, mean in zip(trees["gallery"], exact, strict=True):
        bounds += [
            *numbers(text),
            *near(np.array(mean), hyla.prior(text).draw(10_000, seed=1).std(axis=0) / 100),
        ]
    trees.check("gallery", *bounds)


def test_a_prior_that_matters(trees):
    bounds = []
    for fit in (trees["fit"], trees["squeezed"]):
        pair = fit.trees.contains(["Boana_pulchella", "Boana_raniceps"])
        bounds += estimated(means, np.stack([fit["TL"], fit["alpha"], pair], axis=-1))
    trees.check("two priors", *bounds)

    fit, bounds = trees["squeezed"], []
    for name in ("TL", "alpha"):
        draws = np.stack([fit[name], fit["LnPr"], fit["LnL"]], axis=-1)
        bounds += estimated(lambda each: sensitivity(*each.T).prior, draws)
    trees.check("sensitivity", (0, THRESHOLD), (0, THRESHOLD), *bounds)
    assert (fit.sensitivity().filter(like="clade", axis=0).prior > THRESHOLD).any()


def test_frogs_across_species(run):
    def row(draws):
        return [draws.mean(), *equal_tails(draws, 0.9)]

    species, truth = run("species"), 0.6
    fit, naive = species["fit"], species["naive"]["b_altitude"]
    species.check("no tree", *estimated(row, naive))
    species.check("trees", *estimated(row, fit["b_altitude"]))
    species.check("signal", *estimated(row, fit["signal_species"]), (0.005, 0.04))
    species.check("ancestor", *estimated(row, [species["ancestor"]]))
    (_, low, high), (_, lower, higher) = row(naive), row(fit["b_altitude"])
    assert lower < 0 < truth < low
    assert round((higher - lower) / (high - low)) == 3


def test_tadpoles(run):
    def row(draws):
        return [draws.mean(), *equal_tails(draws, 0.9)]

    def rows(*tables):
        columns = (table[name].to_numpy()[None] for table in tables for name in table)
        return [bound for draws in columns for bound in estimated(row, draws)]

    counts = run("counts")
    fit, observed = counts["fit"], round(counts["dispersion"](counts["ponds"]["tadpoles"].to_numpy()), 1)
    counts.check("priors", (0.25, 0.4), (0, 0.01))
    simulated = [counts["dispersion"](own.predict().draws) for own in (counts["poisson"], fit)]
    narrow, wide = (estimated(lambda draws: equal_tails(draws, 0.9), each, decimals=1) for each in simulated)
    counts.check("poisson", observed, *narrow)
    counts.check("negative binomial", observed, *wide)
    assert narrow[1][1] < observed and wide[0][1] < observed < wide[1][0]
    counts.check("loo", 0, 0, (-96, -92), (23, 25))
    # A normal posterior would give this ratio, which the true one is near.
    ratio = stats.norm.pdf(0, fit["b_depth"].mean(), fit["b_depth"].std()) / stats.norm.pdf(0)
    counts.check("bayes factor", *near(np.array([ratio] * 2), 0.02 * ratio, 1))
    counts.check("means", *rows(fit.marginal_means("habitat", summary=False)))
    ratios = fit.contrasts("habitat", method="trt.vs.ctrl", ratio=True, summary=False)
    counts.check("contrasts", *rows(ratios, fit.contrasts("fish", summary=False)))
    assert ratios["town / forest"].to_numpy() == pytest.approx(np.exp(fit["b_habitattown"]).ravel())
