"""From a model or a MrBayes block to its description, its plan and its files."""

import pickle
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from phylo.checks import SIX_TAXA

import hyla
from hyla.core.errors import InputError
from hyla.phylo.model import PhyloModel

GTR_RATES = ["r(A<->C)", "r(A<->G)", "r(A<->T)", "r(C<->G)", "r(C<->T)", "r(G<->T)"]
FREQUENCIES = ["pi(A)", "pi(C)", "pi(G)", "pi(T)"]


@pytest.fixture
def with_block(tmp_path):
    """A model from a file whose MrBayes commands start on line 10."""

    def build(commands, **options):
        rows = "\n".join(f"{name} {sequence}" for name, sequence in SIX_TAXA.items())
        path = tmp_path / "six.nex"
        path.write_text(
            f"#NEXUS\nbegin data; dimensions ntax=6 nchar=5; matrix\n{rows};end;\n"
            f"begin mrbayes;\n{commands}\nend;"
        )
        return PhyloModel(path, **options)

    return build


def described(model):
    return dict(re.split(r":\s+", line, maxsplit=1) for line in model.describe().splitlines())


@pytest.mark.parametrize(
    ("text", "name", "columns"),
    [
        ("jc69", "JC", []),
        ("JC+F", "F81", FREQUENCIES),
        ("F81+I", "F81+I", [*FREQUENCIES, "pinvar"]),
        ("K2P + G8", "K80+G8", ["kappa", "alpha"]),
        ("HKY{2e+1}+G+I{0}", "HKY+I+G4", [*FREQUENCIES, "alpha"]),
        ("GTR+FQ", "SYM", GTR_RATES),
        ("GTR+I+G", "GTR+I+G4", [*GTR_RATES, *FREQUENCIES, "alpha", "pinvar"]),
        ("GTR{1/8/1/1/9}+F{0.3,0.3,0.1,0.3}+I{0.1}+G4{0.6}", "GTR+I+G4", []),
    ],
)
def test_what_has_no_braces_is_sampled(text, name, columns):
    model = PhyloModel(SIX_TAXA, text)
    assert described(model)["Model"] == name
    variables = model.sampler().variables
    assert [variable.name for variable in variables] == ["LnL", "LnPr", "TL", *columns]
    assert [variable.role for variable in variables[:3]] == ["derived", "derived", "parameter"]


def test_defaults_with_and_without_a_block(with_block):
    assert described(PhyloModel(SIX_TAXA))["Model"] == "GTR+G4, the default, since no model was given"
    lines = described(with_block("mcmc;"))
    assert lines["Model"] == "F81, from the MrBayes block"
    assert lines["Branch lengths"] == "tree length Gamma(shape 1, rate 0.1), shares Dirichlet(1)"


def test_a_block_is_obeyed(with_block):
    model = with_block("""
        LSET applyto = (all) Nst = 6 rates=invg [gamma] ngammacat=5;
        prset revmat=fixed(1, 2, 1, 1, 2, 1) statefreq = dir(2) shapepr=Uniform(0.1,50)
              pinvarpr=fixed(0.2) brlensp = Unconstrained : Exp(100.0);
        outgroup C;
        mcmcp ngen=5e4 nrun=3 nchains=2 temp=0.2;
        mcmc samplefreq=25;
        sump burninfrac=0.4; sumt;""")
    assert described(model) == {
        "Data": "6 taxa, 5 sites of DNA, 5 site patterns",
        "Model": "GTR+I+G5, from the MrBayes block",
        "Exchange rates": "fixed at 0.125, 0.25, 0.125, 0.125, 0.25, 0.125",
        "Frequencies": "Dirichlet(0.5, 0.5, 0.5, 0.5)",
        "Shape of the rates across sites": "Uniform(0.1, 50)",
        "Invariable share (pinvar)": "fixed at 0.2",
        "Topology": "uniform on unrooted trees, drawn from c",
        "Branch lengths": "each Exponential(rate 100)",
    }
    plan = model.sampler().plan
    assert (plan.steps, plan.max_steps, plan.runs, plan.heats) == (50_000, 50_000, 3, 2)
    assert (plan.temp, plan.thin, plan.burnin, plan.tuning) == (0.2, 25, 0.4, 12_500)


def test_empirical_frequencies(with_block):
    shares = ",".join(str("".join(SIX_TAXA.values()).count(base) / 30) for base in "ACGT")
    tree = "((a:0.1,b:0.2):0.1,c:0.3,(d:0.1,(e:0.2,f:0.1):0.1):0.2);"
    expected = PhyloModel(SIX_TAXA, f"F81+F{{{shares}}}").log_likelihood(tree)
    assert with_block("prset statefreqpr=fixed(empirical);").log_likelihood(tree) == pytest.approx(expected)


def test_settings_of_the_run(with_block):
    counted = with_block("mcmc ngen=9900 samplefreq=100; sumt relburnin=no burnin=10;")
    assert counted.sampler().plan.burnin == 0.1
    assert with_block("mcmc data=no;").sampler().target.prior_only
    plan = with_block("mcmc ngen=10000000 stoprule=yes;").sampler().plan
    assert plan.steps < plan.max_steps == 10_000_000
    assert with_block("outgroup 4; quit; nonsense;").outgroup == 3


