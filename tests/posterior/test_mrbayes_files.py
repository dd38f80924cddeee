import re
import shutil
import subprocess
import sys
from dataclasses import replace

import dendropy
import numpy as np
import pytest

from hyla.core.variable import Variable
from hyla.formats.newick import parse_newick
from hyla.posterior.export.mrbayes import parameters, tree_text
from hyla.posterior.export.mrbayes.files import write_mrbayes_files
from hyla.posterior.export.mrbayes.names import taxon_words
from hyla.posterior.export.mrbayes.numerals import joined, rounded, scientific
from hyla.posterior.run import Origin, Run

needs_mrbayes = pytest.mark.skipif(not shutil.which("mb"), reason="MrBayes is not on the PATH")
NUMBER = re.compile(r"-?\d\.\d+e[+-]\d+")
TREE_SUMMARIES = [".con.tre", ".trprobs", ".parts", ".tstat", ".vstat"]


def random_parents(rng, tips):
    """Subtrees are joined at random, so the root and the order of inner nodes are arbitrary."""
    parents, loose = np.full(2 * tips - 2, -1, np.int32), list(range(tips))
    for node in tips + rng.permutation(tips - 2):
        for _ in range(3 if len(loose) == 3 else 2):
            parents[loose.pop(rng.integers(len(loose)))] = node
        loose.append(node)
    return parents


def made_up(runs=2, draws=101, taxa=tuple("abcdefgh"), sets=("",), outgroup=0, **settings):
    """A run whose trees are a few swaps of tips away from one tree."""
    rng, tips = np.random.default_rng(3), len(taxa)
    parents = np.tile(random_parents(rng, tips), (runs, draws, 1))
    for tree in parents.reshape(-1, 2 * tips - 2):
        for _ in range(rng.poisson(1.5)):
            pair = rng.choice(tips, 2, replace=False)
            tree[pair] = tree[pair[::-1]]
    lengths = rng.exponential(0.1, (runs, draws, len(sets), 2 * tips - 2)) * (parents >= 0)[:, :, None]
    shape = (runs, draws)
    columns = {
        "LnL": rng.normal(-900, 3, shape),
        "LnPr": rng.normal(0, 3, shape),
        **{f"TL{label}": lengths[:, :, number].sum(-1) for number, label in enumerate(sets)},
        "heat__": np.ones(shape),
        "alpha{1}": rng.normal(0, 0.1, shape).cumsum(1) + 9,
        "gtrsubmodel{1}": rng.choice([111111, 112212, 121121, 123456], shape, p=[0.02, 0.58, 0.28, 0.12]),
        "k_revmat{1}": rng.integers(1, 7, shape),
        "aamodel{2}": rng.choice([0, 5, 9], shape, p=[0.1, 0.6, 0.3]),
    }
    return Run(
        tuple(Variable(name, role="sampler" if name == "heat__" else "parameter") for name in columns),
        {
            "values": np.stack(list(columns.values()), -1),
            "parents": parents,
            "lengths": lengths.reshape(*shape, len(sets) * (2 * tips - 2)),
        },
        Origin("trees", "x", settings=settings),
        thin=50,
        burnin=0.25,
        taxa=tuple(taxa),
        outgroup=outgroup,
    )


def sample_run(folder, name):
    """MrBayes's own draws. Its generation 0 is the first draw here, so the same ones are kept."""
    texts = [path.read_text() for path in sorted(folder.glob("*.t"))]
    taxa = re.findall(r"(?m)^ +\d+ (\S+)[,;]$", texts[0])
    numbers = [str(tip + 1) for tip in range(len(taxa))]
    trees = [[parse_newick(tree, numbers) for tree in re.findall(r"\[&U\] (.*)", text)] for text in texts]
    draws = {
        "values": np.array([np.loadtxt(path, skiprows=2)[:, 1:] for path in sorted(folder.glob("*.p"))]),
        "parents": np.array([[tree.parents for tree in run] for run in trees]),
        "lengths": np.array([[tree.lengths for tree in run] for run in trees]),
    }
    variables = tuple(map(Variable, rows(folder / f"{name}.run1.p")[0][1:]))
    return Run(variables, draws, Origin("trees", name), thin=100, burnin=0.25, taxa=tuple(taxa))


