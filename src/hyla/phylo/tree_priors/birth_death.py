"""The birth-death process given the root's age and the number of species (Yang and Rannala 1997)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from hyla.core.jit import kernel
from hyla.phylo.input.notes import SharedChoices
from hyla.phylo.parameters.priors import Beta, Exponential
from hyla.phylo.tree_priors.compiled import CompiledPrior
from hyla.phylo.tree_priors.epochs import Epochs, Sampling, log_flow, log_forks_until, refresh, unsampled_term
from hyla.phylo.tree_priors.prior import Parameter, Rows, TreePrior
from hyla.phylo.trees.rooted import is_tip, origin_of, root_of
from hyla.phylo.trees.time_tree import TimeTree

# The priors are MrBayes's defaults.
SPECIATION = Parameter("net_speciation", "Net speciation", "rate", "speciationpr", Exponential(10.0))
EXTINCTION = Parameter("relative_extinction", "Relative extinction", "share", "extinctionpr", Beta(1.0, 1.0))


@kernel
def _node_term(epochs: Epochs, node: int) -> float:
    """Given the root's age and the number of tips, the other ages are independent."""
    age = epochs.nodes.ages[node]
    if is_tip(epochs.tree, node):
        return 0.0
    if node == root_of(epochs.tree):
        return -(origin_of(epochs.tree) - 2 + epochs.unsampled) * log_forks_until(epochs, age)
    return epochs.log_birth[0] + math.log(epochs.sampled) + log_flow(epochs, 0, age)


@dataclass(frozen=True)
class BirthDeath(TreePrior):
    name = mrbayes_name = "birthdeath"
    departure: ClassVar[str | None] = (
        "is conditioned on the number of species, so the root keeps the prior that it is given. MrBayes "
        "3.2.7 also weighs the chance of that number, which moves the root"
    )
    allows_fossils = False
    # More turnover goes with the same rate of birth.
    ridges: ClassVar[Sequence[Mapping[str, float]]] = ({EXTINCTION.name: 1.0, SPECIATION.name: -1.0},)

    parameters: tuple[Parameter, ...] = (SPECIATION, EXTINCTION)
    sampled_share: float = 1.0
    sampling: Sampling = "random"

    def __str__(self) -> str:
        return f"birth-death, given the root's age and the number of species; {self._sample_text}"

    @property
    def _sample_text(self) -> str:
        how = "for diversity" if self.sampling == "diversity" else "at random"
        some = f"{self.sampled_share:g} of the living species, sampled {how}"
        return some if self.sampled_share < 1 else "all living species sampled"

    def as_in(self, block: SharedChoices) -> Self:
        sampling, shifts = block.take("samplestrat", (self.sampling, {}))
        if not self.allows_fossils and (sampling == "fossiltip" or shifts):
            raise block.settings["samplestrat"].error("needs fossils", "Set 'brlenspr=clock:fossilization'.")
        share, parameters = block.take("sampleprob", self.sampled_share), super().as_in(block).parameters
        parameters = tuple(replace(each, shifts=shifts.get(each.setting, ())) for each in parameters)
        return replace(self, parameters=parameters, sampled_share=share, sampling=sampling)

    def compiled(self, tree: TimeTree, rows: Rows) -> CompiledPrior:
        epochs = Epochs.of(tree, self.parameters, rows, self.sampling, self.sampled_share)
        return CompiledPrior.of(epochs, _node_term, unsampled_term if epochs.unsampled else None, refresh)
