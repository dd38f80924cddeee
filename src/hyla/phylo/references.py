"""The papers that define a tree model's parts."""

from collections.abc import Sequence

from hyla.core.description import Reference
from hyla.phylo.dating.model import Layout
from hyla.phylo.parameters.priors import Groupings
from hyla.phylo.substitution.model import SubstitutionModel

MRBAYES = Reference(
    "Ronquist et al. 2012",
    "Ronquist F et al. (2012). MrBayes 3.2: efficient Bayesian phylogenetic inference and model choice "
    "across a large model space. Systematic Biology 61:539-542.",
)
IQTREE = Reference(
    "Minh et al. 2020",
    "Minh BQ et al. (2020). IQ-TREE 2: new models and efficient methods for phylogenetic inference in the "
    "genomic era. Molecular Biology and Evolution 37:1530-1534.",
)
_GTR = Reference(
    "Tavaré 1986",
    "Tavaré S (1986). Some probabilistic and statistical problems in the analysis of DNA sequences. "
    "Lectures on Mathematics in the Life Sciences 17:57-86.",
)
_HKY = Reference(
    "Hasegawa et al. 1985",
    "Hasegawa M, Kishino H, Yano T (1985). Dating of the human-ape splitting by a molecular clock of "
    "mitochondrial DNA. Journal of Molecular Evolution 22:160-174.",
)
_LG = Reference(
    "Le and Gascuel 2008",
    "Le SQ, Gascuel O (2008). An improved general amino acid replacement matrix. Molecular Biology and "
    "Evolution 25:1307-1320.",
)
_MK = Reference(
    "Lewis 2001",
    "Lewis PO (2001). A likelihood approach to estimating phylogeny from discrete morphological character "
    "data. Systematic Biology 50:913-925.",
)
_CODONS = Reference(
    "Goldman and Yang 1994",
    "Goldman N, Yang Z (1994). A codon-based model of nucleotide substitution for protein-coding DNA "
    "sequences. Molecular Biology and Evolution 11:725-736.",
)
_GAMMA = Reference(
    "Yang 1994",
    "Yang Z (1994). Maximum likelihood phylogenetic estimation from DNA sequences with variable rates over "
    "sites: approximate methods. Journal of Molecular Evolution 39:306-314.",
)
_WHITE_NOISE = Reference(
    "Lepage et al. 2007",
    "Lepage T, Bryant D, Philippe H, Lartillot N (2007). A general comparison of relaxed molecular clock "
    "models. Molecular Biology and Evolution 24:2669-2680.",
)
_LOGNORMAL = Reference(
    "Drummond et al. 2006",
    "Drummond AJ, Ho SYW, Phillips MJ, Rambaut A (2006). Relaxed phylogenetics and dating with confidence. "
    "PLoS Biology 4:e88.",
)
_AUTOCORRELATED = Reference(
    "Thorne and Kishino 2002",
    "Thorne JL, Kishino H (2002). Divergence time and evolutionary rate estimation with multilocus data. "
    "Systematic Biology 51:689-702.",
)
_FOSSILS = Reference(
    "Zhang et al. 2016",
    "Zhang C, Stadler T, Klopfstein S, Heath TA, Ronquist F (2016). Total-evidence dating under the "
    "fossilized birth-death process. Systematic Biology 65:228-249.",
)
_CLOCKS = {"igr": _WHITE_NOISE, "wn": _WHITE_NOISE, "iln": _LOGNORMAL, "tk02": _AUTOCORRELATED}


def of_models(models: Sequence[SubstitutionModel], layout: Layout | None) -> list[Reference]:
    applies = {
        _GTR: any(
            each.kind != "protein" and each.rates and not isinstance(each.rates, Groupings) for each in models
        ),
        _HKY: any(each.kappa and not each._has_equal_frequencies for each in models),
        _LG: any(each.matrices and each.matrices.names == ("lg",) for each in models),
        _MK: any(each.kind == "standard" for each in models),
        _CODONS: any(each.kind == "codon" for each in models),
        _GAMMA: any(each.shape and not each.is_lognormal for each in models),
    }
    if layout:
        applies |= {_CLOCKS[each.kind]: True for each in layout.clocks if each.kind in _CLOCKS}
        applies[_FOSSILS] = layout.dating.process == "fossilization"
    return [each for each in applies if applies[each]]


def as_in_iqtree(models: Sequence[SubstitutionModel]) -> list[str]:
    """The parts that are IQ-TREE's, where MrBayes's of the same name differ."""
    applies = {
        "the number of character states": any(each.states for each in models),
        "the amino-acid matrix": any(each.matrices and each.matrices.of_iqtree for each in models),
    }
    return [each for each in applies if applies[each]]
