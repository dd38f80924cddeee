"""Doubt is neither lost on the way from trees to a regression, nor dropped with a log's lines."""

import numpy as np
import pytest

import hyla
from hyla.formula.phylogeny.reading import read_trees

ALIGNMENT = {"alpha": "ACGTACGTAC", "beta": "ACGTACGAAC", "gamma": "ACCTACGTAC", "delta": "ACGTTCGTAC"}
TRAITS = {"y": [1.0, 1.4, 2.9, 2.1, 1.2, 1.5, 3.1, 2.0], "sp": [*ALIGNMENT] * 2}


def is_trusted(trees):
    return read_trees(trees, None, 2, None).is_trusted


@pytest.mark.parametrize(("generations", "expected"), [(100, False), (None, True)])
def test_trees_bring_their_verdict_by_every_route(tmp_path, generations, expected):
    fit = hyla.sample(hyla.PhyloModel(ALIGNMENT, "JC"), generations=generations, seed=1, out=tmp_path / "run")
    assert fit.verdict.converged == expected
    exported = fit.export(tmp_path / "export")
    routes = (
        fit,
        fit.trees,
        fit.trees.consensus(),
        tmp_path / "run",
        tmp_path / "run/alignment.run1.t",
        list(fit.trees),
        exported[-1],
        tmp_path / "export",
    )
    assert [is_trusted(each) for each in routes] == [expected] * len(routes)


def test_a_regression_on_untrusted_trees_is_not_trusted(tmp_path):
    trees = hyla.sample(hyla.PhyloModel(ALIGNMENT, "JC"), generations=100, seed=1)
    model = hyla.FormulaModel("y ~ (1 | gr(sp, cov = tree))", TRAITS, trees=trees, max_trees=1)
    hyla.sample(model, seed=1, out=tmp_path)
    assert "trees are from a run that could not be trusted" in hyla.load(tmp_path).verdict.problems[0]


def tree_log(path, *topologies):
    lengths = np.random.default_rng(len(path.name)).uniform(1, 2, 200)
    lines = [
        f"tree STATE_{100 * step} = {topology.format(length)};"
        for topology in topologies
        for step, length in enumerate(lengths * (1 + len(topology) / 1e4))
    ]
    path.write_text("\n".join(["#NEXUS", "begin trees;", *lines, "end;"]))
    return path


AB, AC = "((a:{0},b:{0}):1,(c:1,d:1):1)", "((a:{0},c:{0}):1,(b:1,d:1):1) "


def test_other_programs_chains_must_agree(tmp_path):
    one, same, other = (
        tree_log(tmp_path / name, each)
        for name, each in (("a.trees", AB), ("bb.trees", AB), ("ccc.trees", AC))
    )
    assert is_trusted([one, same])
    assert not is_trusted([one, other])
    assert not is_trusted(tree_log(tmp_path / "joined.trees", AB, AC))


def test_joined_logs_are_the_runs_that_they_hold(shared):
    folder = shared / "cases/logs"
    joined, apart = hyla.load(folder / "joined.log"), hyla.load(folder / "run1.log", folder / "run2.log")
    assert joined.summary().equals(apart.summary())
    assert joined.summary().loc["rate", "rhat"] == pytest.approx(1.83, abs=0.005)
    trees = hyla.load(folder / "joined.trees")
    assert trees.trees.contains(["A", "B"]).mean() == 0.5
    for fit in (joined, trees):
        assert not fit.verdict.converged
        assert "long" not in fit.verdict.advice


