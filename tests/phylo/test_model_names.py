"""A name means what it does to IQ-TREE or RAxML-NG, and in a block what it does to MrBayes."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import slow
from phylo.test_likelihood import kernel_likelihood

import hyla
from conformance import iqtree
from hyla import InputError, PhyloModel
from hyla.core.tree import Tree
from hyla.formats.newick import parse_newick, write_newick
from hyla.phylo.substitution import catalogue

CASES = Path(__file__).parent / "cases"
# Commit 30518eb made these runs, when the notation's names had MrBayes's meanings. Never make them again.
FIRST_NOTATION = Path(__file__).parent / "first_notation"
TREE = (CASES / "tree.nwk").read_text()
RECORDED = json.loads(iqtree.RECORDED.read_text())


def nexus(rows, datatype, after=""):
    matrix = "".join(f"{name} {row}\n" for name, row in rows.items())
    sizes = f"ntax={len(rows)} nchar={len(rows['a'])}"
    return f"#NEXUS\nbegin data; dimensions {sizes}; format datatype={datatype}; matrix\n{matrix};\nend;\n{after}"


def rows_of(fasta):
    lines = (CASES / fasta).read_text().split()
    return {name[1:]: row for name, row in zip(lines[::2], lines[1::2], strict=True)}


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize("case", iqtree.CASES, ids=lambda case: case.title)
def test_each_name_gives_the_likelihood_that_iqtree_gave(case):
    expected, values = RECORDED[case.title]
    assert iqtree.likelihood_of(case, values) == pytest.approx(expected, abs=iqtree.TOLERANCE)


def test_every_name_is_held_against_iqtree():
    assert iqtree.names_without_a_case() == set()


@pytest.mark.parametrize(
    ("file", "model", "expected"),
    [
        ("morph.fasta", "MK", -192.557),
        ("morph.fasta", "MK+ASC", -177.661),
        ("morph.fasta", "ORDERED", -222.500),
        ("protein.fasta", "VT", -2544.675),
        ("morph.fasta", "MK_MrBayes", -156.188),
        ("morph.fasta", "MK_MrBayes+ASC", -140.055),
        ("morph.fasta", "MKv", -140.055),
        ("morph.fasta", "ORDERED_MrBayes", -200.116),
        ("protein.fasta", "VT_MrBayes", -2729.677),
    ],
)
def test_both_programs_models_have_a_name(file, model, expected):
    assert PhyloModel(CASES / file, model).log_likelihood(TREE) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("file", "datatype", "block", "name"),
    [
        ("morph.fasta", "standard", "lset coding=all;", "MK_MrBayes"),
        ("morph.fasta", "standard", "ctype ordered: all; lset coding=variable;", "ORDERED_MrBayes+ASC"),
        *(("protein.fasta", "protein", f"prset aamodelpr=fixed({name});", f"{name}_MrBayes") for name in ("vt", "mtrev", "cprev")),
    ],
)  # fmt: skip
def test_a_block_keeps_the_meanings_of_mrbayes(write, file, datatype, block, name):
    path = write("data.nex", nexus(rows_of(file), datatype, f"begin mrbayes; {block} end;"))
    found = PhyloModel(path).log_likelihood(TREE)
    assert found == PhyloModel(path, name).log_likelihood(TREE)
    assert abs(found - PhyloModel(path, name.replace("_MrBayes", "")).log_likelihood(TREE)) > 0.1


def test_the_default_for_morphology_counts_each_characters_own_states():
    assert (
        PhyloModel(CASES / "morph.fasta").subsets
        == PhyloModel(CASES / "morph.fasta", "MK_MrBayes+ASC+G").subsets
    )


def test_a_multistate_model_has_the_states_that_it_names():
    same = 1 / 8 + 7 / 8 * np.exp(-8 / 7 * 0.3)
    found = PhyloModel({"a": "01", "b": "02"}, "MULTI8_MK").log_likelihood("(a:0.1,b:0.2);")
    assert found == pytest.approx(np.log(same / 8) + np.log((1 - same) / 7 / 8))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("MULTI3_MK", "'a' has the state 3 at site 1"),
        ("MULTI0_MK", "Give 2 to 24"),
        ("MULTI25_MK", "Give 2 to 24"),
    ],
)
def test_a_number_of_states_that_does_not_fit_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        PhyloModel(CASES / "morph.fasta", model)


@pytest.mark.parametrize("subset", ["MK: 1-6", "MULTI4_MK: 1-6"])
def test_a_subset_has_the_states_of_the_whole_alignment(write, subset):
    """The first six sites have no state 3. The figure is IQ-TREE 2.0.7's."""
    rows = dict(
        zip("abcde", ["0120101301", "1120011322", "0010102210", "2011110033", "2101001001"], strict=True)
    )
    sets = write("sets.nex", f"#nexus\nbegin sets; charpartition own = {subset}; end;")
    assert PhyloModel(rows, partitions=sets).log_likelihood(TREE) == pytest.approx(-46.6762, abs=5e-5)


