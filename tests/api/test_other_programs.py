import json
import re
import sys

import dendropy
import numpy as np
import pytest

import hyla
from hyla.posterior.export.arviz import to_arviz

AB = "((1:0.1,2:0.1):0.5,3:0.1,(4:0.1,5:0.1):0.2);"
AC = "((1:0.1,3:0.1):0.7,2:0.1,(4:0.1,5:0.1):0.2);"
STEPS = range(0, 120, 10)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def written(name, text, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return name

    return written


def p_text(steps=STEPS, offset=0, heading="Gen\tLnL\tTL"):
    rows = (f"{step}\t{-step - offset - 1:.6e}\t{(step + offset + 1) / 1000:.6e}\n" for step in steps)
    return f"[ID: 1]\n{heading}\n" + "".join(rows)


def t_lines(steps, trees=(AB, AB, AC)):
    return "".join(f"   tree gen.{step} = [&U] {trees[k % len(trees)]}\n" for k, step in enumerate(steps))


def t_text(steps=STEPS, trees=(AB, AB, AC), taxa="abcde", end="end;\n"):
    table = ",\n".join(f"   {number} {name}" for number, name in enumerate(taxa, 1))
    return f"#NEXUS\n[ID: 1]\nbegin trees;\n translate\n{table};\n{t_lines(steps, trees)}{end}"


@pytest.fixture
def mrbayes(write):
    write("out/x.nex", "#NEXUS\nbegin data;\nend;\n")
    write("out/x.nex.con.tre", t_text([0]))
    for run in (1, 2):
        write(f"out/x.nex.run{run}.p", p_text(offset=run))
        write(f"out/x.nex.run{run}.t", t_text())


def notes(fit):
    return " ".join(fit.verdict.notes)


def splits(fit):
    return {frozenset(split.taxa): split.probability for split in fit.trees.split_list(0)}


def rows_of(path):
    return [line.split() for line in path.read_text().splitlines()[2:] if line]


@pytest.mark.parametrize("name", ["DS1", "primates"])
def test_summaries_equal_those_of_mrbayes(shared, name):
    folder = shared / f"phylo/reference/{name}-run"
    fit = hyla.load(folder)
    for parameter, mean, variance, *_ in rows_of(folder / f"{name}.pstat"):
        assert f"{fit[parameter].mean():.6e} {fit[parameter].var(ddof=1):.6e}" == f"{mean} {variance}"
    taxa, ours = fit.trees.taxa, splits(fit)
    sides = {
        number: frozenset(taxon for taxon, mark in zip(taxa, marks, strict=True) if mark == "*")
        for number, marks in rows_of(folder / f"{name}.parts")
    }
    listed = rows_of(folder / f"{name}.tstat")
    assert [f"{ours[sides[row[0]]]:.6e}" for row in listed] == [row[2] for row in listed]
    assert fit.trees.asdsf == pytest.approx(np.mean([float(row[3]) for row in listed]), abs=1e-6)

    theirs = dendropy.Tree.get(path=folder / f"{name}.con.tre", schema="nexus", preserve_underscores=True)
    expected = {
        frozenset(tip.taxon.label for tip in node.leaf_iter()) for node in theirs.internal_nodes(True)
    }
    consensus = hyla.load(folder, burnin=0.25).trees.consensus()
    numbers = fit.trees.splits_of(consensus.tree)[list(consensus.support)]
    assert {frozenset(taxa[tip] for tip in fit.trees._side(split, 0)) for split in numbers} == expected
    assert not fit.verdict.converged
    assert name != "DS1" or "disagree about the tree" in " ".join(fit.verdict.problems)


@pytest.mark.parametrize("name", ["beast1_pythonidae", "beast2_fbd", "revbayes_run_1", "revbayes_run_2"])
def test_real_tree_logs_equal_dendropy(shared, name):
    path = shared / f"phylo/wild/logs/{name}.trees"
    text, schema = path.read_text(), "nexus"
    if name.startswith("revbayes"):
        text, schema = "\n".join(line.split("\t")[-1] for line in text.splitlines()[1:]), "newick"
    options = {"preserve_underscores": True, "rooting": "force-rooted", "extract_comment_metadata": False}
    lengths = {}
    for tree in dendropy.TreeList.get(data=text, schema=schema, **options)[25:]:
        for node in tree.nodes()[1:]:
            clade = frozenset(tip.taxon.label for tip in node.leaf_iter())
            lengths.setdefault(clade, []).append(node.edge.length)
    fit = hyla.load(path)
    assert fit.trees.is_rooted
    assert splits(fit) == {clade: len(each) / 76 for clade, each in lengths.items() if len(clade) > 1}
    assert all(fit.trees.branch_lengths(clade).tolist() == each for clade, each in list(lengths.items())[:60])


@pytest.mark.parametrize(
    "name", ["beast1_pandemic_logistic", "beast2_fbd", "revbayes_run_1", "revbayes_run_2"]
)
def test_real_traces_equal_pandas(shared, name):
    import pandas as pd

    path = shared / f"phylo/wild/logs/{name}.log"
    theirs = pd.read_csv(path, sep="\t", comment="#", index_col=0, dtype=str).map(float)
    fit = hyla.load(path, burnin=0)
    assert np.array_equal(fit.to_pandas()[theirs.columns], theirs)
    assert np.array_equal(fit._run.steps, theirs.index.astype(int))


@pytest.mark.parametrize(
    "paths",
    [
        ["out"],
        ["out/x.nex"],
        ["out/x"],
        ["out/x.*"],
        ["out/*.t", "out/*.p"],
        [["out/x.nex.run1.p", "out/x.nex.run2.t", "out/x.nex.run2.p", "out/x.nex.run1.t"]],
    ],
)
def test_a_run_is_found_by_folder_stem_pattern_or_files(mrbayes, paths):
    fit = hyla.load(*paths)
    run = fit._run
    assert (run.origin.method, run.origin.settings["program"], run.origin.name) == ("foreign", "MrBayes", "x")
    assert fit["LnL"][:, 0].tolist() == [-32, -33]
    assert (len(fit.trees), run.steps.tolist(), run.thin, fit.finished) == (18, list(STEPS), 10, True)


def test_trees_may_be_logged_less_often_and_saved(write):
    write("x.p", p_text())
    write("x.t", t_text(range(0, 120, 30), ["(((1:1,2:1):1,3:2):1,(4:1,5:1):2);"]).replace("[&U]", "[&R]"))
    fit = hyla.load("x")
    fit.save("saved")
    for each in (fit, hyla.load("saved")):
        assert (each["TL"].shape, len(each.trees), each.trees.is_rooted) == ((1, 9), 3, True)
        assert each._run.draws["tree_steps"][0, :, 0].tolist() == [0, 30, 60, 90]
        assert each.to_json() == fit.to_json()
    assert len(fit.export("newick")[1].read_text().splitlines()) == 3


def test_runs_are_brought_to_one_length_and_interval(write):
    fit = hyla.load(write("a.p", p_text(range(0, 200, 5))), write("b.p", p_text(offset=1)), burnin=0)
    assert fit["LnL"].tolist() == [[-step - 1 for step in STEPS], [-step - 2 for step in STEPS]]
    assert "a.p was thinned to one draw in 2" in notes(fit)
    assert "first 12 draws, which leaves out the last 8 of a.p" in notes(fit)


def test_the_later_lines_count_after_a_restart(write):
    write("x.p", p_text(range(0, 80, 10)) + "8\n" + p_text(range(50, 120, 10), offset=1))
    write(
        "x.t",
        t_text(range(0, 80, 10), [AB], end="   tree gen.80 = [&U] ((1:0.1[&r\n" + t_lines(STEPS[5:], [AC])),
    )
    fit = hyla.load("x", burnin=0)
    assert fit["LnL"][0].tolist() == [-step - 1 - (step >= 50) for step in STEPS]
    assert fit.trees.contains(["a", "c"])[0].tolist() == [step >= 50 for step in STEPS]
    assert "x.p goes back to step 50 at line 14" in notes(fit)
    assert "no 'end;'" in notes(fit)


CSV = """\
# stan_version_major = 2
# method = sample (Default)
#   sample
#     num_samples = 6
#     num_warmup = 3
#     save_warmup = true
#     thin = 2
#       delta = 0.9
#             max_depth = 7
lp__,stepsize__,treedepth__,divergent__,energy__,theta.1.1,theta.2.1,theta.1.2,theta.2.2,z.real,draw
-9,1,1,1,9,0,0,0,0,0,0.25
-8,1,1,1,8,0,0,0,0,0,0.5
# Adaptation terminated
# 0.5, 0.25
-3,1,2,0,4,11,21,12,22,nan,1.125
-2,1,2,1,3,11,21,12,22,inf,12.5
-1,1,2,0,2,11,21,12,22,-inf,1e-05
#  Elapsed Time: 0 seconds
"""


@pytest.mark.parametrize(
    "text",
    [
        p_text(STEPS[:4]),
        t_text(STEPS[:3]),
        f"[&U]{AB}\n[&U]{AC}\n",
        CSV,
        f"Iteration\tPrior\tpsi\n0\t1.5\t{AB}\n10\t2\t{AC}\n",
    ],
    ids=["p", "t", "Newick", "CmdStan", "RevBayes"],
)
def test_a_file_cut_anywhere_gives_its_whole_draws_or_a_message(write, text):
    whole, lengths = hyla.load(write("log", text))._run.draws, []
    for size in range(len(text)):
        try:
            draws = hyla.load(write("log", text[:size]))._run.draws
        except hyla.InputError:
            assert not lengths, text[:size]
            continue
        lengths.append(draws["values"].shape[1])
        assert all(
            np.array_equal(draws[name], whole[name][:, : lengths[-1]], equal_nan=True) for name in whole
        )
    assert set(lengths) >= set(range(1, whole["values"].shape[1]))


def test_half_a_line_is_noted(write):
    fit = hyla.load(write("x.p", p_text()[:-3]), write("x.t", t_text(end="")[:-9]))
    assert "x.p ends in the middle of line 14" in notes(fit)
    assert "x.t ends in the middle of line 21" in notes(fit)
    assert not fit.finished


@pytest.mark.parametrize(
    ("head", "tree"),
    [
        (
            "#NEXUS\nbegin trees; translate 1 3, 2 1, 3 2, 4 5, 5 4; tree t = ",
            "((1:3,2:1):9,3:2,(4:5,5:4):1); end;",
        ),
        (
            "#NEXUS\nbegin taxa; taxlabels 3 1 2 5 4; end; begin trees; tree t = ",
            "((3:3,1:1):9,2:2,(5:5,4:4):1); end;",
        ),
        ("#NEXUS\nbegin trees; translate x 3, 3 1; tree t = ", "((x:3,3:1):9,2:2,(5:5,4:4):1); end;"),
        ("", "((3:3,1:1)2:9,2:2,(5:5,4:4)1:1);"),
    ],
)
def test_numbers_as_names_stay_on_their_own_tips(write, head, tree):
    trees = hyla.load(write("x.trees", head + tree)).trees
    assert [trees.branch_lengths(name).item() for name in "12345"] == [1, 2, 3, 4, 5]
    assert trees.branch_lengths(["3", "1"]) == 9


def test_a_place_in_the_list_of_taxa_stands_for_its_name(write):
    text = f"#NEXUS\nbegin taxa; taxlabels e d c b 'a a'; end;\nbegin trees;\ntree t = {AB}\nend;"
    assert hyla.load(write("x.trees", text)).trees.branch_lengths(["e", "d"]) == 0.5


def test_taxa_in_another_order_are_matched_by_name(write):
    one = write("1.t", t_text(trees=[AB], taxa=["a_a", *"bcde"]))
    other = write("2.t", t_text(trees=[AC], taxa=["'a a'", *"cbed"]))
    assert hyla.load(one, other).trees.asdsf == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_usual_encoding_and_line_end(write, encoding):
    text = t_text(taxa=["Araújo", *"bcde"]).replace("\n", "\r\n")
    assert hyla.load(write("x.t", text, encoding)).trees.taxa[0] == "Araújo"


def test_newick_lists_may_lack_lengths_and_have_polytomies(write):
    fit = hyla.load(write("x", "((a,b),(c,(d,e)));\n(a,b,c,d,e);\n(a:1,b:2,(c,d,e):4);"))
    assert splits(fit) == {frozenset("cde"): 2 / 3, frozenset("de"): 1 / 3}
    assert fit.trees.consensus().newick == "(a:1,b:2,(c,d,e)0.667:4);"
    assert len(fit.trees[1].parents) == 6 and fit.keys() == []
    assert "read as rooted" in notes(hyla.load(write("y", "((a,b),(c,(d,e)));")))


def test_revbayes_joined_runs_and_sampled_ancestors(write):
    trees = "((a[&index=1]:1)b[&index=2]:1,c[&index=3]:2)[&index=4]:0;", "((a:1,c:1):1,b:2):0;"
    rows = "".join(f"{k}\t{k // 4}\t{-k}\t{k}\t{2 * k}\tup\t{trees[k // 4]}\n" for k in range(8))
    fit = hyla.load(write("x.log", "Iteration\tReplicate_ID\tPrior\tr[1]\tr[2]\tside\tpsi\n" + rows))
    assert fit["r"][:, 0].tolist() == [[1, 2], [5, 10]]
    assert fit.trees.contains(["a", "b"]).tolist() == [[True] * 3, [False] * 3]
    assert "left out: side" in notes(fit)
    write("x_run_1.log", "Iteration\tPrior\n0\t1\n")
    assert hyla.load("x").keys() == ["Prior"]


def test_only_one_set_of_unlinked_trees_is_summarised(write):
    write("x.p", "Gen\tLnL\tgtrsubmodel\n0\t-1\t202\n")
    write("x.tree1.t", t_text(trees=[AB]))
    write("x.tree2.t", t_text(trees=[AC]))
    fit = hyla.load(".")
    assert fit.trees.contains(["a", "b"]).all() and "only tree1" in notes(fit)
    assert fit["gtrsubmodel"].item() == 123456
    assert hyla.load("x.p", "x.tree2.t").trees.contains(["a", "c"]).all()


def test_copies_and_stepping_stones_are_pointed_out(write):
    write("x.run1.p", p_text())
    write("x.run2.p", p_text())
    write("x.ss", "[ID: 1]\n")
    fit = hyla.load("x")
    assert "have the same draws" in fit.verdict.problems[1]
    assert "stepping stones" in fit.verdict.problems[0]


def test_a_very_large_sample_is_thinned_with_progress(mrbayes, monkeypatch, capsys):
    monkeypatch.setattr("hyla.posterior.foreign.trees._MOST_NODES", 100)
    monkeypatch.setattr("hyla.methods.progress._LOADING_LINE_SECONDS", 0)
    assert hyla.load("out")._run.draws["tree_steps"][0, :, 0].tolist() == [0, 30, 60, 90]
    assert not capsys.readouterr().err
    assert "thinned evenly to one in 3" in notes(hyla.load("out", progress=True))
    assert "Reading trees: 8 of 8" in capsys.readouterr().err


def test_cmdstan_has_shapes_roles_settings_and_warmup(write):
    fit = hyla.load(write("m-1.csv", CSV), write("m-2.csv", CSV))
    run = fit._run
    assert fit["theta"].shape == (2, 3, 2, 2)
    assert fit["theta"][0, 0].tolist() == [[11, 12], [21, 22]] and fit["theta[1,2]"][0, 0] == 12
    assert (
        run.origin.settings.items() >= {"program": "CmdStan", "max_treedepth": 7, "adapt_delta": 0.9}.items()
    )
    assert "lp__" in fit.summary().index and "energy__" not in fit.summary().index
    assert (run.skipped, run.steps.tolist(), fit.finished) == (2, [2, 4, 6, 8, 10], True)
    assert hyla.load(write("all.csv", CSV.replace("= true", "= 0")))["lp__"].shape == (1, 5)


@pytest.fixture
def coda(write):
    write("CODAindex.txt", "mu 1 4\nb[2] 5 7\nb[1] 8 10\n")
    for chain in (1, 2):
        steps = [1, 3, 5, 7, 3, 5, 7, 3, 5, 7]
        write(f"CODAchain{chain}.txt", "".join(f"{step}  {chain}.{k}\n" for k, step in enumerate(steps)))


@pytest.mark.parametrize("path", [".", "CODA", "CODAindex.txt", "CODAchain*"])
def test_coda_keeps_the_steps_that_all_quantities_share(coda, path):
    fit = hyla.load(path)
    assert fit["mu"].tolist() == [[1.1, 1.2, 1.3], [2.1, 2.2, 2.3]]
    assert fit["b"][1, 0].tolist() == [2.7, 2.4]
    assert "the 3 they share" in notes(fit)


def test_coda_that_is_cut_short_lacks_its_last_quantities(coda, write, tmp_path):
    write("CODAchain2.txt", (tmp_path / "CODAchain2.txt").read_text()[:-12])
    fit = hyla.load(".")
    assert fit.keys() == ["mu", "b[2]"] and "leaves out b[1]" in notes(fit)


@pytest.fixture
def arviz_json(write):
    effects = np.arange(2 * 20 * 6).reshape(2, 20, 2, 3)
    contents = {
        "posterior": {"r": effects.tolist(), "v": effects[..., 0].tolist()},
        "sample_stats": {"diverging": (effects[..., 0, 0] < 30).tolist()},
        "warmup_posterior": {"r": (-effects[:, :4]).tolist(), "v": effects[:, :4, :, 0].tolist()},
        "dims": {"r": ["site", "term"], "v": ["site"]},
        "coords": {"site": ["x", "y"], "term": [1990, 2000, 2010]},
    }
    return write("fit.json", json.dumps(contents))


def test_arviz_keeps_labels_statistics_and_warmup(arviz_json):
    fit = hyla.load(arviz_json)
    assert fit["r"][0, 0].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (fit["r[y,2000]"][0, 0], fit["v"][0, 0, 1], fit._run.skipped) == (4, 3, 4)
    assert "5 of 40 trajectories diverged" in " ".join(fit.verdict.problems)


def test_draws_go_to_arviz_and_come_back(arviz_json, write):
    pytest.importorskip("h5netcdf")
    fit = hyla.load(arviz_json)
    tree = to_arviz(fit._run)
    assert tree["posterior"]["r"].sel(site="y", term=2000)[0, 0] == 4
    assert tree["posterior"]["v"].sel(site="y")[0, 1] == 9
    assert tree["warmup_posterior"]["r"].shape == (2, 4, 2, 3)
    assert list(tree["sample_stats"].data_vars) == ["diverging"]
    tree.to_netcdf("fit.nc", engine="h5netcdf")
    assert hyla.load("fit.nc").to_json() == fit.to_json()

    tree = to_arviz(hyla.load(write("m.csv", CSV))._run)
    assert tree["posterior"]["theta"][0, 0].values.tolist() == [[11, 12], [21, 22]]
    assert tree["sample_stats"]["diverging"].dtype == bool and "lp" in tree["sample_stats"]


def test_the_missing_extra_is_named(arviz_json, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    for job in (
        lambda: hyla.load(write("fit.nc", "\x89HDF", "latin-1")),
        lambda: to_arviz(hyla.load(arviz_json)._run),
    ):
        with pytest.raises(hyla.InputError, match=r"hyla\[arviz\]"):
            job()


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (
            [p_text(), p_text(heading="Gen\tLnL\talpha")],
            "1, line 2: The columns differ from those of 0: this file lacks TL, and adds alpha",
        ),
        (
            [t_text(), t_text(taxa="abcdf")],
            "1, line 10: The taxa differ from those of 0: this file lacks e, and adds f",
        ),
        ([t_text(), t_text().replace("&U", "&R")], "1: These trees are rooted"),
        ([p_text(), p_text(), t_text()], "parameters of 2 runs (0 and 1), but trees of 1"),
        ([p_text(), CSV], "1: This is CmdStan output, but 0 is MrBayes"),
        ([p_text().replace("-2.100000e+01", "x")], "line 5: 'x' under LnL is not a number"),
        ([p_text().replace(".", ",")], "decimal point"),
        ([p_text().replace("\t-2.100000e+01", "")], "line 5: The line has too few values"),
        ([p_text().replace("\t-2.1", "\t1\t-2.1")], "line 5: The line has 4 values"),
        ([p_text().replace("\n20\t", "\nnan\t")], "line 5: nan under Gen"),
        ([p_text().replace("-1.000000e+00", "x")], "line 3: 'x' under LnL"),
        ([p_text(heading="Gen\tLnL\tTL\tmore")], "line 3: The line has too few values"),
        ([p_text([])], "no complete draw"),
        ([t_text(trees=[AB, AB.replace("5:", "6:")])], "line 11: The tree has the unknown taxon '6'"),
        ([t_text(trees=[AB, AB.replace("5:", "4:")])], "line 11: The tree has 'd' twice"),
        ([t_text(trees=[AB, AB.replace("3:0.1,", "")])], "line 11: The tree lacks 'c'"),
        ([t_text(trees=[AB, AB[1:]])], "line 11: The"),
        ([t_text(trees=[AB, "(" + AB])], "line 11: The brackets"),
        ([t_text(trees=[AB, AB.replace("0.5", "x")])], "line 11: The branch length 'x'"),
        ([t_text(trees=[AB, AB[:-1], AB])], "line 11: The tree does not end in ';'"),
        ([t_text(taxa="aacde")], "line 4: The translate table has a label or a name twice"),
        ([t_text(taxa=["a a", *"bcde"])], "line 4: The translate table is not a list"),
        ([t_text().replace("begin", "[begin")], "line 3: A comment is never closed"),
        ([f"[&W 0.7] {AB}\n[&W 0.3] {AC}"], "line 2: The trees have weights"),
        (["(a b,c,d);"], "in quotes"),
        ([CSV.replace("= sample", "= optimize")], "method 'optimize'"),
        ([CSV.replace("= sample", "= variational")], "method 'variational'"),
        (["1 0.5\n2 0.7\n"], "has no index"),
        (['{"posterior": {"mu": [1, 2]}}'], "not laid out as ArviZ's"),
        (['{"posterior":\n{"mu": [[1, 2'], "line 2: The file is damaged"),
        (["#NEXUS\nbegin data;\nend;\n"], "has no trees"),
        (["height,weight\n1,2\n"], "not a log of draws"),
        ([""], "empty"),
        ([], "nothing to load"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_its_place_and_cause(write, texts, message):
    with pytest.raises(hyla.InputError, match=re.escape(message)):
        hyla.load([write(str(number), text) for number, text in enumerate(texts)])


def test_a_place_that_does_not_name_one_analysis_is_refused(mrbayes, write):
    write("out/y.p", p_text())
    for path, message in [
        ("out", "several analyses: x.nex and y"),
        ("out/z*", "no such"),
        (3, "not the name"),
    ]:
        with pytest.raises(hyla.InputError, match=message):
            hyla.load(path)
