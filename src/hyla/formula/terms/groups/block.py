"""Group effects, `(x | g)`, in brms's non-centred form."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.core.variable import Variable
from hyla.formula.data.design import design
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.expansion import Terms
from hyla.formula.parsing.priors import Slot
from hyla.formula.parsing.syntax import listed
from hyla.formula.program.builder import Output, Program, number
from hyla.formula.program.priors import Prior, Row
from hyla.formula.terms.groups.grouping import Grouping, level_names, level_texts, read_covariance
from hyla.formula.terms.owner import ByRows, Owner, Request

_MOST_CORRELATED = 200


class Effect(NamedTuple):
    owner: Owner
    coef: str

    @property
    def name(self) -> str:
        return "_".join(filter(None, [self.owner.prefix, self.coef]))


@dataclass(eq=False)
class Block:
    """The effects that vary together over the levels of a group."""

    grouping: Grouping
    effects: list[Effect] = field(default_factory=list)
    columns: list[Floats] = field(default_factory=list)  # of the design, in the rows of the fit
    siblings: list["Block"] = field(default_factory=list)  # all blocks of this group, itself too
    stan: tuple[str, str] = ("", "")  # the effects, and each row's level
    stan_sd: str = ""
    is_integrated: bool = False  # out of the likelihood, and only drawn afterwards

    @property
    def is_correlated(self) -> bool:
        return self.grouping.is_correlated and len(self.effects) > 1

    def sd_name(self, effect: Effect) -> str:
        return f"sd_{self.grouping.name}__{effect.name}"

    def pairs(self) -> list[tuple[int, int, str]]:
        pairs = sorted(combinations(range(len(self.effects)), 2), key=lambda pair: pair[::-1])
        names = [effect.name for effect in self.effects]
        return [
            (j, k, f"cor_{self.grouping.name}__{names[j]}__{names[k]}")
            for j, k in pairs
            if self.is_correlated
        ]

    def r_name(self, owner: Owner) -> str:
        return "__".join(filter(None, [f"r_{self.grouping.name}", owner.prefix]))

    def coefs_of(self, owner: Owner) -> list[str]:
        return [effect.coef for block in self.siblings for effect in block.effects if effect.owner == owner]

    def _covariance(self, scope: Scope, levels: list[str]) -> Floats:
        stored = scope.learned[f"matrix {self.grouping.cov}"]
        place = {level: row for row, level in enumerate(stored["levels"])}
        for level in (texts := level_texts(levels)):
            if level not in place:
                remedy = suggest(
                    level, place, "Fit with a matrix that has it, or predict without the groups."
                )
                raise InputError(f"The matrix {self.grouping.cov} has no column for '{level}'.", remedy)
        rows = [place[level] for level in texts]
        return np.array(stored["matrix"])[np.ix_(rows, rows)]

    def _sd_prior(self, program: Program, effect: Effect) -> Prior:
        owner, group = effect.owner, self.grouping.name
        return program.priors.resolve(
            self.sd_name(effect),
            Row(owner.slot("sd", effect.coef, group), self.sd_name(effect)),
            Row(owner.slot("sd", group=group), "__".join(filter(None, [f"sd_{group}", owner.prefix]))),
            Row(owner.slot("sd"), owner.named("sd"), owner.sd_prior, lower=0),
        )

    def _write_correlation(self, program: Program) -> str:
        group, size = self.grouping.name, len(self.effects)
        if size > _MOST_CORRELATED:
            cause = f"{size:,} correlated effects vary by {group}; the most is {_MOST_CORRELATED}."
            raise InputError(
                cause, f"Write || for |, or make a factor with many levels a group: (1 | {group}:f)."
            )
        rows = Row(Slot("cor", group=group), f"cor_{group}"), Row(Slot("cor"), "cor", "lkj(1)")
        (shape,) = program.priors.resolve(rows[0].name, *rows).law.arguments
        factor, matrix = program.name("L", group), program.name("Cor", group)
        program.add("parameters", f"cholesky_factor_corr[{size}] {factor};")
        program.log_prior.append(f"lkj_corr_cholesky_lpdf({factor} | {number(shape)})")
        program.starts[factor] = 0, 1 / size
        program.add(
            "generated quantities",
            f"matrix[{size}, {size}] {matrix} = multiply_lower_tri_self_transpose({factor});",
        )
        for j, k, name in self.pairs():
            program.output(name, "cor", matrix, j * size + k, "derived")
        return factor

    def write(self, program: Program, scope: Scope, data2: Mapping[str, Any]) -> None:
        group, size, factor = self.grouping.name, len(self.effects), self.grouping.factor(scope)
        levels = list(factor.levels)
        count = program.datum("int<lower=1>", ["N", group], len(levels), f"the levels of {group}")
        index = program.datum(f"array[N] int<lower=1, upper={count}>", ["J", group], factor.codes + 1)
        self.stan_sd = sd = program.name("sd", group)
        widest = np.array(
            [
                e.owner.spread / (abs(x).max() or 1) / size
                for e, x in zip(self.effects, self.columns, strict=True)
            ]
        )
        priors = [self._sd_prior(program, effect) for effect in self.effects]
        program.vector(sd, list(map(self.sd_name, self.effects)), "sd", priors, widest / 10, widest / 2)
        self.stan = self._write_effects(program, scope, data2, count), index
        if self is self.siblings[-1]:
            self._name_effects(program, level_names(levels))

    def _write_standardised(self, program: Program, count: str) -> str:
        z = program.name("z", self.grouping.name)
        program.add("parameters", f"matrix[{count}, {len(self.effects)}] {z};", "the effects, standardised")
        program.standardised.append(f"to_vector({z})")
        return z

    def _write_root(self, program: Program) -> str:
        """The Cholesky factor of the effects' covariance."""
        if self.is_correlated:
            return f"diag_pre_multiply({self.stan_sd}, {self._write_correlation(program)})"
        return f"diag_matrix({self.stan_sd})"

    def _scaled(self, program: Program, z: str) -> str:
        return (
            f"{z} * {self._write_root(program)}'"
            if self.is_correlated
            else f"diag_post_multiply({z}, {self.stan_sd})"
        )

    def _write_effects(self, program: Program, scope: Scope, data2: Mapping[str, Any], count: str) -> str:
        group, z = self.grouping.name, self._write_standardised(program, count)
        r, effects = program.name("r", group), self._scaled(program, z)
        if cov := self.grouping.cov:
            factor = self.grouping.factor(scope)
            levels = list(factor.levels)
            met = [levels[code] for code in dict.fromkeys(factor.codes.tolist())]
            scope.learn(f"matrix {cov}", lambda: read_covariance(cov, data2, level_texts(levels), met))
            root = np.linalg.cholesky(self._covariance(scope, levels))
            given = program.datum(
                f"matrix[{count}, {count}]", ["Lcov", group], root, f"the Cholesky factor of {cov}"
            )
            effects = f"{given} * ({effects})"
        program.add("transformed parameters", f"matrix[{count}, {len(self.effects)}] {r} = {effects};")
        return r

    def _name_effects(self, program: Program, levels: list[str]) -> None:
        for owner in dict.fromkeys(effect.owner for block in self.siblings for effect in block.effects):
            coefs = self.coefs_of(owner)
            elements = [
                (block.stan[0], level * len(block.effects) + place)
                for block in self.siblings
                for place, effect in enumerate(block.effects)
                if effect.owner == owner
                for level in range(len(levels))
            ]
            variable = Variable(
                self.r_name(owner), (len(levels), len(coefs)), "derived", (tuple(levels), tuple(coefs))
            )
            program.outputs.append(Output(variable, "r", elements))

    def fitted(self, read: Callable[[str], Floats], levels: int) -> list[Floats]:
        """For each effect, its draws shaped (level, draw)."""
        return [
            read(self.r_name(owner))[self.coefs_of(owner).index(coef) * levels :][:levels]
            for owner, coef in self.effects
        ]

    def draws(self, request: Request) -> list[Floats]:
        """Those fitted, and below them any of new levels, which are drawn from the population of groups."""
        if self not in request.shared:
            levels, known = (
                list(self.grouping.factor(request.scope).levels),
                len(self.grouping.known_levels(request.scope)),
            )
            effects = self.fitted(request.read, known)
            if len(levels) > known:
                new = listed(level_texts(levels[known:]), 8)
                logging.getLogger("hyla").warning(
                    "New levels of %s, whose effects are drawn: %s.", self.grouping.name, new
                )
                effects = list(map(np.vstack, zip(effects, self._new(request, effects, levels), strict=True)))
            request.shared[self] = effects
        return request.shared[self]

    def roots(self, read: Callable[[str], Floats]) -> Floats:
        """For each draw, the Cholesky factor of the effects' covariance."""
        sds = np.column_stack([read(self.sd_name(effect))[0] for effect in self.effects])
        correlations = np.tile(np.eye(len(self.effects)), (len(sds), 1, 1))
        for j, k, name in self.pairs():
            correlations[:, j, k] = correlations[:, k, j] = read(name)[0]
        return np.asarray(sds[:, :, None] * np.linalg.cholesky(correlations))

    def _new(self, request: Request, fitted: list[Floats], levels: list[str]) -> Floats:
        size, (known, draws), roots = len(fitted), fitted[0].shape, self.roots(request.read)
        fresh = np.einsum(
            "djk,kld->jld", roots, request.random.standard_normal((size, len(levels) - known, draws))
        )
        if not self.grouping.cov:
            return fresh
        # New levels are drawn given those that they covary with.
        root = np.linalg.cholesky(self._covariance(request.scope, levels))
        weights = np.linalg.solve(root[:known, :known].T, root[known:, :known].T).T
        return weights @ np.array(fitted) + root[known:, known:] @ fresh