def rows(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("[ID: ")]


def by_name(path):
    headings, *table = rows(path)
    return {row[0]: dict(zip(headings[1:], row[1:], strict=True)) for row in table}


def assert_same(ours, theirs):
    """The same text, but for one in the last digit of a number, where sums round differently."""
    assert NUMBER.sub("#", ours) == NUMBER.sub("#", theirs)
    for one, other in zip(NUMBER.findall(ours), NUMBER.findall(theirs), strict=True):
        digits, exponent = other.lstrip("-").split("e")
        assert len(one) == len(other)
        assert abs(float(one) - float(other)) < 1.5 * 10.0 ** (int(exponent) + 2 - len(digits)), (one, other)


def table(stem, ending):
    """Without PSRF, and with patterns for IDs, since the order of equally probable splits is arbitrary."""
    lines = rows(stem.with_name(stem.name + ending))
    if "PSRF" in lines[0]:
        column = lines[0].index("PSRF")
        lines[1:] = [[*row[:column], *row[column + 1 :]] for row in lines[1:]]
    if ending in (".parts", ".tstat", ".vstat"):
        patterns = dict(rows(stem.with_name(stem.name + ".parts")))
        for row in lines[1:]:
            row[0] = re.sub(r"\d+(?=\]?$)", lambda number: patterns[number[0]], row[0])
        lines[1:] = sorted(lines[1:])
    return "\n".join(map("\t".join, lines))


def without_notes(path):
    """Comments in words are reduced to their line ends. MrBayes has an ID only after an `mcmc`."""
    text = re.sub(r"\[ID: \d{10}\]\n", "", path.read_text(encoding="utf-8"))
    return re.sub(r"\[[A-Z][^\]]*\]", lambda note: "\n" * note[0].count("\n"), text)


def read_trees(path, namespace=None):
    return dendropy.TreeList.get(
        data=path.read_text(encoding="utf-8"),
        schema="nexus",
        taxon_namespace=namespace,
        rooting="force-unrooted",
        store_tree_weights=True,
    )


def splits(tree):
    return frozenset(split.split_bitmask for split in tree.encode_bipartitions())


def assert_same_tree_summaries(ours, theirs):
    for ending in (".parts", ".tstat", ".vstat"):
        assert_same(table(ours, ending), table(theirs, ending))
    assert_same(*(without_notes(stem.with_name(stem.name + ".con.tre")) for stem in (ours, theirs)))
    paths = [stem.with_name(stem.name + ".trprobs") for stem in (ours, theirs)]
    assert_same(*(re.sub(r"\(.*", "", without_notes(path)) for path in paths))
    namespace = dendropy.TaxonNamespace()
    one, other = ({splits(tree): tree.weight for tree in read_trees(path, namespace)} for path in paths)
    assert one == other


def test_numbers_are_those_of_printf():
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-290, 300, 20_000)
    values[:10] = [0, 1, -10, 0.1, 1e-5, 9.9999996, 0.99999994, np.inf, -np.inf, np.nan]
    texts = [f"{value:.6e}" for value in values]
    assert joined(np.array(b" "), scientific(values[None])) == ["".join(" " + text for text in texts)]
    np.testing.assert_allclose(rounded(values), np.array(texts, float), rtol=1e-15)
    assert joined(np.array(b""), scientific(np.array([[5e-324]]))) == ["0.000000e+00"]


