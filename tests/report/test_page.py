"""The report, driven in a browser."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DEMO, heights_model
from playwright.sync_api import expect

import hyla
from hyla.cli.commands import hyla as command
from hyla.core.tree import Tree
from hyla.formats.newick import write_newick
from hyla.phylo.trees.constraints import random_topology
from hyla.report import tree_mixing

NAMES = ["</script><img src=x onerror=alert(1)>", "a&amp;b", "$x^2$", "sapo-cururú", "{{7*7}}"]


@pytest.fixture(scope="module")
def frogs():
    return hyla.sample(hyla.PhyloModel(DEMO / "frogs.nex", "HKY+G"), generations=6000, seed=1)


@pytest.fixture
def page_of(open_page, tmp_path):
    def page_of(fit, width=1200):
        fit.report(tmp_path / "report.html")
        page = open_page(tmp_path / "report.html", width)
        page.wait_for_function(
            "() => [...document.querySelectorAll('.plot')].every(plot => plot.firstChild || !plot.clientWidth)"
        )
        assert not re.search(
            r"NaN|Infinity|undefined",
            "".join(page.locator("svg").evaluate_all("all => all.map(each => each.outerHTML)")),
        )
        assert page.evaluate("document.documentElement.scrollWidth") == width
        return page

    return page_of


def block(page, title):
    return page.locator(".block", has=page.get_by_role("heading", name=title, exact=True))


def headings(page):
    return set(page.locator("h3").all_inner_texts())


@pytest.mark.parametrize("width", [1200, 380])
def test_a_tree_run_answers_all_four_questions(page_of, frogs, width):
    page = page_of(frogs, width)
    assert page.locator("h2").all_inner_texts() == [
        "Can I trust it?",
        "What did I learn?",
        "Did my priors matter?",
        "How do I cite it?",
    ]
    assert frogs.verdict.headline in page.locator(".verdict").inner_text()
    assert headings(page) >= {
        "Traces",
        "Ranks",
        "Do the runs agree on the tree?",
        "The tree",
        "The most probable trees",
        "Prior and posterior",
        "Could the model have made these data?",
    }
    assert f"ends at {frogs.trees.asdsf:.4f}" in block(page, "Do the runs agree on the tree?").inner_text()
    for words in ("HKY+G4", "6,000 generations", "seed 1", hyla.__version__, "Yang Z (1994)"):
        assert words in page.locator(".methods").inner_text()


def test_the_tree_can_be_searched_asked_and_saved(page_of, frogs):
    page = page_of(frogs)
    page.get_by_label("Find a taxon").fill("HYLA ARB")
    expect(page.locator(".found")).to_have_text(["Hyla_arborea"])
    page.locator(".found").click()
    note = page.locator("aside figcaption").inner_text()
    median = float(re.search(r"median ([\d.]+\d)", note)[1])
    assert median == pytest.approx(np.median(frogs.trees.branch_lengths("Hyla_arborea")), rel=0.02)
    page.get_by_label("Tree", exact=True).select_option(index=1)
    page.get_by_label("to scale").uncheck()
    saved = {}
    for form in ("SVG", "Newick"):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Save as {form}").click()
        saved[form] = download.value.path().read_text(encoding="utf-8")
    assert set(frogs.trees.taxa) <= set(ElementTree.fromstring(saved["SVG"]).itertext())
    assert saved["Newick"].strip() == frogs.trees.most_probable().newick


def test_the_table_sorts_and_any_pair_and_quantity_can_be_chosen(page_of):
    code = "parameters { vector[12] x; } model { x ~ normal(reverse(linspaced_vector(12, -9, 13)), 0.1); } generated quantities { real one = 1; real none = not_a_number(); }"
    page = page_of(hyla.sample(hyla.StanModel(code=code), seed=1))
    table = block(page, "Estimates")
    assert "constant" in table.locator("tr", has_text="one").first.inner_text()
    assert "You can trust" in page.locator(".verdict").inner_text()
    table.get_by_label("Sort by mean").click()
    names = table.locator("tbody th").all_inner_texts()
    assert (names[0], names[-2:]) == ("x[12]", ["x[1]", "none"])
    table.get_by_label("Sort by mean").click()
    assert table.locator("tbody th").first.inner_text() == "x[1]"
    page.get_by_label("Across").select_option("x[12]")
    expect(page.locator(".pair svg text", has_text="x[12]")).to_be_visible()
    densities = block(page, "Marginal densities")
    densities.get_by_label("Find by name").fill("x[11")
    expect(densities.locator("figcaption strong")).to_have_text(["x[11]"])


def test_a_missing_bound_is_condemned_and_its_divergences_shown(page_of):
    code = "parameters { real s; real x; } model { s ~ exponential(1); x ~ normal(0, 1); }"
    fit = hyla.sample(hyla.StanModel(code=code), draws=300, seed=1)
    page = page_of(fit)
    assert page.locator(".verdict.bad li").all_inner_texts() == fit.verdict.problems
    assert page.locator(".flagged").count()
    assert "divergent" in block(page, "Divergences").inner_text()


def test_a_regression_has_effects_and_predictions(page_of):
    random = np.random.default_rng(1)
    table = {"x": random.normal(size=60), NAMES[0]: [*NAMES[:3]] * 20, "y": random.poisson(3, 60)}
    fit = hyla.sample(
        hyla.FormulaModel(f"y ~ x + `{NAMES[0]}`", table, "poisson", {"b": "normal(0, 1)"}), draws=300, seed=1
    )
    page = page_of(fit)
    assert block(page, "Conditional effects").locator("figcaption strong").all_inner_texts() == [
        "x",
        NAMES[0],
    ]
    titles = block(page, "Predictive check").locator("figcaption strong").all_inner_texts()
    assert titles == ["Prior predictive", "Data", "Posterior predictive"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: hyla.grid(heights_model(), seed=1),
        lambda: hyla.grid(lambda frog: {"Joe": -1, "Herman": -2}[frog], {"frog": ["Joe", "Herman"]}),
        lambda: hyla.optimize(heights_model(), seed=1),
        lambda: hyla.sample(heights_model(), method="mc3", draws=200, seed=1),
        lambda: hyla.sample(heights_model(), draws=2, chains=1, seed=1),
        lambda: hyla.sample(heights_model(), prior_only=True, draws=100, seed=1),
        lambda: hyla.sample(heights_model(), warmup=10**6, max_time=0.01, thin=10**5, seed=1),
        lambda: hyla.sample(hyla.StanModel(code="generated quantities { int n = poisson_rng(3); }"), seed=1),
        lambda: hyla.sample(hyla.StanModel(code="parameters { real x; } model { }"), draws=100, seed=1),
        lambda: hyla.sample(hyla.PhyloModel(DEMO / "frogs.nex", "JC"), stones=5, generations=1200, seed=1),
        lambda: hyla.sample(
            hyla.PhyloModel({"a": "AC", "b": "AG", "c": "CC"}, "JC"), generations=500, runs=1, seed=1
        ),
    ],
    ids=[
        "grid",
        "words",
        "peak",
        "coupled",
        "two draws",
        "prior",
        "stopped",
        "simulation",
        "improper",
        "stones",
        "three taxa",
    ],
)
def test_every_kind_of_result_has_a_page_and_a_notebook_view(page_of, make):
    fit = make()
    assert fit.verdict.headline in page_of(fit).locator(".verdict").inner_text()
    assert fit.verdict.headline in fit._repr_html_()


def test_names_are_text(page_of):
    rows = {name: "ACGTAC" + bases for name, bases in zip(NAMES, ["AA", "AA", "CA", "CC", "CC"], strict=True)}
    fit = hyla.sample(hyla.PhyloModel(rows, "JC"), generations=2000, seed=1)
    page = page_of(fit)
    expect(page.locator(".tips text")).to_have_text(NAMES)
    assert not page.locator("img").count()
    assert "<img" not in fit._repr_html_()
    assert set(NAMES) <= {text.get_text() for text in fit.plot.tree().axes[0].texts}


def test_other_programs_runs(page_of, shared):
    logs = shared / "phylo/wild/logs"
    for paths in (
        [shared / "phylo/reference/DS1-run"],
        logs.glob("beast2*"),
        logs.glob("beast1*.trees"),
        logs.glob("revbayes*"),
    ):
        assert "The tree" in headings(page_of(hyla.load(*paths)))


def test_five_hundred_names_do_not_overlap(page_of, tmp_path):
    random, taxa = np.random.default_rng(1), tuple(f"taxon_{number}" for number in range(500))
    parents = random_topology(500, [], random)
    trees = (write_newick(Tree(taxa, parents, random.exponential(0.1, len(parents)))) for _ in range(20))
    (tmp_path / "big.trees").write_text("\n".join(trees))
    page = page_of(hyla.load(tmp_path / "big.trees"))
    expect(page.locator(".tips text")).to_have_count(500)
    boxes = sorted(
        page.locator(".tips text").evaluate_all(
            "all => all.map(each => each.getBBox()).map(box => [box.y, box.height])"
        )
    )
    tops, heights = np.array(boxes).T
    assert heights.min() >= 12
    assert np.diff(tops).min() >= 12


def test_the_map_of_tree_space_parts_two_islands(tmp_path):
    for run, newick in enumerate(["((a,b),(c,d),((e,f),g));", "((a,e),(c,g),((b,f),d));"]):
        (tmp_path / f"run{run}.trees").write_text(f"{newick}\n" * 40)
    trees = hyla.load(*tmp_path.glob("*.trees")).trees
    first, second = (np.array(mark.x) for mark in tree_mixing.tree_space(trees).marks)
    assert abs(first.mean() - second.mean()) == pytest.approx(8**0.5, rel=0.05)  # they differ in 8 splits
    assert np.ptp(first) < 0.5


def test_every_figure_is_a_matplotlib_call(frogs):
    apart = "conditional_effects", "branch_length", "calibrations", "trait", "by_tree"
    names = [name for name in dir(frogs.plot) if not name.startswith("_") and name not in apart]
    assert len(names) == 15
    for figure in [
        *(getattr(frogs.plot, name)() for name in names),
        frogs.plot.branch_length("Hyla_arborea"),
    ]:
        assert figure.axes[0].has_data()
        figure._repr_html_()  # which closes it


def test_the_demo_has_a_tab_for_each_run_and_a_playground(open_page, tmp_path):
    result = CliRunner().invoke(command, ["demo", "--out", str(tmp_path)], catch_exceptions=False)
    assert "playground.html" in result.stdout
    page = open_page(tmp_path / "report.html")
    assert (tmp_path / page.get_by_role("link", name="Watch").get_attribute("href")).is_file()
    verdicts = []
    for tab in page.get_by_role("tab").all():
        tab.click()
        verdicts.append(page.locator(".verdict:visible").get_attribute("class"))
    assert verdicts == ["verdict bad", *["verdict good"] * 4]
    expect(page.locator(".tips text:visible").first).to_be_visible()


def test_a_dated_tree_has_its_axis_bars_rates_and_calibrations(page_of):
    clade = {NAMES[0]: ["Boana_faber", "Boana_pulchella", "Boana_raniceps"]}
    calibrations = {NAMES[0]: "uniform(5,200)", "root": "uniform(55,75)"}
    fit = hyla.sample(
        hyla.PhyloModel(DEMO / "frogs.nex", clades=clade, calibrations=calibrations), generations=8000, seed=1
    )
    page = page_of(fit)
    inner = len(fit.trees.consensus().support) + 1
    expect(page.locator(".drawing .intervals path")).to_have_count(inner)
    expect(page.locator(".drawing .rates path")).to_have_count(inner + 9)
    assert {"0", "60", "age"} <= set(page.locator(".drawing .time text").all_text_contents())
    assert f"not the one that was specified for {NAMES[0]}." in block(page, "Calibrations").inner_text()
    assert "Drummond AJ" in page.locator(".methods").inner_text()
    page.get_by_label("Tree", exact=True).select_option(label="Maximum clade credibility")
    expect(page.locator(".drawing .intervals path")).to_have_count(9)


def test_a_regression_across_species_shows_the_trait_on_the_tree_and_each_trees_estimate(page_of, tmp_path):
    names = [*NAMES, "plain"]
    parents = np.array([6, 6, 7, 7, 8, 8, 9, 9, 10, 10, -1])
    trees = [Tree(tuple(names), parents, np.linspace(1, last, 11)) for last in (0.1, 1, 3)]
    table = {
        "species": names * 2,
        "x": np.arange(12) % 5,
        "y": np.cos(np.arange(12) % 6) + np.arange(12) / 20,
    }
    model = hyla.FormulaModel("y ~ x + (1 | gr(species, cov = tree))", table, trees=trees)
    page = page_of(fit := hyla.sample(model, seed=1))
    tree = block(page, "The trait on the tree")
    for name in names:
        expect(tree).to_contain_text(name)
    tree.locator("path[data-node]").first.dispatch_event("click")
    expect(tree.locator("aside svg").first).to_be_visible()
    expect(block(page, "Tree by tree")).to_contain_text(f"{fit.tree_shares()['b_x']:.0%} of the variance")
    assert "Brownian motion" in fit.methods()
    assert all(figure.axes[0].has_data() for figure in (fit.plot.trait(), fit.plot.by_tree()))
