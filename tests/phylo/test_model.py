"""Models by name, the MrBayes block, and the options of a run."""

import re
import subprocess
import sys

import pytest
from phylo.checks import SIX_TAXA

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


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("GRT+G", "does not support the model 'GRT'"),
        ("LG+G", "does not support the model 'LG'"),
        ("GTR+R4", r"does not support '\+R4'"),
        ("GTR+G+G", "twice"),
        ("GTR+", "cannot be read"),
        ("HKY{two}", "cannot be read"),
        ("HKY{2,5}", "point for decimals"),
        ("GTR{1,2,3}", "relative to GT"),
        ("JC{1}", "no rates"),
        ("F81+F{1,1,1,1}", "sum to 4"),
        ("JC+I{1}", "not a share"),
        ("JC+G{-1}", "above zero"),
        ("JC+G{nan}", "above zero"),
        ("JC+G1", "too few"),
    ],
)
def test_a_bad_model_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        PhyloModel(SIX_TAXA, text)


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
        "Base frequencies": "Dirichlet(0.5, 0.5, 0.5, 0.5)",
        "Gamma shape (alpha)": "Uniform(0.1, 50)",
        "Invariable share (pinvar)": "fixed at 0.2",
        "Topology": "uniform on unrooted trees, drawn from c",
        "Branch lengths": "each Exponential(rate 100)",
    }
    plan = model.sampler().plan
    assert (plan.steps, plan.max_steps, plan.runs, plan.heats) == (50_000, 50_000, 3, 2)
    assert (plan.temp, plan.thin, plan.burnin, plan.tuning) == (0.2, 25, 0.4, 12_500)


def test_empirical_frequencies(with_block):
    frequencies = described(with_block("prset statefreqpr=fixed(empirical);"))["Base frequencies"]
    counts = ["".join(SIX_TAXA.values()).count(base) / 30 for base in "ACGT"]
    assert frequencies == "fixed at " + ", ".join(f"{count:.6g}" for count in counts)


def test_settings_of_the_run(with_block):
    counted = with_block("mcmc ngen=9900 samplefreq=100; sumt relburnin=no burnin=10;")
    assert counted.sampler().plan.burnin == 0.1
    assert with_block("mcmc data=no;").sampler().target.prior_only
    plan = with_block("mcmc ngen=10000000 stoprule=yes;").sampler().plan
    assert plan.steps < plan.max_steps == 10_000_000
    assert with_block("outgroup 4; quit; nonsense;").outgroup == 3