def test_options_override_the_block_and_say_so(with_block, caplog):
    model = with_block("outgroup b; mcmc ngen=1000 nruns=3;", outgroup="f")
    plan = model.sampler(generations=8000, runs=3).plan
    assert (model.outgroup, plan.steps, plan.runs) == (5, 8000, 3)
    assert "generations=8000 overrides" in caplog.text
    assert "runs=" not in caplog.text


def test_subsets_are_described_with_what_they_share(with_block):
    lines = described(
        with_block("partition p = 2: 1-2, 3-5; set partition=p; lset nst=2; unlink tratio=(all);")
    )
    assert lines["Subset 2"].endswith("HKY; 3 sites of DNA, 3 site patterns")
    assert lines["Transition ratio (kappa)"].endswith("; one for each of {1} {2}")
    assert lines["Frequencies"].endswith("; one for {1,2}")


def test_each_analysis_writes_mrbayes_files_in_its_own_folder(with_block, tmp_path):
    model = with_block("""mcmc ngen=2000 samplefreq=10 filename=../../first; sumt outputname=trees;
        lset nst=2; ss ngen=2200 samplefreq=10 nsteps=10 filename=second;""")
    fit = hyla.sample(model, seed=1, out=tmp_path / "run", quiet=True)
    assert ["kappa" in each for each in (*fit.earlier, fit)] == [False, True]
    assert fit.log_evidence < 0
    written = {path.relative_to(tmp_path / "run").as_posix() for path in tmp_path.glob("run/*/*")}
    assert written >= {f"analysis1/{name}" for name in ("first.run2.t", "first.pstat", "trees.con.tre")}
    assert written >= {"analysis2/second.ss", "analysis2/second.run1.p"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "six.nex"]


def test_with_no_length_a_job_may_be_extended():
    plan = PhyloModel(SIX_TAXA).sampler().plan
    assert (plan.runs, plan.heats) == (2, 4)
    assert 4 * plan.tuning <= plan.steps < plan.max_steps


@pytest.mark.parametrize(
    "options",
    [{"runs": 0}, {"chains": 1.5}, {"temp": -1}, {"burnin": 25}, {"generations": 10, "samplefreq": 100}],
    ids=str,
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        PhyloModel(SIX_TAXA).sampler(**options)


def test_a_short_run_on_a_large_tree_proposes_parameters_more_often():
    model = PhyloModel({f"t{number}": "ACGT" for number in range(100)})
    assert model.sampler(generations=50_000).mix.period == 50
    assert model.sampler(generations=1_000_000).mix.period == 4 * 100 - 6


def test_too_few_taxa():
    with pytest.raises(InputError, match="3 taxa or more"):
        PhyloModel({"a": "AC", "b": "AG"}).sampler()


def test_a_model_can_be_built_again_from_its_sources():
    model = PhyloModel({"Hyla arborea": "ACG-", "rã": "ACRT", "c": "TCGT"}, "HKY+I", outgroup="rã")
    assert PhyloModel.from_sources(model.sources()).describe() == model.describe()


def test_the_sources_stand_for_files_that_are_gone(with_block, tmp_path):
    with_block("")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/six.nex").write_text("#NEXUS\nbegin mrbayes; lset nst=2; end;")
    (tmp_path / "options.json").write_text("execute six.nex\nmcmc\nexecute more/six.nex\nmcmc")
    second = PhyloModel(tmp_path / "options.json").analyses[1]
    shutil.rmtree(tmp_path)
    again = pickle.loads(pickle.dumps(second))
    assert described(again)["Model"].startswith("HKY")
    assert again.sources() == second.sources()


def test_describing_a_model_loads_nothing_heavy():
    program = """
import sys
from hyla.phylo.model import PhyloModel
PhyloModel({"a": "AC", "b": "AG", "c": "AT"}).describe()
print([name for name in ("numba", "pandas", "scipy") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


@pytest.mark.slow
def test_every_wild_file_runs_unless_it_is_wrong_or_has_a_species_tree(shared, tmp_path):
    refused, wild = set(), shared / "phylo/wild"
    for path in sorted([*wild.glob("nexus/**/*.nex"), *wild.glob("alignments/*")]):
        try:
            fit = hyla.sample(PhyloModel(path), generations=1020, out=tmp_path / path.name, quiet=True)
            assert np.isfinite(fit["LnL"]).all()
        except InputError as error:
            refused |= set() if "species trees" in error.cause else {path.stem}
    assert refused == {"issr_plus_12s", "zoopagales_18s", "genbank_headers_coi"}


def test_a_very_long_run_tunes_for_a_limited_time():
    model = PhyloModel({"a": "AC", "b": "AG", "c": "CC", "d": "CT"}, "JC")
    assert model.sampler(generations=10**10).plan.tuning == 5000 * (4 * 4 - 6)
