"""Group effects that evolve along a tree, as Brownian motion. The tree is data that can be swapped."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.scope import Scope
from hyla.formula.phylogeny.brownian import bridged, contrast_weights
from hyla.formula.phylogeny.tree_set import SpeciesTrees, TreeSet, tip_numbers
from hyla.formula.program.builder import Program
from hyla.formula.terms.groups.block import Block
from hyla.formula.terms.groups.grouping import level_texts
from hyla.formula.terms.owner import Request


def _add_functions(program: Program, name: str) -> None:
    text = files("hyla.formula.phylogeny").joinpath(name).read_text(encoding="utf-8").rstrip()
    if text not in program.blocks["functions"]:
        program.add("functions", text)


def by_tree(draws: int, trees: int) -> list[slice]:
    """The draws of each. A run's chains come tree by tree, and are equally long."""
    return [slice(number * draws // trees, (number + 1) * draws // trees) for number in range(trees)]


@dataclass(eq=False, kw_only=True)
class PhylogeneticBlock(Block):
    whole: TreeSet
    scope: Scope  # of the fit

    @cached_property
    def pruned(self) -> SpeciesTrees:
        return SpeciesTrees(self.whole, level_texts(list(self.grouping.factor(self.scope).levels)))

    def _write_tree(self, program: Program, name: str, figures: list[Floats], comment: str) -> str:
        """The two arguments that stand for it."""
        group, trees = self.grouping.name, self.pruned.binary
        nodes = len(trees[0].parents)
        parents = [tree.parents + 1 for tree in trees]
        above = program.swappable(
            f"array[{nodes}] int<lower=0, upper={nodes}>", ["parent", group], parents, "in the tree"
        )
        return f"{above}, {program.swappable(f'vector[{nodes}]', [name, group], figures, comment)}"

    def _write_effects(self, program: Program, scope: Scope, data2: Mapping[str, Any], count: str) -> str:
        group, size = self.grouping.name, len(self.effects)
        if not self.is_integrated:
            _add_functions(program, "latent.stan")
            weights = list(map(contrast_weights, self.pruned.binary))
            tree = self._write_tree(program, "weight", weights, "of each node in its parent's contrast")
            z, r = self._write_standardised(program, count), program.name("r", group)
            program.has_tree_coordinates = True
            effects = self._scaled(program, f"brownian_tips({z}, {tree})")
            program.add("transformed parameters", f"matrix[{count}, {size}] {r} = {effects};")
            return r
        _add_functions(program, "integrated.stan")
        root = self._write_root(program)
        tree = self._write_tree(program, "branch", [tree.lengths for tree in self.pruned.binary], "lengths")
        design = program.datum(f"matrix[N, {size}]", ["Z", group], np.transpose(self.columns))
        self._declaration, self._root, self._tree = f"matrix[{count}, {size}]", root, tree
        self._design = f"{design} * {root}"
        return program.name("r", group)

    def write_likelihood(self, program: Program, residual: str, noise: str) -> list[str]:
        """With the effects integrated out. They are drawn among the generated quantities."""
        r, index = self.stan
        rest, again = f"{noise}, {self._design}, {index}, {self._tree}", program.blocks["model"]
        lines = [*again, f"{r} = brownian_rng({residual}, {rest}) * {self._root}';"]
        program.blocks["generated quantities"] += [
            f"{self._declaration} {r};",
            "{",
            *(f"  {line}" for line in lines),
            "}",
        ]
        program.drawn.append(r)
        return [f"target += brownian_lpdf({residual} | {rest});"]

    def _new(self, request: Request, fitted: list[Floats], levels: list[str]) -> Floats:
        """Each where it is in the tree of its draw, given its relatives."""
        pruned, known, roots = self.pruned, np.array(fitted), self.roots(request.read)
        count = known.shape[1]
        others = tip_numbers(level_texts(levels)[count:], self.whole.trees[0].taxa, "species")
        fresh = [tip for tip in dict.fromkeys(others) if tip not in pruned.tips]
        places = [[*pruned.tips, *fresh].index(tip) for tip in others]
        found = np.empty((len(fitted), len(others), known.shape[2]))
        for number, own in enumerate(by_tree(known.shape[2], len(pruned.trees))):

            def step(own: slice = own) -> Floats:
                normals = request.random.standard_normal(known[:, 0, own].shape)
                return np.asarray(np.einsum("djk,kd->jd", roots[own], normals))

            at_tips = dict(enumerate(known[..., own].swapaxes(0, 1)))
            values = bridged(pruned.with_others(number, fresh), at_tips, step)
            found[..., own] = np.stack([values[place] for place in places], axis=1)
        return found
