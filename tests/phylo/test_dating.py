"""Dating as a user meets it: the commands and options, what is refused, and the results."""

import json
import re
from pathlib import Path
from random import Random

import dendropy
import numpy as np
import pytest
from click.testing import CliRunner
from phylo.checks import SIX_TAXA, six_taxon_file
from phylo.test_dated_chain import THREE_CLOCKS, UNLINKED

import hyla
from hyla.cli.commands import hyla as command_line
from hyla.core.errors import InputError
from hyla.formats.newick import parse_newick

DEMO = Path(hyla.__file__).parent / "demo"
DATED = "prset brlenspr=clock:uniform nodeagepr=calibrated clockratepr=exp(100) treeagepr=uniform(1,100);"
PAIR = "constraint x = a b; prset topologypr=constraints(x);"


@pytest.mark.parametrize(
    ("block", "words"),
    [
        (f"{PAIR} calibrate x=uniform(5,10) a=fixed(12);", "'x=uniform(5,10)' and 'a=fixed(12)' conflict"),
        (
            f"{PAIR} calibrate x=offsetexp(100,120);",
            "'root=uniform(1,100)' and 'x=offsetexp(100,120)' conflict",
        ),
        (
            "constraint x = a b; constraint y = a b c; prset topologypr=constraints(x,y); calibrate x=fixed(9) y=fixed(9);",
            "'y=fixed(9)' and 'x=fixed(9)' conflict",
        ),
        (
            "constraint x = a b; constraint y = b c; prset topologypr=constraints(x,y);",
            "both the constraints 'x' and 'y'",
        ),
        (
            "constraint x = a b c d; constraint y = c d e f; prset topologypr=constraints(x,y);",
            "both the constraints",
        ),
        (f"{PAIR} delete a; calibrate x=fixed(3);", "fewer than two taxa"),
        ("calibrate a=fixed(3); prset brlenspr=clock:birthdeath;", "only living tips"),
        (
            "calibrate a=fixed(3); prset brlenspr=clock:fossilization fossilizationpr=fixed(0);",
            "none is ever found",
        ),
        ("calibrate frog=fixed(3);", "no taxon or constraint 'frog'"),
        ("calibrate a=uniform(5,3);", "needs a maximum above 5"),
        ("calibrate a=offsetexp(5,0.1);", "needs a mean above 5"),
        ("calibrate a=lognormal(3);", "too few or too many"),
        ("calibrate a=fixed(3) prset clockvarpr=igr;", "missing ';'"),
        ("constraint x negative = a b; calibrate x=fixed(3);", "no node to date"),
        ("prset clockvarpr=cpp;", "the cpp clock"),
        ("prset brlenspr=clock:speciestree;", "species trees"),
        ("prset brlenspr=clock:coalescence growthpr=exp(1);", "a growing population"),
        ("prset brlenspr=clock:birthdeath samplestrat=cluster;", "cluster sampling"),
        ("prset brlenspr=clock:birthdeath samplestrat=random 1: 30;", "needs fossils"),
        ("prset brlenspr=clock:fossilization samplestrat=random 2: 30 40;", "shifts that cannot be read"),
        (f"{UNLINKED} {DATED} unlink brlens=(all);", "several sets of ages"),
        (f"{UNLINKED} {DATED} prset applyto=(1) clockratepr=fixed(2);", "a different tree for each subset"),
    ],
)
def test_an_impossible_or_unknown_model_is_refused_by_name(tmp_path, block, words):
    with pytest.raises(InputError, match=re.escape(words)) as caught:
        hyla.PhyloModel(six_taxon_file(tmp_path, f"{DATED} {block}"))
    assert caught.value.line == 10


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ("calibrate a=fixed(3); prset clockvarpr=igr;", "no effect: the tree has no clock"),
        ("calibrate a=fixed(3); prset brlenspr=clock:uniform;", "only with 'prset nodeagepr=calibrated'"),
        (f"{DATED} constraint x = a b; calibrate x=fixed(3);", "only if 'prset topologypr' enforces"),
        (f"{DATED} calibrate root=fixed(3);", "the root's calibration replaces it"),
        (f"{DATED} prset speciationpr=exp(1);", "the model has no use for it"),
        (f"{DATED} calibrate a=fixed(3); calibrate a=unconstrained;", "a later 'calibrate' lifts it"),
        (
            "calibrate a=fixed(3); prset brlenspr=clock:uniform nodeagepr=calibrated;",
            "default age, gamma(1,1)",
        ),
        ("calibrate a=fixed(3); prset brlenspr=clock:uniform nodeagepr=calibrated;", "default, fixed at 1"),
        ("prset brlenspr=clock:birthdeath;", "conditioned on the number of species"),
    ],
)
def test_what_has_no_effect_or_may_mislead_is_said(tmp_path, caplog, block, words):
    hyla.PhyloModel(six_taxon_file(tmp_path, block))
    assert words in caplog.text


