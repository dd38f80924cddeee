"""The birth-death process with fossils, given the root's age and that both its sides were sampled."""

import math
from dataclasses import dataclass

from hyla.core.description import Reference
from hyla.core.jit import kernel
from hyla.core.problem import Problem
from hyla.phylo.parameters.priors import Beta, Fixed
from hyla.phylo.tree_priors.birth_death import EXTINCTION, SPECIATION, BirthDeath
from hyla.phylo.tree_priors.compiled import CompiledPrior
from hyla.phylo.tree_priors.epochs import Epochs, epoch_of, log_flow, refresh, survival, unsampled_term
from hyla.phylo.tree_priors.prior import Parameter, Rows
from hyla.phylo.trees.rooted import is_tip, root_of
from hyla.phylo.trees.time_tree import TimeTree, ancestor_at
from hyla.phylo.trees.topology import NO_NODE

_LOG_2 = math.log(2.0)
_FOSSILIZATION = Parameter(
    "relative_fossilization", "Relative fossilization", "share", "fossilizationpr", Beta(1.0, 1.0)
)
_ZHANG = Reference(
    "Zhang et al. 2016",
    "Zhang C, Stadler T, Klopfstein S, Heath TA, Ronquist F (2016). Total-evidence dating under the "
    "fossilized birth-death process. Systematic Biology 65:228-249.",
)


@kernel
def _node_term(epochs: Epochs, node: int) -> float:
    """The factor of 2 counts the two orientations of each fork."""
    age = epochs.nodes.ages[node]
    epoch = epoch_of(epochs, age)
    if node == root_of(epochs.tree):
        return _LOG_2 + 2.0 * (log_flow(epochs, epoch, age) - math.log(survival(epochs, epoch, age)))
    if not is_tip(epochs.tree, node):
        is_fork = ancestor_at(epochs, node) == NO_NODE
        return _LOG_2 + epochs.log_birth[epoch] + log_flow(epochs, epoch, age) if is_fork else 0.0
    if age == 0.0:
        return math.log(epochs.sampled)
    if epochs.nodes.is_ancestor[node]:
        return math.log(epochs.sampling[epoch])
    unseen = 1.0 if epochs.removes else 1.0 - survival(epochs, epoch, age)
    return math.log(epochs.sampling[epoch] * unseen) - log_flow(epochs, epoch, age)


@dataclass(frozen=True)
class FossilizedBirthDeath(BirthDeath):
    name = mrbayes_name = "fossilization"
    departure, references, allows_fossils = None, (_ZHANG,), True
    # More turnover also goes with the same rate of fossils.
    ridges = (*BirthDeath.ridges, {EXTINCTION.name: 1.0, _FOSSILIZATION.name: -1.0})

    parameters: tuple[Parameter, ...] = (SPECIATION, EXTINCTION, _FOSSILIZATION)

    def __str__(self) -> str:
        ancestors = "with sampled ancestors" if self.has_sampled_ancestors else "with no sampled ancestors"
        return f"fossilized birth-death, given the root's age, {ancestors}; {self._sample_text}"

    @property
    def has_sampled_ancestors(self) -> bool:
        return self.sampling != "fossiltip"

    def obstacle_to(self, fossil: str) -> Problem | None:
        if all(each.prior != Fixed((0.0,)) for each in self.parameters):
            return None
        cause = f"'{fossil}' is a fossil, but with no extinction or no fossilization none is ever found."
        return Problem(cause, "Let 'extinctionpr' and 'fossilizationpr' be above 0.")

    def compiled(self, tree: TimeTree, rows: Rows) -> CompiledPrior:
        epochs = Epochs.of(tree, self.parameters, rows, self.sampling, self.sampled_share)
        return CompiledPrior.of(epochs, _node_term, unsampled_term if epochs.unsampled else None, refresh)
