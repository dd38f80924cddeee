"""Models of morphological characters, and of restriction sites and other characters with two states."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from hyla.core.description import Reference
from hyla.phylo.parameters.priors import Dirichlet, Fixed
from hyla.phylo.substitution import site_rates
from hyla.phylo.substitution.model import SubstitutionModel, Unseen

# A coding names the site patterns that could not have been recorded.
VARIABLE: frozenset[Unseen] = frozenset({"absence", "presence"})
_CODINGS = {VARIABLE: "variable", frozenset(get_args(Unseen)): "informative"}

_LEWIS = Reference(
    "Lewis 2001",
    "Lewis PO (2001). A likelihood approach to estimating phylogeny from discrete morphological character "
    "data. Systematic Biology 50:913-925.",
)
MK = SubstitutionModel(None, kind="standard")
MODELS = {
    **dict.fromkeys(["MK", "ORDERED"], replace(MK, states="of the alignment")),
    **dict.fromkeys(["MK_MRBAYES", "ORDERED_MRBAYES"], MK),
    "MKV": replace(MK, unseen=VARIABLE),
    "JC2": SubstitutionModel(Fixed((0.5, 0.5)), kind="restriction"),
    **dict.fromkeys(["GTR2", "BIN"], SubstitutionModel(Dirichlet((1.0, 1.0)), kind="restriction")),
}


def name_of(model: SubstitutionModel) -> str:
    """The whole name, in which the states and the coding follow the rates across sites."""
    parts = [("Mk" if model.kind == "standard" else "F81 on two states") + site_rates.name_of(model)]
    if model.states:
        parts.append(f"{model.states} states for every character")
    if model.unseen:
        coding = _CODINGS.get(model.unseen, ", ".join(f"no {each}" for each in sorted(model.unseen)))
        parts.append(f"coding {coding}")
    return ", ".join(parts)


def references(models: Sequence[SubstitutionModel]) -> list[Reference]:
    return [_LEWIS for each in models if each.kind == "standard"]