@pytest.mark.parametrize("name", ["primates", "DS1"])
def test_summaries_equal_those_of_the_sample_runs(shared, tmp_path, name):
    folder = shared / f"phylo/reference/{name}-run"
    paths = write_mrbayes_files(sample_run(folder, name), tmp_path)
    assert {path.name for path in paths} == {path.name for path in folder.glob(f"{name}.*")} - {
        f"{name}.mcmc"
    }
    assert len({re.match(r"(#NEXUS\n)?(\[ID: \d{10}\]\n)", path.read_text())[2] for path in paths}) == 1
    for ending in (".pstat", ".lstat"):
        assert_same(table(tmp_path / name, ending), table(folder / name, ending))
    assert_same_tree_summaries(tmp_path / name, folder / name)
    places = (tmp_path, folder)
    ours, theirs = ([row[1:] for row in rows(place / f"{name}.run2.p")] for place in places)
    assert ours == theirs
    ours, theirs = (re.sub(r"gen\.\d+|\(.*", "", without_notes(place / f"{name}.run2.t")) for place in places)
    assert ours == theirs


def test_psrf_is_the_ordinary_one(shared, tmp_path):
    write_mrbayes_files(sample_run(shared / "phylo/reference/primates-run", "primates"), tmp_path)
    assert float(by_name(tmp_path / "primates.pstat")["pinvar"]["PSRF"]) == pytest.approx(1.155, abs=5e-4)


@needs_mrbayes
@pytest.mark.parametrize(
    ("options", "commands"),
    [
        ({}, "sump; sumt;"),
        ({"runs": 1, "outgroup": 3, "has_hpd": False}, "outgroup 4; sump hpd=no; sumt hpd=no;"),
        (
            {"runs": 3, "sets": ["{1,3}", "{2}"], "least_frequency": 0.2},
            "sump; sumt ntrees=2 minpartfreq=0.2;",
        ),
        (
            {"draws": 803, "has_all_compatible": True, "is_simple": True, "least_frequency": 0},
            "sump; sumt contype=allcompat conformat=simple minpartfreq=0;",
        ),
    ],
)
def test_mrbayes_reads_the_samples_and_gives_the_same_summaries(tmp_path, options, commands):
    run = made_up(taxa=["Homo sapiens", "a-1", "b.2", "c+d", "17", "e_f", "g", "h"], **options)
    extra = np.random.default_rng(1).gamma(2, size=(run.runs, run.length, 2))
    write_mrbayes_files(run, tmp_path, (["r(1)", "p(A){2@my clade}"], extra.__getitem__))
    matrix = "\n".join(f"{taxon.replace(' ', '_')} ACGT" for taxon in run.taxa)
    commands = re.sub(r"sum[pt]", rf"\g<0> filename=x outputname=mb nruns={run.runs}", commands)
    (tmp_path / "commands.nex").write_text(
        f"#NEXUS\nbegin data; dimensions ntax=8 nchar=4; format datatype=dna; matrix\n{matrix}\n; end;\n"
        f"begin mrbayes; set autoclose=yes nowarnings=yes; {commands} end;\n"
    )
    done = subprocess.run(["mb", "commands.nex"], cwd=tmp_path, input=b"", capture_output=True, timeout=60)
    assert b"Error" not in done.stdout, done.stdout[-2000:].decode()
    for ending in (".pstat", ".lstat", ".mstat"):
        assert_same(table(tmp_path / "x", ending), table(tmp_path / "mb", ending))
    for tree in [".tree1", ".tree2"] if "sets" in options else [""]:
        assert_same_tree_summaries(tmp_path / f"x{tree}", tmp_path / f"mb{tree}")


def test_dendropy_gets_the_same_trees_splits_and_consensus(tmp_path, monkeypatch):
    monkeypatch.setattr(tree_text, "_NODES_AT_ONCE", 100)
    run = made_up(outgroup=5)
    write_mrbayes_files(run, tmp_path)
    namespace = dendropy.TaxonNamespace(run.taxa)
    files = [read_trees(tmp_path / f"x.run{number}.t", namespace) for number in (1, 2)]
    assert [tree.label for tree in files[0]] == [f"gen.{50 * draw}" for draw in range(1, 102)]
    kept = dendropy.TreeList([tree for trees in files for tree in trees[25:]], taxon_namespace=namespace)
    assert {tree.seed_node.child_nodes()[2].taxon.label for tree in kept} == {"f"}

    found = kept.split_distribution()
    lengths = found.split_edge_lengths
    probabilities = {row[0]: float(row[3]) for row in rows(tmp_path / "x.tstat")[1:]}
    for number, pattern in rows(tmp_path / "x.parts")[1:]:
        side = [taxon for taxon, mark in zip(run.taxa, pattern, strict=True) if mark != pattern[0]]
        mask = namespace.taxa_bitmask(labels=side)
        assert found[mask] == pytest.approx(probabilities.get(number, 1), rel=1e-6)
        assert lengths[mask] == pytest.approx(run.trees.branch_lengths(side), rel=1e-6)
    assert splits(read_trees(tmp_path / "x.con.tre", namespace)[0]) == splits(kept.consensus(min_freq=0.5))