@pytest.mark.parametrize(
    ("commands", "note"),
    [
        ("prset shapepr=exp(2);", "line 10: 'shapepr=exp(2)' has no effect: F81 has no such parameter"),
        ("mcmc;\nsumt burnin=500;", "line 11: As in MrBayes, 'burnin=500' has no effect without"),
        ("mcmc;\nlset nst=6;", "line 11: 'lset' comes after 'mcmc'"),
        ("constraint frogs = a b;", "line 10: The constraint has no effect"),
        (
            "lset nst=6;\npartition one=1:all;\nset partition=one;",
            "line 12: As in MrBayes, 'set partition' undoes",
        ),
        ("set seed=5;", "--seed"),
        ("mcmc; end;\nbegin mrbays; lset nst=6;", "line 11: The block 'mrbays' is skipped"),
        (
            "mcmc; end;\nbegin assumptions; exset * bad = 1-2;",
            "line 11: As in MrBayes, 'exset' has no effect",
        ),
        ("unlink shape=(all); prset ratepr=variable;", "with no clock: unlink, ratepr"),
        ("set usebeagle=yes; log start; mcmc printfreq=10;", "MrBayes itself: usebeagle, log, printfreq"),
        ("sump burninfrac=0.1; sumt burninfrac=0.3;", "both get the larger, 30%"),
    ],
)
def test_a_setting_with_no_effect_is_named(with_block, caplog, commands, note):
    assert described(with_block(commands))["Model"].startswith("F81,")
    assert note in caplog.text


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("preset shapepr=exp(1);", "no command 'preset'.\nDid you mean 'prset'"),
        ("sum;", "'sum' is ambiguous"),
        ("sump burning=25;", "Did you mean 'burnin'"),
        ("lset rates=gama;", "Did you mean 'gamma'"),
        ("lset nst=3;", "Choose from 1, 2, 6, mixed"),
        ("lset nst;", "no value"),
        ("lset nst=6 mcmc;", "missing ';'"),
        ("lset nst=mixed;", "does not support averaging over models"),
        ("lset nucmodel=codon;", "does not support codon models"),
        ("lset covarion=yes;", "covarion=yes"),
        ("lset rates=lnorm;", "rates=lnorm"),
        ("lset applyto=(2) nst=6;", "no partition is set"),
        ("partition p = 2: 1-2, 3-5; set partition=p;", "does not support partitions"),
        ("partition p = 2: 1-2, 3-5; set partition=2;", "does not support partitions"),
        ("set partition=genes;", "names no partition"),
        ("prset brlenspr=clock:uniform;", "does not support clock trees"),
        ("prset brlenspr=unconstrained;", "names no distribution"),
        ("prset topologypr=constraints(frogs);", "does not support constraints"),
        ("prset shapepr=exp(0,5);", "too few or too many"),
        ("prset shapepr=exp(-1);", "valid number"),
        ("prset shapepr=uniform(5,1);", "no possible value"),
        ("prset shapepr=exp(1;", "brackets"),
        ("prset pinvarpr=fixed(1);", "not a share"),
        ("prset statefreqpr=fixed(1,2,3,4);", "sums to 10"),
        ("exclude 1-2;", "does not support the command 'exclude'"),
        ("delete a;", "does not support the command 'delete'"),
        ("ss;", "does not support the command 'ss'"),
        ("outgroup g;", "not in the alignment"),
        ("mcmc; mcmc;", "second 'mcmc'"),
        ("mcmc ngen=0;", "out of range"),
        ("mcmc ngen=1,000,000;", "without separators"),
        ("mcmc ngen=1.000.000;", "without separators"),
        ("mcmc ngen=100.000;", "without separators"),
        ("mcmc temp=0,2;", "point for decimals"),
        ("sump burninfrac=25;", "discard every sample"),
        ("mcmc ngen=1000 samplefreq=100; sump relburnin=no burnin=250;", "discard all 11 samples"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_at_its_line(with_block, commands, message):
    with pytest.raises(InputError, match=message) as caught:
        with_block(f"set autoclose=yes;\n{commands}")
    assert caught.value.file.endswith("six.nex")
    assert caught.value.line == 11


def test_options_override_the_block_and_say_so(with_block, caplog):
    commands = """partition p=2:1-2,3-5; set partition=p; lset applyto=(2) nst=mixed; outgroup b;
        prset brlenspr=unconstrained:exp(5); mcmc ngen=1000 nruns=3;"""
    model = with_block(commands, model="K80", outgroup="f")
    plan = model.sampler(generations=8000, runs=3).plan
    assert (described(model)["Model"], described(model)["Branch lengths"]) == (
        "K80",
        "each Exponential(rate 5)",
    )
    assert (model.outgroup, plan.steps, plan.runs) == (5, 8000, 3)
    for note in (
        "model K80 overrides",
        "replaces the 2 subsets",
        "outgroup overrides",
        "generations=8000 overrides",
    ):
        assert note in caplog.text
    assert "runs=" not in caplog.text


def test_with_no_length_a_job_may_be_extended():
    plan = PhyloModel(SIX_TAXA).sampler().plan
    assert (plan.runs, plan.heats, plan.temp) == (2, 4, None)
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
    assert model.sampler().mix.period == 4 * 100 - 6


def test_a_need_for_much_memory_is_announced(caplog):
    PhyloModel(SIX_TAXA).sampler()
    assert not caplog.text
    PhyloModel(SIX_TAXA).sampler(runs=1000, chains=1000)
    assert "need 5 GB of memory" in caplog.text


def test_too_few_taxa():
    with pytest.raises(InputError, match="3 taxa or more"):
        PhyloModel({"a": "AC", "b": "AG"}).sampler()


def test_a_model_can_be_built_again_from_its_sources(tmp_path):
    model = PhyloModel({"Hyla arborea": "ACG-", "rã": "ACRT", "c": "TCGT"}, "HKY+I", outgroup="rã")
    sources = model.sources()
    (tmp_path / "again.nex").write_text(sources["alignment.nex"], encoding="utf-8")
    assert sources["options.json"] == '{"model": "HKY+I", "outgroup": "rã"}'
    assert PhyloModel(tmp_path / "again.nex", "HKY+I", "rã").describe() == model.describe()


def test_describing_a_model_loads_nothing_heavy():
    program = """
import sys
from hyla.phylo.model import PhyloModel
PhyloModel({"a": "AC", "b": "AG", "c": "AT"}).describe()
print([name for name in ("numba", "pandas", "scipy") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_every_wild_analysis_is_planned_or_refused_at_a_line(shared):
    planned = set()
    for path in sorted((shared / "phylo/wild/nexus").glob("*.nex")):
        try:
            PhyloModel(path).sampler()
            planned.add(path.stem)
        except InputError as error:
            assert error.line
            assert "does not support" in error.cause or path.stem == "zoopagales_18s"
    assert planned >= {"algae_rna", "hibbett_fungi", "osu_smalldata", "ufpr_phylosuite", "vibrio_rscs"}


def test_a_very_long_run_tunes_for_a_limited_time():
    model = PhyloModel({"a": "AC", "b": "AG", "c": "CC", "d": "CT"}, "JC")
    assert model.sampler(generations=10**10).plan.tuning == 5000 * (4 * 4 - 6)


@pytest.mark.parametrize(("in_file", "typed"), [("r\u00e3", "Ra\u0303"), ("ra\u0303", "r\u00e3")])
def test_an_outgroup_is_found_however_its_accents_are_encoded(in_file, typed):
    assert PhyloModel({"a": "AC", in_file: "AG", "c": "CC"}, outgroup=typed).outgroup == 1