DRAWS = np.random.default_rng(1).normal(size=(2, 40)) + np.array([[0], [5]])
STEPS = [(chain, step) for chain in range(2) for step in range(40)]
LAYOUTS = {
    "joined": ("state,x", STEPS, "{step},{x}"),
    "a chain column": ("iteration,chain,x", STEPS, "{step},{chain},{x}"),
    "chains in turn": ("iteration,chain,x", sorted(STEPS, key=lambda each: each[1]), "{step},{chain},{x}"),
    "sorted by value": ("step,walker,x", sorted(STEPS, key=DRAWS.__getitem__), "{step},{chain},{x}"),
    "steps that go on": ("iteration,chain,x", STEPS, "{row},{chain},{x}"),
    "the chain first, in words": ("chain,draw,x", STEPS, "chain:{chain},{step},{x}"),
    "R's posterior": ('"","x",".chain",".iteration",".draw"', STEPS, '"{row}",{x},{chain},{step},{row}'),
    "no steps": ("x,chain", STEPS, "{x},{chain}"),
    "joined, with rounded steps": ("state,x", STEPS, "{huge:.1e},{x}"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_two_chains_keeps_every_draw(tmp_path, layout):
    heading, order, line = LAYOUTS[layout]
    rows = (
        line.format(chain=chain + 1, step=step, row=row, huge=1e6 + 25_000 * step, x=DRAWS[chain, step])
        for row, (chain, step) in enumerate(order)
    )
    (tmp_path / "x.csv").write_text("\n".join([heading, *rows, ""]))
    fit = hyla.load(tmp_path / "x.csv", burnin=0)
    assert fit.keys() == ["x"]
    assert fit["x"].tolist() == DRAWS.tolist()


def test_joined_files_of_cmdstan_are_chains(tmp_path):
    files = ["\n".join(["# stan_version_major = 2", "lp__,x", *(f"0,{x}" for x in own), ""]) for own in DRAWS]
    (tmp_path / "x.csv").write_text("".join(files))
    assert hyla.load(tmp_path / "x.csv")["x"].tolist() == DRAWS.tolist()


def test_chains_in_turn_with_no_names_are_refused(tmp_path):
    rows = (f"{step},{DRAWS[chain, step]}\n" for step in range(40) for chain in range(2))
    (tmp_path / "x.log").write_text("".join(["state,x\n", *rows]))
    with pytest.raises(hyla.InputError, match=r"line 3: .*several chains in turn"):
        hyla.load(tmp_path / "x.log")


def test_what_a_longer_run_did_past_the_cut_still_counts(tmp_path):
    random = np.random.default_rng(1)
    for shift, is_sound in ((0, True), (3, False)):
        for name, values in (
            ("a", random.normal(size=1500)),
            ("b", random.normal(np.repeat([0, shift], 1500))),
        ):
            (tmp_path / f"{name}.log").write_text(
                "".join(["state,x\n", *(f"{k},{x}\n" for k, x in enumerate(values))])
            )
        assert hyla.load(tmp_path / "a.log", tmp_path / "b.log").verdict.converged == is_sound


def test_rounding_is_no_movement_and_a_gap_has_its_line(shared):
    fit = hyla.load(shared / "cases/logs/noise.log")
    assert fit.verdict.converged
    assert fit.summary().loc["sum", "sd"] == 0
    assert "gap on line 602" in fit.verdict.notes[0]


def test_decimal_commas_in_a_tree_are_refused(shared):
    path = shared / "cases/logs/one.nwk"
    for read in (lambda: hyla.load(path), lambda: read_trees(path.read_text(), None, None, None)):
        with pytest.raises(hyla.InputError, match="0,0169 has a decimal comma"):
            read()


@pytest.mark.parametrize(
    ("first", "second", "shape"),
    [
        (range(1000), range(1, 3000), (2, 1000)),  # the second run lost its first line
        (range(1000), range(900, 3000), (1, 3000)),  # a restart
        (range(250), range(100, 9000), (1, 9000)),  # a restart from an early checkpoint
        (range(30), range(3000), (1, 3000)),  # a false start
    ],
)
def test_a_restart_is_told_from_a_second_run(tmp_path, first, second, shape):
    rows = (f"{step},{np.sin(row)}\n" for row, step in enumerate([*first, *second]))
    (tmp_path / "x.log").write_text("".join(["state,x\n", *rows]))
    assert hyla.load(tmp_path / "x.log", burnin=0)["x"].shape == shape
