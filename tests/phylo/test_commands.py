"""From files and options to analyses: IQ-TREE's notation, the MrBayes block and files of partitions."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyla.core.errors import InputError
from hyla.formats.newick import write_newick
from hyla.phylo.analysis import Summaries
from hyla.phylo.input.notation import parse_model
from hyla.phylo.input.reading import read_input
from hyla.phylo.input.sets import find_taxon
from hyla.phylo.parameters.priors import (
    Beta,
    BetaOdds,
    Dirichlet,
    Empirical,
    Exponential,
    Fixed,
    GammaDirichlet,
    Groupings,
    IndependentBranches,
    Matrices,
    OrderedRatios,
    Uniform,
)
from hyla.phylo.substitution.model import SubstitutionModel
from hyla.phylo.substitution.protein import MIXED

DNA = dict(
    zip("abcdef", ["ACGACGACGACG", "ACGACTACGAAG", "ACTACTACGACG", "AGGACGCCGACG", "ACGACGCCGACC", "ACGCCGACGACC"], strict=True)
)  # fmt: skip
PROTEIN = dict(zip("abcdef", ["MFLQ", "MFLE", "MILE", "MIPE", "MIPQ", "MFPQ"], strict=True))
DIGITS = dict(zip("abcdef", ["0101", "0110", "1100", "1001", "0011", "1111"], strict=True))
DATA = {
    "dna": ("dna", DNA),
    "protein": ("protein", PROTEIN),
    "standard": ("standard", DIGITS),
    "restriction": ("restriction", DIGITS),
    "mixed": (
        "mixed(dna:1-12,protein:13-16,standard:17-20,restriction:21-24)",
        {name: DNA[name] + PROTEIN[name] + DIGITS[name] * 2 for name in DNA},
    ),
}
TREES = (
    "begin trees; translate 1 f, 2 e; tree * best = [&U] ((a:1,b:2):7,c:3,(d:4,(2:5,1:6):8):9);"
    "tree bare = (1,2,(3,(4,(a,b)))); tree bush = (a,b,c,(d,e,f)); tree five = (a,b,(c,(d,e)));"
    "tree 'odd (one)' = (a,b,(c,(d,(e,g)))); tree other = (a,c,(b,(d,(e,f)))); end;"
)
HALVES = "partition halves = 2: 1-6, 7-12; set partition=halves;"
VARIABLE = {"absence", "presence"}


def flat(size):
    return Dirichlet((1.0,) * size)


def data_block(kind="dna"):
    datatype, sequences = DATA[kind]
    rows = "\n".join(f"{name} {sequence}" for name, sequence in sequences.items())
    size = f"dimensions ntax=6 nchar={len(sequences['a'])};"
    return f"#NEXUS\nbegin data; {size} format datatype={datatype}; matrix\n{rows};end;"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def read(write):
    """The input from a file whose MrBayes commands start on line 10."""

    def read(commands, kind="dna", **options):
        text = f"{data_block(kind)} {TREES}\nbegin mrbayes;\n{commands}\nend;"
        return read_input(write("six.nex", text), **options)

    return read


@pytest.fixture
def analyse(read):
    def analyse(commands, kind="dna", **options):
        (analysis,) = read(commands, kind, **options).analyses
        return analysis

    return analyse


def models(analysis):
    return [subset.model for subset in analysis.subsets]


def said(found):
    return "\n".join(found.notes)


GTR_G = SubstitutionModel(rates=flat(6), shape=Exponential(1), categories=4)
GAMMA = {"shape": Exponential(1), "categories": 4}
EQUAL = Fixed((0.25,) * 4)
CODON = SubstitutionModel(flat(61), kind="codon", omegas=(BetaOdds(1, 1),))
NY98 = replace(CODON, omegas=(Beta(1, 1), Fixed((1,)), Exponential(1)), omega_shares=flat(3))
LG = SubstitutionModel(None, kind="protein", matrices=Matrices(("lg",)))
POISSON = SubstitutionModel(Fixed((0.05,) * 20), kind="protein")
MKV = SubstitutionModel(None, kind="standard", unseen=VARIABLE)
RESTRICTION = SubstitutionModel(flat(2), kind="restriction", unseen={"absence"})


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("jc69", SubstitutionModel(EQUAL)),
        ("JC+F", SubstitutionModel()),
        ("F81+I", SubstitutionModel(pinvar=Uniform(0, 1))),
        ("K2P + G8", SubstitutionModel(EQUAL, BetaOdds(1, 1), shape=Exponential(1), categories=8)),
        ("HKY{2e+1}+G+I{0}", SubstitutionModel(kappa=Fixed((20,)), pinvar=Fixed((0,)), **GAMMA)),
        ("GTR+FQ", SubstitutionModel(EQUAL, rates=flat(6))),
        ("GTR+FO+G4m", GTR_G),
        (
            "GTR{1/2/1/1/2}+FU{.25/.25/.25/.25}+G4{0.6}",
            SubstitutionModel(EQUAL, None, Fixed((1 / 8, 1 / 4, 1 / 8, 1 / 8, 1 / 4, 1 / 8)), Fixed((0.6,)), None, 4),
        ),
        ("MIXED", SubstitutionModel(rates=Groupings())),
        ("LG+G", replace(LG, **GAMMA)),
        ("LG+F", replace(LG, frequencies=Empirical())),
        ("JTT+FO", replace(LG, frequencies=flat(20), matrices=Matrices(("jones",)))),
        ("Poisson", POISSON),
        ("GTR20+F", SubstitutionModel(flat(20), rates=flat(190), kind="protein")),
        ("MK", replace(MKV, unseen=frozenset(), states="of the alignment")),
        ("MULTI8_MK+ASC_LEWIS", replace(MKV, states=8)),
        ("MK_MrBayes", replace(MKV, unseen=frozenset())),
        ("MKv", MKV),
        ("ORDERED_MrBayes+ASC+G", replace(MKV, **GAMMA)),
        ("GY{0.5,3}", replace(CODON, omegas=(Fixed((0.5,)),), kappa=Fixed((3,)))),
        ("GY+vertmt+FQ", replace(CODON, kappa=BetaOdds(1, 1), code="vertmt", frequencies=Fixed((1 / 60,) * 60))),
        ("NY98", replace(NY98, kappa=BetaOdds(1, 1))),
        ("M3", replace(NY98, kappa=BetaOdds(1, 1), omegas=OrderedRatios())),
    ],
)  # fmt: skip
def test_notation(text, model):
    assert parse_model(text) == model


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("GRT+G", "does not support the model 'GRT'"),
        ("TIM2+F+G4", "'TIM2'.\nThe nearest is GTR"),
        ("TNe", "The nearest is SYM"),
        ("Q.pfam+G", "The nearest is LG"),
        ("GTR+R4", r"does not support '\+R4'.*\nThe nearest is \+G"),
        ("GTR+ASC", r"does not support '\+ASC'"),
        ("MK+I", r"take \+G and \+ASC"),
        ("GY+G", "NY98 and M3 vary"),
        ("GTR+G+G", "twice"),
        ("GTR+", "cannot be read"),
        ("HKY{two}", "cannot be read"),
        ("HKY{2,5}", "point for decimals"),
        ("GTR{1,2,3}", "relative to GT"),
        ("JC{1}", "no rates"),
        ("F81+F{1,1,1,1}", "sum to 4"),
        ("LG+F{.25,.25,.25,.25}", "20 frequencies"),
        ("JC+I{1}", "not a share"),
        ("JC+G{-1}", "above zero"),
        ("JC+G{nan}", "above zero"),
        ("JC+G1", "too few"),
    ],
)
def test_a_bad_model_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_model(text)


def test_defaults_with_no_block(write):
    (analysis,) = read_input(write("mixed.nex", data_block("mixed"))).analyses
    assert models(analysis) == [GTR_G, replace(LG, **GAMMA), replace(MKV, **GAMMA), RESTRICTION]
    assert analysis.origin == "the default, since no model was given"
    assert [subset.rate_weight for subset in analysis.subsets] == [1] * 4
    assert len({subset.links["shape"] for subset in analysis.subsets}) == 4
    assert not any("brlens" in subset.links for subset in analysis.subsets)
    assert read_input(DNA).analyses[0].subsets[0].rate_weight is None


def test_a_block_starts_from_mrbayes_defaults(analyse):
    analysis = analyse("mcmc;", "mixed")
    assert models(analysis) == [SubstitutionModel(), POISSON, MKV, RESTRICTION]
    assert analysis.origin == "from the MrBayes block"
    for subset in analysis.subsets:
        assert (subset.links, subset.rate_weight, subset.branch_prior) == ({}, None, GammaDirichlet())


def test_a_model_tells_the_type_of_the_data_and_the_data_what_mixed_means():
    assert set(read_input(DNA, "WAG").alignment.kinds) == {"protein"}
    assert set(read_input(DIGITS, "GTR2").alignment.kinds) == {"restriction"}
    assert models(read_input(DNA, "mixed").analyses[0])[0].rates == Groupings()
    assert models(read_input(PROTEIN, "mixed").analyses[0])[0].matrices.names == MIXED
    assert read_input(DIGITS, "ORDERED").analyses[0].subsets[0].ordered == {0, 1, 2, 3}


def test_a_block_is_obeyed(read):
    found = read("""
        LSET applyto = (all) Nst = 6 rates=invg [gamma] ngammacat=5;
        prset revmat=fixed(1, 2, 1, 1, 2, 1) statefreq = dir(2) shapepr=Uniform(0.1,50)
              pinvarpr=fixed(0.2) brlensp = Unconstrained : Exp(100.0);
        outgroup C; set seed=7;
        mcmcp ngen=5e4 nrun=3 nchains=2 temp=0.2;
        mcmc samplefreq=25 file=frogs;
        sump burninfrac=0.4 hpd=no; sumt contype=all conformat=simple minpartfreq=0.05 output=best;""")
    (analysis,) = found.analyses
    rates = Fixed((0.125, 0.25, 0.125, 0.125, 0.25, 0.125))
    assert models(analysis) == [
        SubstitutionModel(Dirichlet((0.5,) * 4), None, rates, Uniform(0.1, 50), Fixed((0.2,)), 5)
    ]
    assert analysis.subsets[0].branch_prior == IndependentBranches(Exponential(100), Exponential(100))
    options = analysis.options
    assert (options.generations, options.runs, options.chains) == (50_000, 3, 2)
    assert (options.temp, options.samplefreq, options.burnin) == (0.2, 25, 0.4)
    assert analysis.summaries == Summaries("frogs", True, True, 0.05, False, sumt_name="best")
    assert (analysis.outgroup, analysis.seed, found.notes) == (2, 7, ())


@pytest.mark.parametrize(
    ("kind", "commands", "model"),
    [
        ("dna", "lset nst=mixed; prset revratepr=symdir(2);", SubstitutionModel(rates=Groupings(2))),
        ("dna", "prset statefreqpr=fixed(empirical);", SubstitutionModel(Empirical(of_bases=True))),
        ("dna", "lset nst=2; prset tratio=beta(2,3) statefreq=fixed(equal);", SubstitutionModel(EQUAL, BetaOdds(2, 3))),
        ("dna", "lset rates=lnorm nlnormcat=6;", SubstitutionModel(shape=Exponential(1), categories=6, is_lognormal=True)),
        ("dna", "lset nucmodel=codon rates=invgamma;", CODON),
        ("dna", "lset nucmodel=codon code=vertmt; prset omegapr=dir(2,1);", replace(CODON, frequencies=flat(60), code="vertmt", omegas=(BetaOdds(2, 1),))),
        ("dna", "prset statefreqpr=fixed(equal); lset nucmodel=codon omegavar=ny98;", NY98),
        (
            "dna",
            "lset nucmodel=codon omega=ny98; prset ny98omega1=fixed(.1) ny98omega3=uni(1,9) codoncat=dir(1,2,3);",
            replace(NY98, omegas=(Fixed((0.1,)), Fixed((1,)), Uniform(1, 9)), omega_shares=Dirichlet((1, 2, 3))),
        ),
        ("dna", "lset nucmodel=codon omegavar=m3; prset m3omegapr=exp;", replace(NY98, omegas=OrderedRatios())),
        ("dna", "lset nucmodel=codon omegavar=m3; prset m3omegapr=fixed(1,2,3);", replace(NY98, omegas=(Fixed((1,)), Fixed((2,)), Fixed((3,))))),
        ("dna", "lset nucmodel=protein code=ciliates nst=6; prset aamodelpr=fixed(lg);", replace(LG, code="ciliate")),
        ("protein", "prset aamodel=fixed(LG) statefreqpr=fixed(empirical);", LG),
        ("protein", "prset aamodel=fixed(blosum62);", replace(LG, matrices=Matrices(("blosum",)))),
        ("protein", "prset statefreqpr=dirichlet(1);", POISSON),
        ("protein", "prset aamodelpr=fixed(equalin);", replace(POISSON, frequencies=flat(20))),
        ("protein", "prset aamodelpr=fixed(gtr) aarevmatpr=dir(380);", replace(POISSON, frequencies=flat(20), rates=Dirichlet((2,) * 190))),
        ("protein", "prset aamodelpr=mixed;", replace(LG, matrices=Matrices(MIXED, (0.1,) * 10))),
        ("protein", "prset aamodelpr=mixed(0,3,exp(0),0,0,0,0,0,0,0);", replace(LG, matrices=Matrices(("jones", "dayhoff"), (0.75, 0.25)))),
        ("standard", "lset nst=6 rates=invgamma; prset symdirihyperpr=fixed(infinity);", MKV),
        ("standard", "lset rates=gamma; lset rates=propinv;", replace(MKV, **GAMMA)),
        ("standard", "lset coding=all nbetacat=3; prset symdiri=exp(2);", replace(MKV, unseen=frozenset(), symmetry=Exponential(2), beta_categories=3)),
        ("standard", "lset coding=inf;", replace(MKV, unseen=VARIABLE | {"single absence", "single presence"})),
        ("restriction", "lset coding = nopresence | nosingletonpresence;", replace(RESTRICTION, unseen={"presence", "single presence"})),
        ("restriction", "prset statefreqpr=fixed(.25,.75) symdiri=exp(2);", replace(RESTRICTION, frequencies=Fixed((0.25, 0.75)))),
    ],
)  # fmt: skip
def test_a_subset_has_just_the_parameters_that_mrbayes_would_use(analyse, kind, commands, model):
    assert models(analyse(commands, kind)) == [model]


@pytest.mark.parametrize(
    ("text", "sites"),
    [
        ("1 - 3 5 -6 8- 9", [1, 2, 3, 5, 6, 8, 9]),
        ("2-.\\3 1 - 6 \\ 5", [1, 2, 5, 6, 8, 11]),
        ("12s-Stems 5.8S .", [1, 2, 4, 12]),
        ("'my set' mesquite", [7, 9, 11]),
    ],
)
def test_sets(analyse, text, sites):
    analysis = analyse(f"""charset 12S-stems = 1 2; charset 5.8S=4; charset 'my set' = 7;
        charset chosen = {text}; exclude all; include chosen; end;
        begin sets; charset broken = 99; CHARSET * Mesquite (CHARACTERS = 'x') = 9 - 12\\2;""")
    assert [site + 1 for site in analysis.subsets[0].sites] == sites


def test_applyto_holds_for_the_rest_of_its_command(analyse):
    analysis = analyse("""partition thirds = 3: 1-.\\3, 2-.\\3, 3-.\\3; set partition=2;
        lset nst=2 applyto=(1, 3) nst=6; lset applyto=(2); lset rates=gamma;
        prset applyto=(2 - 3) ratepr=dirichlet(2,5); exclude 1;""")
    assert [subset.sites for subset in analysis.subsets] == [(3, 6, 9), (1, 4, 7, 10), (2, 5, 8, 11)]
    assert models(analysis) == [GTR_G, SubstitutionModel(kappa=BetaOdds(1, 1), **GAMMA), GTR_G]
    assert [subset.rate_weight for subset in analysis.subsets] == [None, 2, 5]


def test_links(analyse):
    analysis = analyse("""partition p = 4: 1-3, 4-6, 7-9, 10-12; set partition=p;
        unlink shape=(all) statefreq=(2) brlens=(4) topology=(all); link shape=(1,3) topology=(all);
        prset ratepr=variable;""")

    def groups(name):
        numbers = [subset.links.get(name, 0) for subset in analysis.subsets]
        return [numbers.index(number) for number in numbers]

    assert (groups("shape"), groups("statefreq"), groups("brlens")) == (
        [0, 1, 0, 3],
        [0, 1, 0, 0],
        [0, 0, 0, 3],
    )
    assert [subset.rate_weight for subset in analysis.subsets] == [1, 1, 1, None]


def test_sites_are_put_in_order(analyse):
    analysis = analyse("""partition p = 3: 1 2 11 12, 3 10, 4-9; set partition=p; pairs 12:1, 2:11;
        lset applyto=(1) nucmodel=doublet applyto=(3) nucmodel=codon; exclude 3 10 4-6;""")
    assert [subset.sites for subset in analysis.subsets] == [(0, 11, 1, 10), (), (6, 7, 8)]
    assert models(analysis)[0] == SubstitutionModel(flat(16), kind="doublet")
    ordered = analyse("ctype ordered: 1 17-19; ctype unord : 18;", "mixed")
    assert [subset.ordered for subset in ordered.subsets] == [set(), set(), {16, 18}, set()]


def test_taxa_and_constraints(analyse):
    analysis = analyse("""taxset first = a 2; constraint one -1 = first C; constraint two negative = 5-.;
        constraint three partial = a d : e f; constraint four = 3 4; delete first f; restore b f;
        prset topologypr = constraints(ONE, 2-3); report ancstates=yes;""")
    assert [(each.name, each.kind, each.inside, each.outside) for each in analysis.trees.constraints] == [
        ("one", "hard", {0, 1, 2}, {3, 4, 5}),
        ("two", "negative", {4, 5}, {0, 1, 2, 3}),
        ("three", "partial", {0, 3}, {4, 5}),
    ]
    assert (analysis.deleted, analysis.outgroup, analysis.subsets[0].reports) == ({0}, 1, {"ancstates"})


def test_reports_go_to_the_subsets_that_have_them(analyse):
    analysis = analyse(f"""{HALVES} lset applyto=(1) rates=gamma applyto=(2) nucmodel=codon omegavar=ny98;
        report ancstates=yes siterates=yes possel=yes siteomega=yes;""")
    assert [subset.reports for subset in analysis.subsets] == [{"siterates"}, {"possel", "siteomega"}]


MEASURED, BARE = "(c:3,(a:1,b:2):7,(d:4,(e:5,f:6):8):9);", "(c,(a,b),(d,(e,f)));"


@pytest.mark.parametrize(
    ("commands", "role", "newick"),
    [
        ("startvals Tau{all}(1,2) = best V=best Pi=(.1,.2,.3,.4);", "start", MEASURED),
        ("startvals tau=1;", "start", BARE),
        ("startvals tau=bare;", "start", "(e,f,(c,(d,(a,b))));"),
        ("delete f; startvals tau=five;", "start", "(a,b,(c,(d,e)));"),
        ("usertree = (a,b,(c,d,e,f)); mcmc startingtree=user;", "start", "(a,b,(c,d,e,f));"),
        ("prset topologypr=fixed(best);", "fixed topology", BARE),
        ("prset topologypr=fixed(best); startvals V=best;", "fixed topology", MEASURED),
        ("prset topologypr=fixed(best) brlenspr=fixed(best);", "fixed lengths", MEASURED),
    ],
)
def test_given_trees(analyse, commands, role, newick):
    trees = analyse(commands).trees
    assert (trees.role, write_newick(trees.given)) == (role, newick)


def test_settings_of_the_run(analyse):
    assert analyse("mcmc ngen=9900 samplefreq=100; sumt relburnin=no burnin=10;").options.burnin == 0.1
    assert analyse("mcmc; sumt burnin=0.25;").options.burnin is None
    assert analyse("mcmc data=no;").options.prior_only
    options = analyse("mcmc stoprule=yes;").options
    assert (options.stop_early, options.stopval, options.stones) == (True, 0.05, None)
    options = analyse("ssp alpha=0.3 burninss=-2; ss ngen=500 fromprior=yes; sumss burninfrac=0.1;").options
    assert (options.stones, options.stone_shape, options.from_prior) == (50, 0.3, True)
    assert (options.generations, options.burnin) == (500, 0.1)
    assert analyse("startvals tau=best; mcmc nperts=3;").trees.perturbations == 3
    assert analyse("outgroup 4; quit; nonsense;").outgroup == 3


@pytest.mark.parametrize(
    ("written", "stem"),
    [("../../up/run.1", "run.1"), ("C:\\runs\\a", "a"), ('"my run"', "my_run"), ("..", None), ("out/", None)],
)
def test_a_filename_is_never_a_folder(read, written, stem):
    found = read(f"mcmc filename={written}; sump outputname={written};")
    assert found.analyses[0].summaries == Summaries(stem, sump_name=stem)
    assert "every file is written in the run's folder" in said(found)


def test_each_run_is_an_analysis_with_the_summaries_after_it(read):
    first, second, third = (
        read("""set seed=5; lset nst=2; mcmc ngen=100; sumt burninfrac=.1 contype=allcompat;
        lset nst=6; delete f; mcmc; sumt contype=halfcompat; set seed=1; ss nsteps=4;""").analyses
    )
    assert (bool(models(first)[0].kappa), bool(models(second)[0].rates)) == (True, True)
    assert (first.deleted, second.deleted) == (set(), {5})
    assert (first.summaries.has_all_compatible, second.summaries.has_all_compatible) == (True, False)
    assert (second.options.generations, second.options.burnin, second.options.stones) == (100, 0.1, None)
    assert (first.seed, second.seed, third.seed, third.options.stones) == (5, 6, 1, 4)


@pytest.mark.parametrize(
    ("kind", "commands", "note"),
    [
        ("dna", "prset shapepr=exp(2);", "line 10: 'shapepr=exp(2)' has no effect: the model has no use for it."),
        ("dna", "mcmc;\nsumt burnin=500;", "line 11: 'burnin=500' has no effect: as in MrBayes, a count"),
        ("dna", "mcmc;\nlset nst=6; mcmcp ngen=5; delete a;", "line 11: 'nst=6', 'delete' and 'ngen=5' have no effect: no 'mcmc' or 'ss' comes after them."),
        ("dna", "constraint frogs = a b;", "line 10: 'constraint frogs' has no effect: no 'prset topologypr"),
        ("dna", "constraint all = 2-.; prset topologypr=constraints(all);", "rules out no unrooted tree"),
        ("dna", f"lset nst=6;\n{HALVES}", "line 10: 'nst=6' has no effect: as in MrBayes, 'set partition' on line 11"),
        ("dna", "partition p = 1: all;", "'partition p' has no effect: no 'set partition'"),
        ("dna", "lset nst=2; lset nst=6;", "'nst=2' has no effect: later settings replace it"),
        ("dna", "outgroup a; outgroup b;", "'outgroup a' has no effect"),
        ("dna", "outgroup b; delete b;", "that taxon is deleted"),
        ("dna", "lset nst=6 applyto=(1);", "'applyto=(1)' has no effect"),
        ("dna", "unlink shape=(all);", "there is only one subset"),
        ("dna", f"{HALVES} unlink shape=(all) statefreq=(all);", "'unlink shape=(all)' has no effect: no two"),
        ("dna", f"{HALVES} prset applyto=(2) ratepr=variable;", "it takes two subsets with variable rates"),
        ("dna", f"{HALVES} prset applyto=(2) statefreqpr=fixed(equal);", "gives them all the first one's"),
        ("dna", f"{HALVES} lset rates=gamma applyto=(2) nucmodel=codon;", "'rates=gamma' has no effect on codons"),
        ("dna", "prset statefreqpr=fixed(equal); lset nucmodel=4by4;", "a later 'nucmodel' resets"),
        ("dna", "partition p = 2: 1-7, 6-12; set partition=p;", "overlap, at 6-7"),
        ("dna", "prset brlenspr=clock:uniform; prset brlenspr=unconstrained:exp(1);", "later settings replace it"),
        ("dna", "lset rates=lnorm nlnormcat=6;", "silently uses 'ngammacat'"),
        ("dna", "mcmc ngen=1000 relburnin=no burnin=250;", "the usual share is dropped"),
        ("mixed", "lset rates=gamma; ctype ordered: all;", "silently ignores a 'ctype'"),
        ("dna", "calibrate a=fixed(1); prset treeheightpr=exp(1);", "have no effect: the tree has no clock"),
        ("dna", "pairs 1:2;", "no subset has 'nucmodel=doublet'"),
        ("dna", "ctype ordered: 1;", "only morphological characters"),
        ("dna", "report ancstates=yes;", "none is enforced"),
        ("dna", "report siterates=yes;", "no gamma or lognormal rates"),
        ("dna", "report revmat=ratio;", "default formats"),
        ("dna", "startvals tau=best; mcmc starttree=random;", "'tau=best' has no effect: 'starttree=random'"),
        ("dna", "mcmc nperts=2;", "no starting tree"),
        ("dna", "mcmc stopval=0.01;", "without 'stoprule=yes'"),
        ("dna", "mcmc stoprule=yes nruns=1;", "there is just one"),
        ("dna", "mcmc nchains=1 temp=0.2;", "none to heat"),
        ("dna", "ssp nsteps=5; mcmc;", "no 'ss' comes after it"),
        ("dna", "mcmc; sumt filename=other;", "those of the run itself"),
        ("dna", "mcmc; sump burninfrac=0.1; sumt burninfrac=0.3;", "both get the larger, 30%"),
        ("dna", "mcmc; end;\nbegin mrbays; lset nst=6;", "line 11: The block 'mrbays' is skipped"),
        ("dna", "mcmc; end;\nbegin assumptions; exset * bad = 1-2;", "line 11: 'exset' has no effect"),
        ("dna", "set usebeagle=yes; log start; mcmc printfreq=10;", "no effect: usebeagle, log, printfreq."),
        ("standard", "mcmc; end; begin assumptions; typeset * mine = unord: 1, ord: 2-4;", "only by 'ctype'"),
        ("standard", "lset nst=6;", "'nst=6' has no effect: the model is not one of nucleotides"),
        ("protein", "prset aamodelpr=fixed(wag) statefreqpr=fixed(empirical);", "brings its own frequencies"),
        ("mixed", "lset rates=invgamma;", "'rates=invgamma' has no effect on subsets 3 and 4"),
        ("mixed", "lset rates=gamma; link shape=(all);", "links only subsets that agree"),
        ("mixed", "lset applyto=(4) coding=all;", "leaves subset 3 alone"),
    ],
)  # fmt: skip
def test_a_setting_with_no_effect_is_named_once(read, kind, commands, note):
    (only,) = read(commands, kind).notes
    assert note in only


def test_what_one_subset_or_one_analysis_uses_gets_no_note(read):
    commands = "lset nst=6; lset nst=6; prset shapepr=exp(2); mcmc; lset rates=gamma; mcmc; sump; sumt;"
    assert read(commands, "mixed").notes == ()


def test_a_template_that_spells_out_every_default_gets_few_notes(read):
    found = read("""set autoclose=yes nowarn=yes precision=15 beagledevice=CPU;
        lset Nst=6 Nucmodel= 4by4 Code=Universal Ploidy=Diploid Rates=gamma Ngammacat=4 Nbetacat=5
            Omegavar=equal Covarion=No Coding=all Parsmodel=no;
        prset Tratiopr = beta(1.0, 1.0) Revmatpr = dirichlet(1.0,1.0,1.0,1.0,1.0,1.0) Aamodelpr=fixed(poisson)
            Omegapr = dirichlet(1.0,1.0) Ny98omega1pr = beta(1.0, 1.0) Ny98omega3pr = exponential(1.0)
            M3omegapr=exponential Codoncatfreqs = dirichlet(1.0, 1.0, 1.0) Treeheightpr = exponential(1.0)
            Ratepr=fixed Shapepr=uniform(0.0,50.0) Ratecorrpr=uniform(-1.0,1.0) Pinvarpr = uniform(0.0, 1.0)
            Covswitchpr = uniform(0.0, 100.0) Symdirihyperpr=fixed(infinity) Topologypr=uniform;
        report siterates=no ancstates=no;
        mcmc temp=0.200 swapfreq=1 stoprule=Yes starttree=random stopval=0.01 nperts=0 Ordertaxa=No;
        sump burnin=10 relburnin=Yes nruns=2; sumt burnin=10 displaygeq=0.05; quit;""")
    assert len(found.notes) == 4


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("preset shapepr=exp(1);", "no command 'preset'.\nDid you mean 'prset'"),
        ("sum;", "'sum' is ambiguous"),
        ("sump burning=25;", "Did you mean 'burnin'"),
        ("lset rates=gama;", "Did you mean 'gamma'"),
        ("lset nst=3;", "Choose from 1, 2, 6, mixed"),
        ("lset nst;", "no value"),
        ("lset nst=6 mcmc;", "missing ';' before 'mcmc'"),
        ("log start lset nst=6;", "missing ';' before 'lset'"),
        ("lset aamodel=wag;", "prset aamodelpr="),
        ("unlink statefreqs=(all);", "Did you mean 'statefreq'"),
        ("lset covarion=yes;", "does not support covarion"),
        ("lset parsmodel=yes;", "does not support the parsimony model"),
        ("lset rates=adgamma;", "does not support such rates"),
        ("lset nucmodel=codon omegavar=m10;", "does not support M10"),
        ("ctype irreversible: 1;", "does not support irreversible"),
        ("prset brlenspr=clock;", "names no prior"),
        ("prset topologypr=speciestree;", "does not support species trees"),
        (f"{HALVES} unlink topology=(all);", "does not support a different topology"),
        (f"{HALVES} prset applyto=(2) topologypr=fixed(best);", "does not support a different tree"),
        ("lset applyto=(2) nst=6;", "no partition is set"),
        (f"{HALVES} lset applyto=(3) nst=6;", "no subset 3"),
        (f"{HALVES} lset applyto=(gene) nst=6;", "numbers of subsets"),
        (f"{HALVES} prset ratepr=dirichlet(1,1,1);", "Give 2"),
        (f"{HALVES} set partition=halve;", "names no partition.\nDid you mean 'halves'"),
        ("partition p = 2: 1-4, 7-11;", "in no subset: 5-6 and 12"),
        ("partition p = 3: 1-4, 5-12;", "declares 3 subsets, but lists 2"),
        ("charset gene = 1-13;", "no site 13"),
        ("charset gene = 5-2;", "backwards"),
        ("charset gene = 1-6\\0;", "no valid step"),
        ("charset gene = 1; charset GENE = 2;", "defined twice"),
        ("charset gene = 1; exclude gen;", "Did you mean 'gene'"),
        ("exclude loop; end; begin sets; charset loop = loop;", "no charset 'loop'"),
        ("delete g;", "no taxon or taxset 'g'"),
        ("outgroup g;", "not in the alignment"),
        ("pairs 1:2, 2:3;", "Site 2 is paired twice"),
        ("pairs 1:12; lset nucmodel=doublet;", "no partner: 2-11"),
        ("exclude 1; lset nucmodel=codon;", "11 sites"),
        ("exclude 2-4; lset nucmodel=codon;", "breaks one at site 1"),
        ("exclude 4 8-9; lset nucmodel=codon;", "breaks one at site 5"),
        ("partition p = 2: 1-.\\2, 2-.\\2; set partition=p; lset nucmodel=codon;", "breaks one"),
        ("constraint frogs partial = a b;", "groups of taxa"),
        ("constraint frogs partial = a b : b c;", "'b' is on both sides"),
        ("constraint frogs = a b; prset topologypr=constraints(frog);", "Did you mean 'frogs'"),
        ("prset topologypr=fixed(bset);", "names no tree.\nDid you mean 'best'"),
        ("prset topologypr=fixed(bush);", "polytomy"),
        ("prset brlenspr=fixed(best);", "needs a fixed topology"),
        ("prset topologypr=fixed(other) brlenspr=fixed(best);", "another topology"),
        ("prset brlenspr=unconstrained;", "names no distribution"),
        ("prset shapepr=exp(0,5);", "too few or too many"),
        ("prset shapepr=exp(-1);", "valid number"),
        ("prset shapepr=uniform(5,1);", "no possible value"),
        ("prset shapepr=exp(1;", "brackets"),
        ("prset pinvarpr=fixed(1);", "not a share"),
        ("prset statefreqpr=fixed(1,2,3,4);", "sums to 10"),
        ("prset statefreqpr=dirichlet(1,1);", "2 numbers, but the model has 4 states"),
        ("prset aamodelpr=fixed(wagg);", "Did you mean 'wag'"),
        ("execute absent.nex;", "There is no file"),
        ("execute six.nex;", "within itself"),
        ("mcmc ngen=0;", "out of range"),
        ("mcmc ngen=1,000,000;", "without separators"),
        ("mcmc ngen=1.000.000;", "without separators"),
        ("mcmc ngen=100.000;", "without separators"),
        ("mcmc temp=0,2;", "point for decimals"),
        ("sump burninfrac=25;", "discard every sample"),
        ("mcmc ngen=1000 samplefreq=100; sump relburnin=no burnin=250;", "discard all 11 samples"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_at_its_line(read, commands, message):
    with pytest.raises(InputError, match=message) as caught:
        read(f"set autoclose=yes;\n{commands}")
    assert caught.value.file.endswith("six.nex")
    assert caught.value.line == 11


@pytest.mark.parametrize(
    ("kind", "commands", "options", "message"),
    [
        ("mixed", "partition p = 2: 1-13, 14-.;", {}, "mixes DNA and protein"),
        ("standard", "lset coding=noabsencesites;", {}, "is for restriction data"),
        ("dna", "startvals tau=five;", {}, "line 8: The tree 'five' lacks the taxon 'f'"),
        ("dna", "startvals tau='odd (one)';", {}, "unknown taxon 'g'"),
        ("dna", "startvals tau=bare V=bare;", {}, "has no length"),
        ("dna", "exclude all;", {}, "Every site is excluded"),
        ("dna", "delete a;", {"outgroup": "a"}, "is deleted"),
        ("dna", "mcmc;", {"model": "LG"}, "is for protein, but the alignment is DNA"),
    ],
)
def test_what_does_not_fit_the_data_is_refused(read, kind, commands, options, message):
    with pytest.raises(InputError, match=message):
        read(commands, kind, **options)


def test_options_override_the_block_and_say_so(read):
    found = read(
        """partition p=5: 1-6, 7-12, 13-16, 17-20, 21-24;
        set partition=p; lset applyto=(2) nst=mixed covarion=yes; outgroup b; unlink tratio=(all);
        prset brlenspr=unconstrained:exp(5) ratepr=variable;""",
        "mixed",
        model="K80",
        outgroup="f",
    )
    (analysis,) = found.analyses
    assert models(analysis) == [parse_model("K80"), parse_model("K80"), POISSON, MKV, RESTRICTION]
    first, second, *_ = analysis.subsets
    assert first.links["tratio"] != second.links["tratio"]
    assert (first.rate_weight, first.branch_prior.internal, analysis.outgroup) == (1, Exponential(5), 5)
    assert analysis.origin == "as given for subsets 1 and 2; otherwise from the MrBayes block"
    assert "The model K80 overrides the MrBayes block's, for subsets 1 and 2." in found.notes
    assert "'nst=mixed' and 'covarion=yes' have no effect" in said(found)
    assert "The outgroup overrides the MrBayes block's, b." in found.notes


def test_execute_is_relative_to_the_calling_file(write):
    write("data/job.nex", data_block() + "begin mrbayes; exe 'more.nex'; end;")
    write("data/more.nex", "#NEXUS\rbegin mrbayes;\rlset nst=2;\r\nprset shapepr=exp(3); end;")
    driver = write("jobs/job.nex", "begin mrbayes; log start; execute ..\\data\\job.nex; end; mcmc;\x1a")
    found = read_input(driver)
    assert models(found.analyses[0])[0].kappa
    assert list(found.sources) == ["job.nex", "job-2.nex", "more.nex"]
    assert found.file == str(driver)
    assert re.search(r"more.nex, line 4: 'shapepr", said(found))


def test_reading_the_data_again_starts_afresh(write):
    write("data.nex", data_block())
    write("other.nex", data_block("protein"))
    text = "set autoclose=yes\nexecute data.nex\nlset nst=6\ndelete a\nmcmc\nno\nexecute /gone/data.nex\nmcmc\nquit"
    found = read_input(write("batch.txt", text))
    first, second = found.analyses
    assert (first.deleted, second.deleted, models(second)) == ({0}, set(), [SubstitutionModel()])
    assert first.summaries.name == "data.nex"
    assert "line 7: There is no" in said(found)
    with pytest.raises(InputError, match=r"line 7: .*second matrix"):
        read_input(write("batch.txt", text.replace("/gone/data", "other")))


def test_commands_need_no_block(write):
    (analysis,) = read_input(write("loose.nex", data_block() + "lset nst=2; mcmc;")).analyses
    assert models(analysis)[0].kappa


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DNA, one = 1-12\\3, 2-12\\3\r\n\r\nDNA, two = 3-12/3 # third\r\n", ["GTR+G", "GTR+G"]),
        ("HKY+F{.1,.2,.3,.4}+I, one=1-12\\3, 2-12\\3\nJC, two=3-12\\3", ["HKY+F{.1,.2,.3,.4}+I", "JC"]),
        ("WAG, one = 1-12\\3, 2-12\\3\nLGF, two = 3-12\\3", ["WAG+G", "LG+F+G"]),
        ("charset one = 1-.\\3 2-.\\3;\ncharset two = 3-.\\3;", ["GTR+G", "GTR+G"]),
        (
            "#nexus\nbegin sets; charset two = a.phy: 3-12\\3; charset one = a.phy:DNA, 1-12\\3, 2-12\\3;\n"
            "charpartition mine =\n GTR{1,2,3,4,5}+G4: one{0.52},\n K2P: two; end;",
            ["GTR{1,2,3,4,5}+G", "K80"],
        ),
        ("#nexus\nbegin sets; charpartition * x = one : 1-.\\3 2-.\\3, two : 3 - 12\\3; end;", ["GTR+G", "GTR+G"]),
    ],
)  # fmt: skip
def test_files_of_partitions(write, text, expected):
    found = read_input(DNA, partitions=write("parts.txt", text))
    one, two = found.analyses[0].subsets
    assert (one.name, two.name, two.sites) == ("one", "two", (2, 5, 8, 11))
    assert [one.model, two.model] == list(map(parse_model, expected))
    assert (one.rate_weight, two.rate_weight, one.links.get("brlens"), two.links.get("brlens")) == (
        1,
        1,
        None,
        None,
    )
    assert one.links["statefreq"] != two.links["statefreq"]
    assert (found.order, found.partitions) == (("alignment.nex",), "parts.txt")


def test_a_file_of_partitions_overrides_the_block(read, write):
    parts = write("parts.nex", "#nexus\nbegin sets; charset a = 1-3; charset b = 4-9; end;")
    found = read(f"{HALVES} lset nst=2; prset brlenspr=unc:exp(5); exclude 4;", partitions=parts, model="JC")
    (analysis,) = found.analyses
    assert [subset.sites for subset in analysis.subsets] == [(0, 1, 2), (4, 5, 6, 7, 8)]
    assert models(analysis) == [parse_model("JC")] * 2
    assert analysis.subsets[1].branch_prior.external == Exponential(5)
    assert "are left out: 10-12" in said(found)
    assert "'nst=2' has no effect" in said(found)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("TIM3+G, two = 7-12", "line 2: .*'TIM3'.\nThe nearest is GTR"),
        ("GTR+R3, two = 7-12", r"line 2: .*\+R3"),
        ("DNA, two = 6-12", "line 2: .*overlap"),
        ("DNA, two = 7-13", "line 2: There is no site 13"),
        ("DNA, two = 8-12", "in no subset: 7"),
        ("DNA two 7-12", "line 2: The line cannot be read"),
        ("WAG, two = 7-12", "several types"),
    ],
)
def test_a_bad_file_of_partitions_is_refused(write, line, message):
    with pytest.raises(InputError, match=message):
        read_input(DNA, partitions=write("parts.txt", f"DNA, one = 1-6\n{line}"))


@pytest.mark.parametrize(
    ("in_file", "typed"), [("r\u00e3", "Ra\u0303"), ("ra\u0303", "r\u00e3"), ("x y", "X_y")]
)
def test_a_taxon_is_found_however_it_is_typed(in_file, typed):
    assert find_taxon(typed, ["a", in_file, "c"]) == 1


BUSY = """charset one = 1-6 ; taxset t = a b ;
    partition p = 5 : one , 7 - 12 , 13-16 , 17-20 , 21-. ; set partition= p ;
    pairs 1:6 , 2:5 , 3:4 ; ctype ordered : 17 ; constraint c partial = t : c d ; delete f ; exclude one ;
    lset applyto= (1) nucmodel= doublet applyto= ( 2 ) nucmodel= codon coding= all ; unlink shape= (all) ;
    prset aamodelpr= fixed( wag ) topologypr= constraints( c ) ratepr= variable statefreqpr= dir( 1 ) ;
    startvals tau= best ; usertree = (a,b,(c,d,e)) ; ss ngen= 1000 temp= 0.1 ; sumss relburnin= no burnin= 0 ;
    """
SLIPS = ["", *";=(),:-\\.'|0²", "99", "-1", "all", "1e999", "mcmc", "fixed"]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(range(len(BUSY.split()))), st.sampled_from(SLIPS)), max_size=2))
def test_a_slip_in_a_block_is_read_or_refused_but_never_crashes(tmp_path_factory, slips):
    words = dict(enumerate(BUSY.split())) | dict(slips)
    path = tmp_path_factory.getbasetemp() / "slip.nex"
    path.write_text(f"{data_block('mixed')} {TREES} begin mrbayes; {' '.join(words.values())} end;", "utf-8")
    try:
        read_input(path)
    except InputError:
        assert slips


def test_every_real_analysis_is_read_unless_it_is_wrong_or_has_a_species_tree(shared):
    wild = shared / "phylo/wild/nexus"
    refused = {}
    for path in [*wild.glob("*.*"), *wild.glob("*/mrbayes/*"), *(shared / "phylo/data").glob("[a-z]*.nex")]:
        try:
            found = read_input(path)
        except InputError as error:
            assert error.line
            if "species trees" not in error.cause:
                refused[path.stem] = str(error)
            continue
        assert len(found.notes) <= 5
        for analysis in found.analyses:
            sites = [site for subset in analysis.subsets for site in subset.sites]
            assert len(sites) == len(set(sites)) > 0
    assert refused.keys() == {"issr_plus_12s", "zoopagales_18s"}
    assert "nchar=757" in refused["issr_plus_12s"]
    assert "Did you mean 'prset'" in refused["zoopagales_18s"]


def test_a_summary_goes_to_the_analysis_that_it_names(read):
    first, second = read(
        "mcmc file=one; mcmc file=two; sumt file=one conformat=simple burninfrac=0.4; sumt file=two conformat=figtree burninfrac=0.1;"
    ).analyses
    assert [(each.summaries.is_simple, each.options.burnin) for each in (first, second)] == [
        (True, 0.4),
        (False, 0.1),
    ]