@pytest.mark.parametrize(
    "model", ["MK+ASC+G4{0.5}", "ORDERED+ASC", slow("MULTI7_MK+ASC+G4{0.5}"), "MULTI24_MK+ASC"]
)
def test_the_kernels_make_the_correction_for_any_number_of_states(model):
    model = PhyloModel(CASES / "morph.fasta", model)
    found = kernel_likelihood(model.sampler().target, parse_newick(TREE, model.taxa), np.float64)
    assert found == pytest.approx(model.log_likelihood(TREE), rel=1e-10)


def likelihood_of_draw(model, fit, draw):
    """That of the model at a draw's tree and values, and the one that the sampler recorded."""
    draws = {name: array[0, draw] for name, array in fit._run.draws.items()}
    values = dict(zip(fit._run.columns, draws["values"].tolist(), strict=True))
    tree = write_newick(Tree(model.taxa, draws["parents"], draws["lengths"]))
    return model.log_likelihood(tree, values), values["LnL"]


@pytest.mark.parametrize("name", ["model", "partitions"])
def test_a_stored_run_keeps_the_model_that_it_was_made_with(tmp_path, name):
    fit = hyla.load(shutil.copytree(FIRST_NOTATION / name, tmp_path / "run"))
    fit.save(tmp_path / "copy")
    assert fit.model.fingerprint == fit._run.origin.settings["fingerprint"]
    for model in (fit.model, pickle.loads(pickle.dumps(fit.model)), hyla.load(tmp_path / "copy").model):
        found, recorded = likelihood_of_draw(model, fit, -1)
        assert found == pytest.approx(recorded, abs=1e-3)
    found, recorded = likelihood_of_draw(fit.model, hyla.resume(tmp_path / "run", generations=300), -1)
    assert found == pytest.approx(recorded, abs=1e-3)


def test_a_new_run_keeps_the_new_meaning(tmp_path):
    hyla.sample(PhyloModel(CASES / "morph.fasta", "MK"), generations=100, chains=1, seed=1, out=tmp_path)
    assert hyla.load(tmp_path).model.log_likelihood(TREE) == pytest.approx(-192.557, abs=5e-4)


@pytest.mark.parametrize("lines", [None, "TN+F+G4, one = 1-60\nGTR+F+R3, two = 61-120"])
def test_a_model_that_is_overridden_need_not_be_one_of_hylas(write, lines):
    scheme = write("scheme.txt", lines) if lines else CASES / "scheme.nex"
    model = PhyloModel(CASES / "scheme.fasta", "GTR+G", partitions=scheme)
    assert [(each.name, catalogue.name_of(each.model)) for each in model.subsets] == [
        ("one", "GTR+G4"),
        ("two", "GTR+G4"),
    ]
    with pytest.raises(InputError, match=r"line \d: Hyla does not support the model 'TN'"):
        PhyloModel(CASES / "scheme.fasta", partitions=scheme)


def test_a_model_overrides_only_the_subsets_of_its_type(write):
    data = write("data.nex", nexus(dict.fromkeys("abc", "ACGTMKVL"), "mixed(dna:1-4,protein:5-8)"))
    with pytest.raises(InputError, match=r"line 2: .*'FLU'"):
        PhyloModel(data, "GTR", partitions=write("scheme.txt", "TN+F, one = 1-4\nFLU+G, two = 5-8"))


@pytest.mark.parametrize("seam", ["\n#NEXUS\n", "#nexus ", "\x1a\ufeff#NEXUS\n[a comment]\n#NEXUS\n"])
def test_files_may_be_pasted_together(write, seam):
    text = (CASES / "pasted.nex").read_text().replace("\n#NEXUS\n", seam)
    assert catalogue.name_of(PhyloModel(write("pasted.nex", text)).subsets[0].model) == "GTR+G4"
    line = text.count("\n", 0, text.index("lset")) + 1
    with pytest.raises(InputError, match=f"line {line}:"):
        PhyloModel(write("pasted.nex", text.replace("nst=6", "nst=5")))


def test_the_sets_of_joined_matrices_matter_only_if_they_are_used():
    genes = CASES / "two_genes.nex"
    assert [len(each.sites) for each in PhyloModel(genes).subsets] == [12, 12]
    with pytest.raises(InputError, match=r"line 21: .*unclear which sites"):
        PhyloModel(genes, partitions=genes)


@pytest.mark.parametrize(
    ("file", "model", "is_iqtrees"),
    [
        ("morph", "MK", True),
        ("morph", "MKv", False),
        ("protein", "VT", True),
        ("protein", "VT_MrBayes", False),
    ],
)
def test_the_methods_cite_the_program_whose_model_it_is(file, model, is_iqtrees):
    text = hyla.sample(PhyloModel(CASES / f"{file}.fasta", model), generations=10, chains=1).methods()
    assert ("as in IQ-TREE" in text) == ("IQ-TREE 2" in text) == is_iqtrees


@pytest.mark.parametrize("mark", [" ", "\t", ";"])
def test_a_model_without_its_comma_is_not_taken_for_a_name(tmp_path, mark):
    (path := tmp_path / "p.txt").write_text(f"JC, one = 1-60\nHKY+G{mark}two = 61-120\n")
    with pytest.raises(InputError, match="line 2: No comma follows"):
        PhyloModel(CASES / "scheme.fasta", partitions=path)