def test_a_split_in_exactly_half_of_the_trees_is_in_the_consensus(tmp_path):
    run = made_up(draws=1, taxa="abcd", is_simple=True)
    run.draws["parents"][:, 0] = [[4, 4, 5, 5, -1, 4], [4, 5, 4, 5, -1, 4]]
    write_mrbayes_files(run, tmp_path)
    assert (tmp_path / "x.con.tre").read_text().count(")0.500:") == 1


def test_models_are_numbered_in_the_samples_and_named_in_the_summary(tmp_path):
    run = made_up()
    write_mrbayes_files(run, tmp_path)
    headings, *draws = rows(tmp_path / "x.run1.p")
    assert headings == ["Gen", *(name for name in run.columns if name != "heat__")]
    written = zip(run.draws["values"][0, :, -3], (row[-3] for row in draws), strict=True)
    assert {(112212, "26"), (123456, "202")} <= set(written)
    assert list(by_name(tmp_path / "x.pstat")) == ["TL", "alpha{1}", "k_revmat{1}"]
    assert [row[0] for row in rows(tmp_path / "x.mstat")[3:]] == [
        *(f"gtrsubmodel{{1}}[{model}]" for model in (112212, 121121, 123456)),
        *(f"aamodel{{2}}[{model}]" for model in ("Wag", "Blosum", "Poisson")),
    ]


def test_unlinked_lengths_have_files_of_their_own(tmp_path):
    run = made_up(runs=1, sets=["{1}", "{2,3}"], stem="y")
    endings = [f".tree{number}{ending}" for number in (1, 2) for ending in [".t", *TREE_SUMMARIES]]
    paths = write_mrbayes_files(run, tmp_path)
    assert {path.name for path in paths} == {
        "y" + end for end in [".p", ".pstat", ".lstat", ".mstat", *endings]
    }
    assert "[Param: tree{2,3}]" in (tmp_path / "y.tree2.t").read_text()
    totals = [tree.length() for tree in read_trees(tmp_path / "y.tree2.t")]
    assert totals == pytest.approx(run.draws["values"][0, :, run.columns["TL{2,3}"]], rel=1e-6)
    mean = float(by_name(tmp_path / "y.tree2.vstat")["length{2,3}[1]"]["Mean"])
    assert mean == pytest.approx(run.kept("lengths")[0, :, 14].mean(), rel=1e-6)


@pytest.mark.parametrize(
    ("draws", "changes"), [(9, {"origin": Origin("stones", "x")}), (9, {"tuning": 10_000}), (0, {})]
)
def test_stepping_stones_and_runs_without_kept_draws_get_only_samples(tmp_path, draws, changes):
    run = replace(made_up(draws=draws), **changes)
    write_mrbayes_files(run, tmp_path, (["r(1)"], lambda _: np.ones((draws, 1))))
    assert {path.name for path in tmp_path.iterdir()} == {f"x.run{n}.{end}" for n in (1, 2) for end in "pt"}
    assert len(rows(tmp_path / "x.run2.p")) - 1 == len(read_trees(tmp_path / "x.run2.t")) == draws


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("draws", [1, 2, 3, 40])
def test_short_runs_and_columns_that_do_not_vary(tmp_path, draws):
    run = made_up(draws=draws, taxa="abc", has_all_compatible=True)
    write_mrbayes_files(run, tmp_path, (["fixed", "endless"], lambda _: np.tile([0.1, np.inf], (draws, 1))))
    found = by_name(tmp_path / "x.pstat")
    assert list(found["fixed"].values()) == [
        "1.000000e-01",
        "0.000000e+00",
        *["1.000000e-01"] * 3,
        *["NA"] * 3,
    ]
    assert found["endless"]["Variance"] == "NA"
    assert len(read_trees(tmp_path / "x.con.tre")[0].leaf_nodes()) == 3


