"""The Yule process, in which species split at a constant rate and never die out."""

import math
from dataclasses import dataclass

from hyla.core.description import Reference
from hyla.core.jit import kernel
from hyla.phylo.parameters.priors import Exponential
from hyla.phylo.tree_priors.compiled import CompiledPrior
from hyla.phylo.tree_priors.prior import Parameter, Rows, TreePrior
from hyla.phylo.trees.rooted import is_tip, origin_of, root_of
from hyla.phylo.trees.time_tree import TimeTree

# The prior is MrBayes's default for the birth-death process.
_SPECIATION = Parameter("speciation", "Speciation", "rate", "speciationpr", Exponential(10.0))
_YULE = Reference(
    "Yule 1925",
    "Yule GU (1925). A mathematical theory of evolution, based on the conclusions of Dr. J. C. Willis, "
    "F.R.S. Philosophical Transactions of the Royal Society of London B 213:21-87.",
)


@dataclass(eq=False)
class _State(TimeTree):
    speciation: int  # This is the row of the rate in `values`.


@kernel
def _node_term(state: _State, node: int) -> float:
    """The ages of the forks below the root are independent and exponential, cut off at the root's age."""
    rate, age = state.values[state.speciation], state.nodes.ages[node]
    if is_tip(state.tree, node):
        return 0.0
    if node == root_of(state.tree):
        taxa = origin_of(state.tree)  # The origin has the number after the last taxon's.
        return -(taxa - 2) * math.log(-math.expm1(-rate * age))
    return math.log(rate) - rate * age


@dataclass(frozen=True)
class Yule(TreePrior):
    name = "yule"
    references = (_YULE,)
    allows_fossils = False

    parameters: tuple[Parameter, ...] = (_SPECIATION,)

    def __str__(self) -> str:
        return "Yule (pure birth), given the root's age and the number of species"

    def compiled(self, tree: TimeTree, rows: Rows) -> CompiledPrior:
        return CompiledPrior.of(_State.extending(tree, rows["speciation"][0]), node_term=_node_term)
