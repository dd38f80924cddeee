"""All the group effects of a model. Its predictors can share a block of them."""

from collections.abc import Collection, Mapping

from hyla.core.errors import InputError
from hyla.formula.data.columns import collated
from hyla.formula.data.matrices import Matrix
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.syntax import Name, walk
from hyla.formula.phylogeny.tree_set import TreeSet
from hyla.formula.program.builder import OutputKind, Program, without_prefix
from hyla.formula.terms.groups.block import GroupBlock
from hyla.formula.terms.groups.grouping import Grouping
from hyla.formula.terms.groups.phylogenetic import PhylogeneticBlock
from hyla.formula.terms.groups.stratified import StratifiedBlock
from hyla.posterior.run import SIGNAL_SECTION

_SIGNAL = OutputKind(90, (60, SIGNAL_SECTION), lambda name: f"signal({without_prefix(name)})")


class GroupBlocks:
    def __init__(self, scope: Scope, trees: TreeSet | None, matrices: Mapping[str, Matrix]) -> None:
        """A covariance that is none of the `matrices` is that of the trees."""
        self._scope, self.trees, self.matrices = scope, trees, matrices
        self.phylogenetic: list[PhylogeneticBlock] = []
        self.by_group: dict[str, list[GroupBlock]] = {}
        self._by_identifier: dict[str, GroupBlock] = {}

    def of(self, grouping: Grouping, scope: Scope) -> GroupBlock:
        """A block for a response that has these rows. It has the levels of the whole table, as in brms."""
        nodes = (node for each in (*grouping.variables, grouping.by) if each for node in walk(each))
        whole = self._scope.within(self._scope.has_all(node.text for node in nodes if isinstance(node, Name)))
        key = f"levels of the group {grouping.name}"
        grouping.factor(whole)
        scope.learned[key] = whole.learned[key]
        return self._block(grouping, whole)

    def _block(self, grouping: Grouping, scope: Scope) -> GroupBlock:
        """A new block, unless an earlier term has the same identifier."""
        if known := self._by_identifier.get(grouping.identifier or ""):
            if known.grouping != grouping:
                cause = f"The terms marked |{grouping.identifier}| differ in their group."
                raise InputError(cause, "Mark them apart.")
            return known
        siblings = self.by_group.setdefault(grouping.name, [])
        if self.trees and grouping.cov and grouping.cov not in self.matrices:
            if other := {block.grouping.cov for block in self.phylogenetic} - {grouping.cov}:
                cause = f"Neither {other.pop()} nor {grouping.cov} is given as a matrix."
                raise InputError(cause, "Only one name can stand for the trees: give the other with --data2.")
            self.phylogenetic.append(PhylogeneticBlock(grouping, scope, siblings, whole=self.trees))
            siblings.append(self.phylogenetic[-1])
        else:
            siblings.append(
                (StratifiedBlock if grouping.by else GroupBlock)(grouping, scope, siblings, self.matrices)
            )
        if grouping.identifier:
            self._by_identifier[grouping.identifier] = siblings[-1]
        return siblings[-1]

    def write(self, program: Program, integrates: bool) -> PhylogeneticBlock | None:
        """With `integrates`, the first block of mu alone along a tree is integrated out and returned."""
        plain = (
            block for block in self.phylogenetic if block.has_known_columns and block.grouping.members == 1
        )
        of_mu = (block for block in plain if not any(each.owner.prefix for each in block.effects))
        integrated = next(of_mu, None) if integrates else None
        for group in sorted(self.by_group, key=collated):
            for block in self.by_group[group]:
                block.is_integrated = block is integrated
                block.write(program)
        return integrated

    def write_signals(self, program: Program, residual: str, means: Collection[str], resp: str) -> None:
        """Phylogenetic signal is the tree's share of the variance that the predictors leave.

        It is on the link's scale. For a normal response it is Pagel's lambda, or Lynch's heritability.
        `means` names the parameters that take the place of mu in the response `resp`.
        """
        intercepts = [
            (block, effect.owner, f"square({block.stan_sd}[{place}])")
            for blocks in self.by_group.values()
            for block in blocks
            for place, effect in enumerate(block.effects, 1)
            if effect.coef == "Intercept" and effect.owner.resp == resp and not effect.owner.nlpar
            if effect.owner.dpar in ("", *means)
        ]
        if any(block.grouping.by for block, *_ in intercepts):
            return  # The variance differs by stratum, so there is no one share.
        for block, owner, variance in intercepts:
            if block in self.phylogenetic:
                total = " + ".join(own for _, other, own in intercepts if other == owner)
                name = owner.suffixed(f"signal_{block.grouping.name}")
                stan = program.name(name)
                program.add("generated quantities", f"real {stan} = {variance} / ({total} + {residual});")
                program.output(name, _SIGNAL, stan, role="derived")