@pytest.mark.parametrize(
    ("block", "variances", "clocks"),
    [
        ("", ["igrvar{all}"], 1),
        ("unlink igrbranchrates=(all);", ["igrvar{all}"], 2),
        ("unlink ibrvar=(all);", ["igrvar{1}", "igrvar{2}"], 2),
        ("prset applyto=(2) clockvarpr=wn wnvarpr=exp(3);", ["igrvar{1}", "wnvar{2}"], 2),
        ("prset applyto=(2) clockvarpr=strict;", ["igrvar{1}"], 2),
    ],
)
def test_clocks_are_linked_as_in_mrbayes(tmp_path, block, variances, clocks):
    partition = "partition own = 2: 1-2, 3-5; set partition=own; prset clockvarpr=igr;"
    model = hyla.PhyloModel(six_taxon_file(tmp_path, f"{partition} {DATED} {block}"))
    assert [each.name for each in model.sampler().variables if "var" in each.name] == variances
    assert model.target.sets == clocks
    assert "as in MrBayes 3.2.7 (3.2.8 calls it wn)" in model.describe()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dates": dict.fromkeys("abcde", 2000)}, "no date for 'f'"),
        ({"dates": dict.fromkeys("abcdef", 2000)}, "could be of one age"),
        ({"calibrations": {"apes": "fixed(3)"}}, "no clade or taxon 'apes'"),
        ({"clades": {"x": ["a", "z"]}}, "unknown taxon 'z'"),
        ({"clades": {"x": "a,b"}}, "two taxa or more"),
        ({"clock": "relaxed"}, "Choose from strict"),
        ({"clock_rate": "fast"}, "valid number"),
        ({"tree_prior": "skyline"}, "Choose from coalescent"),
        ({"tree_prior": "uniform", "sampleprob": 0.1}, "no use for sampleprob"),
        (
            {"clades": {"x": ["a", "b"]}, "calibrations": {"x": "fixed(9)", "root": "uniform(1,8)"}},
            "conflict",
        ),
    ],
)
def test_bad_options_get_one_message(options, words):
    with pytest.raises(InputError, match=words):
        hyla.PhyloModel(SIX_TAXA, **options)


def test_options_beat_the_block_and_say_so(tmp_path, caplog):
    file = six_taxon_file(tmp_path, f"{DATED} {PAIR} calibrate x=fixed(3); prset clockvarpr=igr;")
    text = hyla.PhyloModel(
        file, clock="iln", calibrations={"X": "uniform(4, 5)"}, tree_prior="coalescent"
    ).describe()
    assert all(each in text for each in ("iln:", "uniform(4,5)", "coalescent", "Exponential(rate 100)"))
    assert all(
        each in caplog.text
        for each in ("calibration of x", "'clockvarpr=igr' has no effect", "is overridden")
    )