class GroupEffects:
    """One predictor's share of a block."""

    def __init__(self, owner: Owner, terms: Terms, block: Block, scope: Scope) -> None:
        self.terms, self.block, self.first = terms, block, len(block.effects)
        columns = design(scope, terms)
        if not columns.names:
            raise InputError(
                f"Nothing varies by {block.grouping.name}.", f"Write (1 | {block.grouping.name})."
            )
        for coef in columns.names:
            if coef in block.coefs_of(owner):
                remedy = "Join the terms, or start the second with 0 +."
                raise InputError(f"{coef} varies by {block.grouping.name} twice.", remedy)
        block.effects += [Effect(owner, coef) for coef in columns.names]
        block.columns += list(columns.matrix.T)
        self.places = range(self.first, len(block.effects))

    def write(self, program: Program, scope: Scope) -> list[str]:
        if self.block.is_integrated:
            return ["rep_vector(0, N)"]
        (r, index), sums = self.block.stan, []
        for place in self.places:
            column, effect = self.block.columns[place], f"{r}[{index}, {place + 1}]"
            if (column != 1).any():
                effect += " .* " + program.datum("vector[N]", ["Z", self.block.effects[place].coef], column)
            sums.append(effect)
        return sums

    def predict(self, request: Request) -> ByRows:
        if not request.groups:
            return lambda rows: np.zeros((1, 1))
        codes, effects = (
            self.block.grouping.factor(request.scope).codes,
            self.block.draws(request)[self.first :],
        )
        matrix = design(request.scope, self.terms).matrix

        def values(rows: slice) -> Floats:
            return sum(
                (effects[k][codes[rows]] * matrix[rows, k, None] for k in range(len(self.places))),
                np.zeros(1),
            )

        return values