def test_many_extra_columns_are_thinned_but_keep_exact_means(tmp_path, monkeypatch):
    monkeypatch.setattr(parameters, "_MOST_HELD", 1000)
    monkeypatch.setattr(parameters, "BATCH", 300)
    run = replace(made_up(draws=700), tuning=10_000)
    values, calls = np.random.default_rng(2).gamma(2, size=(2, 700, 5)).round(4), []

    def one_buffer(number):
        calls.append(number)
        buffer = np.empty(5)
        for row in values[number]:
            buffer[:] = row
            yield buffer

    write_mrbayes_files(run, tmp_path, ([f"r({site})" for site in range(5)], one_buffer))
    assert calls == [0, 1]
    assert np.loadtxt(tmp_path / "x.run2.p", skiprows=2)[:, -5:].tolist() == values[1].tolist()
    found, kept = by_name(tmp_path / "x.pstat")["r(4)"], values[:, 200:, 4]
    assert float(found["Mean"]) == pytest.approx(kept.mean(), rel=1e-6)
    assert float(found["Variance"]) == pytest.approx(kept.var(ddof=1), rel=1e-6)
    assert float(found["Median"]) == np.sort(kept[:, ::5], axis=None)[100]


def test_awkward_names_stay_distinct_and_inside_their_quotes(tmp_path):
    words = {
        "Homo sapiens": "Homo_sapiens",
        "a b": "'a b'",
        "a_b": "'a_b'",
        "it's": "'it''s'",
        "Rhinella ñandú": "'Rhinella ñandú'",
        "x [1]": "'x (1)_2'",
        "x (1)": "'x (1)'",
        "Pan": "Pan",
        "pan": "pan_3",
        "pan_2": "pan_2",
        "y';\nend;[": "'y''; end;('",
        "2": "2",
    }
    assert taxon_words(list(words)) == list(words.values())
    labels = ["Homo sapiens", "a b", "a_b", "it's", "Rhinella ñandú", "x (1)_2", "x (1)", "Pan", "pan 3"]
    for path in write_mrbayes_files(made_up(draws=4, taxa=list(words)), tmp_path):
        assert b"\r" not in path.read_bytes()
        if path.suffix in (".t", ".tre", ".trprobs"):
            trees = read_trees(path)
            assert trees.taxon_namespace.labels() == [*labels, "pan 2", "y'; end;(", "2"]
            assert len(trees[0].leaf_nodes()) == len(words)


@pytest.mark.parametrize(("stem", "name"), [("../up", "up"), (r"C:\a\b.nex", "b.nex"), ("..", "trees")])
def test_files_stay_in_their_folder(tmp_path, stem, name):
    paths = write_mrbayes_files(made_up(draws=4, stem=stem), tmp_path)
    assert set(paths) == set(tmp_path.glob(f"{name}.*"))


def test_a_tall_ladder_needs_no_recursion(tmp_path):
    run = made_up(runs=1, draws=2, taxa=[f"t{tip}" for tip in range(1100)])
    run.draws["parents"][:] = [1100, *range(1100, 2198), 2197, *range(1101, 2198), -1]
    write_mrbayes_files(run, tmp_path)
    for ending in (".t", ".con.tre", ".trprobs"):
        text = (tmp_path / f"x{ending}").read_text().splitlines()[-2]
        assert len(parse_newick(text.split(" = ")[-1]).parents) == 2198


def test_neither_pandas_nor_scipy_is_imported():
    code = (
        "import sys, hyla.posterior.export.mrbayes.files; assert not {'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
