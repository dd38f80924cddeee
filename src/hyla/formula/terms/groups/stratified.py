"""`gr(g, by = f)`: group effects whose spread differs among the levels of a factor, the strata."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.columns import Rows
from hyla.formula.data.design import brms_name, distinct
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.syntax import word
from hyla.formula.program.builder import Program
from hyla.formula.terms.groups.block import GroupBlock
from hyla.formula.terms.groups.grouping import level_texts
from hyla.formula.terms.owner import Request


class StratifiedBlock(GroupBlock):
    def _strata(self, scope: Scope) -> tuple[list[str], Rows]:
        """What each stratum adds to a parameter's name, and the stratum of each level that the rows have."""
        by, groups = self.grouping.by, self.grouping.factor(scope)
        assert by
        if known := self.scope.learned.get(
            key := f"levels of {by}"
        ):  # A subset() learns apart from the block.
            scope.learned.setdefault(key, known)
        strata, found = scope.levelled(str(by), scope.categories(by)), np.zeros(len(groups.levels), np.intp)
        found[groups.codes[::-1]] = strata.codes[::-1]
        scope.require(
            found[groups.codes] == strata.codes,
            lambda row: (
                f"The level '{level_texts(list(groups.levels))[groups.codes[row]]}' has two values of {by}."
            ),
            f"Each level of {self.grouping.name} must lie within one level of {by}.",
        )
        texts = [f":{word(by)}{level}" for level in strata.levels]
        return distinct(texts, list(map(brms_name, texts))), found

    def _write_scales(self, program: Program) -> None:
        names = self._strata(self.scope)[0]
        self._roots = [self._write_root(program, self._write_sds(program, name), name) for name in names]

    def _write_effects(self, program: Program, count: str) -> str:
        group, size, z = self.grouping.name, len(self.effects), self._write_standardised(program, count)
        declaration = f"array[{count}] int<lower=1, upper={len(self._roots)}>"
        strata = program.datum(
            declaration, ["Jby", group], self._strata(self.scope)[1] + 1, str(self.grouping.by)
        )
        roots, r = program.name("roots", group), program.name("r", group)
        program.blocks["transformed parameters"] += [
            f"array[{len(self._roots)}] matrix[{size}, {size}] {roots} = {{{', '.join(self._roots)}}};",
            f"matrix[{count}, {size}] {r};",
            f"for (n in 1:{count}) {{",
            f"  {r}[n] = {z}[n] * {roots}[{strata}[n]]';",
            "}",
        ]
        return r

    def _draw_new_levels(self, request: Request, fitted: list[Floats], levels: list[str]) -> Floats:
        (known, draws), (names, strata) = fitted[0].shape, self._strata(request.scope)
        found = self._random(request).standard_normal((len(fitted), len(levels) - known, draws))
        for number, name in enumerate(names):
            own = strata[known:] == number
            found[:, own] = np.einsum("djk,kld->jld", self.roots(request.read, name), found[:, own])
        return found