@pytest.fixture(scope="module")
def outbreak(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outbreak") / "run"
    arguments = ["phylo", DEMO / "outbreak.fasta", "--dates", DEMO / "outbreak_dates.csv", "--model", "HKY"]
    done = CliRunner().invoke(
        command_line, [*map(str, arguments), "--out", str(folder), "--seed", "1", "--chains", "1", "--json"]
    )
    assert done.exit_code == 0, done.output
    return folder, json.loads(done.stdout)


def test_a_fasta_file_and_its_dates_give_the_simulated_rate_and_origin(outbreak):
    result = outbreak[1]
    assert result["verdict"]["converged"]
    lower, upper = result["parameters"]["clockrate"]["hpd"]
    assert upper / 2 < lower < 0.002 < upper
    root = next(each for each in result["ages"] if len(each["taxa"]) == 20)
    assert result["present"] - root["hpd"][1] < 2007.45 < result["present"] - root["hpd"][0]


@pytest.mark.parametrize("ending", ["con.tre", "mcc.tre"])
def test_summary_trees_hold_each_age_as_another_program_works_it_out(outbreak, ending):
    fit, taxa = hyla.load(outbreak[0]), dendropy.TaxonNamespace()
    summary = dendropy.Tree.get(path=outbreak[0] / f"outbreak.{ending}", schema="nexus", taxon_namespace=taxa)
    assert summary.is_rooted and summary.seed_node.annotations["date_median"].value
    summary.calc_node_root_distances()
    root_age = float(summary.seed_node.annotations["age_median"].value)
    for node in summary.internal_nodes():
        names = [leaf.taxon.label for leaf in node.leaf_nodes()]
        ages, notes = fit.trees.ages(names)[fit.trees.contains(names)], node.annotations.values_as_dict()
        assert float(notes["age_median"]) == pytest.approx(np.median(ages), rel=2e-3)
        assert root_age - node.root_distance == pytest.approx(np.median(ages), rel=0.02)
        lower, upper = map(float, notes["height_95%HPD"])
        assert ((ages >= lower) & (ages <= upper)).mean() == pytest.approx(0.95, abs=0.002)


def test_the_maximum_clade_credibility_tree_is_dendropys(outbreak):
    fit, taxa = hyla.load(outbreak[0], burnin=0.95), dendropy.TaxonNamespace()
    fit.export(outbreak[0] / "export")
    sample = dendropy.TreeList(taxon_namespace=taxa)
    for number in (1, 2):
        sample.read(path=outbreak[0] / "export" / f"run{number}.nwk", schema="newick", rooting="force-rooted")
    ours = dendropy.Tree.get(
        data=fit.trees.max_clade_credibility().newick,
        schema="newick",
        taxon_namespace=taxa,
        rooting="force-rooted",
    )
    theirs = sample.maximum_product_of_split_support_tree()
    assert dendropy.calculate.treecompare.symmetric_difference(ours, theirs) == 0


@pytest.fixture(scope="module")
def fossils(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fossils")
    block = f"""{THREE_CLOCKS} {PAIR} {DATED} prset brlenspr=clock:fossilization treeagepr=uniform(10,40);
    calibrate x=uniform(1,60) a=uniform(1,6) c=fixed(4); report ancstates=yes;"""
    model = hyla.PhyloModel(six_taxon_file(folder, block))
    options = {"seed": 1, "chains": 2, "samplefreq": 100, "quiet": True}
    return (
        hyla.sample(model, generations=12_000, out=folder / "run", **options),
        folder / "run",
        model,
        options,
    )


def test_the_sampled_trees_are_written_as_mrbayes_writes_them(fossils):
    fit, folder, *_ = fossils
    line, run = (folder / "six.run2.t").read_text().splitlines()[-2], fit._run
    assert line.startswith("   tree gen.12000 [&B TK02Brlens{1}] [&B IlnBrlens{2}] = [&R] [&clockrate=")
    numbers, text = [str(tip + 1) for tip in range(6)], line[line.index("(") :]
    lengths = run.substitutions(1, slice(-1, None)).reshape(3, -1)
    relaxed = re.sub(r":[^[]*\[[^]]*\]\[&B IlnBrlens\{2\} ([^]]*)\]", r":\1", text)
    for written, own in ((text, lengths[2]), (relaxed, lengths[1])):
        assert np.sort(parse_newick(written, numbers).lengths) == pytest.approx(np.sort(own), rel=1e-6)
    again = hyla.load(folder / "six.run1.t", folder / "six.run2.t")
    assert again.trees.is_rooted and again.trees.contains(["a", "b"]).all()


def test_the_effective_prior_shows_what_the_root_cuts_off(fossils):
    fit = fossils[0]
    row = fit.calibrations().loc["x"]
    assert (row.calibration, row.specified_median) == ("uniform(1,60)", pytest.approx(30.5))
    assert row.effective_upper < 40 and row.posterior_median == pytest.approx(np.median(fit["age(x)"]))
    assert list(fit.calibrations().index) == ["root", "x", "a"]
    assert sum(fit.trees.ancestors.values()) == pytest.approx(2 * fit["prop_ancfossil"].mean())
    assert len(fit.plot.calibrations().axes) == 3
    assert fit.plot.tree().axes[0].get_xlabel() == "age"
    assert fit.trees.node_ages().iloc[0]["median"] == np.median(fit["age(root)"])


def test_a_dated_run_is_extended_exactly_from_its_folder(fossils, tmp_path):
    fit, _, model, options = fossils
    hyla.sample(model, generations=12_000, out=tmp_path / "run", max_time=0.05, **options)
    resumed = hyla.resume(tmp_path / "run", quiet=True)
    assert hyla.load(tmp_path / "run")._run.is_rooted
    for name, draws in fit._run.draws.items():
        assert np.array_equal(resumed._run.draws[name], draws)


@pytest.mark.parametrize(
    "name",
    ["wild/nexus/balnibarbinae_tipdating.nex", "wild/nexus/retiolitid_tipdating.nex", "data/hymfossil.nex"],
)
def test_real_dating_files_run(shared, name):
    model = hyla.PhyloModel(shared / "phylo" / name)
    fit = hyla.sample(model, seed=1, runs=1, chains=1, generations=2000, quiet=True)
    assert np.isfinite(fit["LnL"] + fit["LnPr"]).all() and fit["age(root)"].min() > 300


def _random_age(random, unit):
    low, gap = unit * random.choice([0, 1, 3, 9]), unit * random.choice([1e-4, 0.5, 5, 1000])
    return random.choice(
        [f"fixed({low})", f"uniform({low},{low + gap})", f"offsetexp({low},{low + gap})", f"gamma({low + gap},{gap})",
         f"offsetlognormal({low},{low + gap},{3 * gap})", f"truncatednormal({low},{low + gap},{gap / 9})"]
    )  # fmt: skip


@pytest.mark.parametrize("seed", range(6))
def test_any_set_of_calibrations_is_refused_or_sampled_within_its_limits(tmp_path, seed):
    random = Random(seed)
    for _ in range(25):
        unit, process = random.choice([1e-3, 1, 1e7]), random.choice(["uniform", "coal", "birth", "fossil"])
        nodes = random.sample(
            ["a", "b", "c", "d", "e", "f"], random.choice([0, 1, 2, 6]) * (process != "birth")
        )
        ages = [f"{name}={_random_age(random, unit)}" for name in nodes]
        ages += [
            f"{name}={_random_age(random, 2 * unit)}"
            for name in random.sample(["x", "y"], random.randrange(3))
        ]
        block = f"""constraint x = a b; constraint y = a b c; calibrate {" ".join(ages)}; {random.choice(["", "delete d e f;"])}
        prset brlenspr=clock:{process} nodeagepr=calibrated topologypr=constraints(x,y) treeagepr={_random_age(random, 5 * unit)}
        clockvarpr={random.choice(["strict", "igr", "iln", "tk02"])} samplestrat={random.choice(["random", "div"])} sampleprob=0.01
        clockratepr={random.choice(["fixed(1)", f"exp({unit})", "uniform(2,3)"])};"""
        try:
            model = hyla.PhyloModel(six_taxon_file(tmp_path, block))
        except InputError as error:
            assert re.search("conflict|no time", error.cause), block
            continue
        fit = hyla.sample(model, seed=1, runs=1, chains=1, generations=1500, samplefreq=100, quiet=True)
        assert np.isfinite(fit["LnL"] + fit["LnPr"]).all() and np.ptp(fit["LnPr"]), block
        for node, each in model.target.dated.timescale.calibrations.items():
            own = fit._run.kept("ages")[..., node]
            assert each.limits[0] <= own.min() <= own.max() <= each.limits[1], block
        assert fit._run.kept("lengths").min() >= 0
