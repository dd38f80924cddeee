"""Group effects that evolve along a tree, as Brownian motion. The tree is data that can be swapped."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.phylogeny.brownian import bridged, contrast_weights
from hyla.formula.phylogeny.tree_set import SpeciesTrees, TreeSet, tip_numbers
from hyla.formula.program.builder import Program
from hyla.formula.terms.groups.block import GroupBlock
from hyla.formula.terms.groups.grouping import level_texts
from hyla.formula.terms.owner import Request


def by_tree(draws: int, trees: int) -> list[slice]:
    """The draws of each tree. A run's chains come tree by tree, and are equally long."""
    return [slice(number * draws // trees, (number + 1) * draws // trees) for number in range(trees)]


@dataclass(eq=False, kw_only=True)
class PhylogeneticBlock(GroupBlock):
    whole: TreeSet  # These are the trees before they are pruned to the species of the table.

    @cached_property
    def pruned(self) -> SpeciesTrees:
        return SpeciesTrees(self.whole, level_texts(list(self.grouping.factor(self.scope).levels)))

    def _write_tree(self, program: Program, name: str, values: list[Floats], comment: str) -> str:
        """Declare the tree, and return the two arguments that stand for it."""
        group, trees = self.grouping.name, self.pruned.binary
        nodes = len(trees[0].parents)
        parents = [tree.parents + 1 for tree in trees]
        declaration = f"array[{nodes}] int<lower=0, upper={nodes}>"
        above = program.tree_datum(declaration, ["parent", group], parents, "in the tree")
        return f"{above}, {program.tree_datum(f'vector[{nodes}]', [name, group], values, comment)}"

    def _write_effects(self, program: Program, count: str) -> str:
        group, size = self.grouping.name, len(self.effects)
        if not self.is_integrated:
            program.include("phylogeny", "latent.stan")
            weights = list(map(contrast_weights, self.pruned.binary))
            tree = self._write_tree(program, "weight", weights, "of each node in its parent's contrast")
            z, r = self._write_standardised(program, count), program.name("r", group)
            program.has_tree_coordinates = True
            effects = self._scaled(program, f"brownian_tips({z}, {tree})")
            program.add("transformed parameters", f"matrix[{count}, {size}] {r} = {effects};")
            return r
        program.include("phylogeny", "integrated.stan")
        root = self._write_root(program, self.stan_sd)
        tree = self._write_tree(program, "branch", [tree.lengths for tree in self.pruned.binary], "lengths")
        design = program.datum(f"matrix[N, {size}]", ["Z", group], np.transpose(self.columns))
        self._declaration, self._root, self._tree = f"matrix[{count}, {size}]", root, tree
        self._design = f"{design} * {root}"
        return program.name("r", group)

    def write_likelihood(self, program: Program, residual: str, noise: str) -> list[str]:
        """The likelihood with the effects integrated out. They are drawn among the generated quantities."""
        r, (index,) = self.stan_effects, self.indices(program, self.scope)
        rest, again = f"{noise}, {self._design}, {index}, {self._tree}", program.blocks["model"]
        lines = [*again, f"{r} = brownian_rng({residual}, {rest}) * {self._root}';"]
        program.add("generated quantities", f"{self._declaration} {r};")
        program.blocks["generated quantities"] += ["{", *(f"  {line}" for line in lines), "}"]
        program.drawn.append(r)
        if len(self.whole.trees) > 1:
            # The slowest of hundreds of chains sets the length of all, and an SD near 0 is what slows one.
            program.fold("sigma")
            program.fold(self.stan_sd)
        return [f"target += brownian_lpdf({residual} | {rest});"]

    def _draw_new_levels(self, request: Request, fitted: list[Floats], levels: list[str]) -> Floats:
        """Each new species is drawn given its relatives, at its place in the tree of that draw."""
        pruned, known, roots = self.pruned, np.array(fitted), self.roots(request.read)
        count = known.shape[1]
        others = tip_numbers(level_texts(levels)[count:], self.whole.trees[0].taxa, "species")
        fresh = [tip for tip in dict.fromkeys(others) if tip not in pruned.tips]
        places = [[*pruned.tips, *fresh].index(tip) for tip in others]
        found = np.empty((len(fitted), len(others), known.shape[2]))

        random = self._random(request)

        def step(roots: Floats) -> Floats:
            return np.einsum("djk,kd->jd", roots, random.standard_normal((len(fitted), len(roots))))

        for number, own in enumerate(by_tree(known.shape[2], len(pruned.trees))):
            at_tips = dict(enumerate(known[..., own].swapaxes(0, 1)))
            values = bridged(pruned.with_others(number, fresh), at_tips, partial(step, roots[own]))
            found[..., own] = np.stack([values[place] for place in places], axis=1)
        return found
