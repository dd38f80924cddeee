"""The check of the tips' dates before a run."""

import numpy as np
import pytest
from helpers import DEMO

import hyla
from hyla.formats.newick import parse_newick
from hyla.phylo.checks.distances import neighbour_joining
from hyla.phylo.checks.root_to_tip import Rootings
from hyla.phylo.checks.temporal_signal import check_dates

OUTBREAK = DEMO / "outbreak.fasta"
ROWS = [line.split(",") for line in (DEMO / "outbreak_dates.csv").read_text().splitlines()[1:]]
DATES = {name: date for name, date, *_ in ROWS}


def checked(alignment, dates, **options):
    return check_dates(hyla.PhyloModel(alignment, "JC", dates=dates, **options).target)


def path_lengths(tree):
    is_below = np.eye(len(tree.parents), len(tree.taxa), dtype=bool)
    for node in tree.postorder()[:-1]:
        is_below[tree.parents[node]] |= is_below[node]
    return np.einsum("n,nij->ij", tree.lengths, is_below[:, :, None] != is_below[:, None])


def test_an_exact_clock_is_recovered_from_its_distances():
    tree = parse_newick("((a:1,(b:4,c:6):2):3,((d:9,e:2):1,f:12):2);")
    depths = np.array([4.0, 9, 11, 12, 5, 14])
    joined = neighbour_joining(path_lengths(tree))
    assert path_lengths(joined) == pytest.approx(path_lengths(tree))
    line = Rootings(joined).line(2000 + depths / 4, np.ones(6, bool))
    assert line.distances == pytest.approx(depths)
    assert line.slope == pytest.approx(4)


def test_true_dates_pass_and_shuffled_ones_do_not():
    assert checked(OUTBREAK, DATES) == ([], [])
    for seed in range(5):
        shuffled = dict(
            zip(DATES, np.random.default_rng(seed).permutation(list(DATES.values())), strict=True)
        )
        assert "no signal" in checked(OUTBREAK, shuffled)[0][0].cause


@pytest.mark.parametrize(
    ("options", "sets_the_scale"),
    [
        ({"clock_rate": 0.003}, True),
        ({"clock_rate": "lognormal(-6, 0.5)"}, True),
        ({"calibrations": {"root": "uniform(12, 16)"}}, True),
        ({"clock_rate": "exponential(1)"}, False),
        ({"clock_rate": "lognormal(-6, 1)"}, False),
        ({"calibrations": {"root": "uniform(12, 1000)"}}, False),
    ],
)
def test_only_a_known_rate_or_age_excuses_dates_with_no_signal(shared, options, sets_the_scale):
    folder = shared / "cases/trust"
    problems, _ = checked(folder / "v20.fasta", folder / "v20_shuffled.csv", **options)
    assert (not problems) == sets_the_scale


def test_a_mistyped_year_is_named_before_the_run_and_in_its_verdict(shared, caplog):
    folder = shared / "cases/trust"
    model = hyla.PhyloModel(folder / "v20.fasta", "JC", dates=folder / "v20_typo.csv")
    fit = hyla.sample(model, generations=500, chains=1, seed=1)
    cause = "t002 is dated 2003.7, about 20 years too early for its sequence, which suggests 2024"
    assert cause in caplog.text and cause in fit.verdict.problems[0]
    assert "longer" not in str(fit.verdict) and "calibration" not in str(fit.verdict)


def test_a_wide_range_mends_a_far_tip(shared):
    folder = shared / "cases/trust"
    dates = dict(line.split(",") for line in (folder / "v20_true.csv").read_text().split()[1:])
    assert checked(folder / "v20.fasta", dates) == ([], [])
    assert checked(folder / "v20.fasta", dates | {"t002": "2003:2024"}) == ([], [])
    [problem], _ = checked(folder / "v20.fasta", dates | {"t002": "2003.7", "t009": "1999.5"})
    assert "t002" in problem.cause and "t009" in problem.cause


@pytest.mark.parametrize(
    ("alignment", "dates"),
    [
        ("rsv.fasta", "rsv_dates.csv"),
        ("zika.fasta", "zika.metadata.csv"),
        ("h3n2_na_200.fasta", "h3n2_na_200.metadata.csv"),
    ],
)
def test_published_dates_pass(shared, alignment, dates):
    assert checked(shared / "phylo/large" / alignment, shared / "phylo/large" / dates) == ([], [])


def test_a_fragment_does_not_make_its_date_look_wrong(shared):
    folder = shared / "cases/trust"
    records = (each.split(maxsplit=1) for each in (folder / "v20.fasta").read_text().split(">")[1:])
    alignment = {name: "".join(sequence.split()) for name, sequence in records}
    for name, sequence in alignment.items():
        fragment = sequence[:60].ljust(len(sequence), "N")
        assert checked(alignment | {name: fragment}, folder / "v20_true.csv") == ([], [])
