"""Group effects, `(x | g)`, in brms's non-centred form."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.core.variable import Variable
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.priors import Slot
from hyla.formula.parsing.syntax import listed
from hyla.formula.program.builder import Output, OutputKind, Program, number
from hyla.formula.program.priors import Prior, PriorRow
from hyla.formula.terms.groups.grouping import Grouping, Matrix, level_names, level_texts, read_covariance
from hyla.formula.terms.owner import Owner, Request

_LOG = logging.getLogger("hyla")
_MOST_CORRELATED = 200  # So many effects already have 19,900 correlations.


class Effect(NamedTuple):
    owner: Owner
    coef: str

    @property
    def name(self) -> str:
        return "_".join(filter(None, [self.owner.prefix, self.coef]))


@dataclass(eq=False)
class GroupBlock:
    """The effects that vary together over the levels of a group."""

    grouping: Grouping
    scope: Scope  # These are the rows of the fit.
    siblings: list["GroupBlock"]  # These are all the blocks of its group, itself too.
    matrices: Mapping[str, Matrix] = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)
    columns: list[Floats] = field(default_factory=list)  # Each effect has a column of the design.
    stan: tuple[str, str] = ("", "")  # These are Stan's names for the effects, and for each row's level.
    stan_sd: str = ""
    is_integrated: bool = False  # If so, the effects are not in the likelihood, and are drawn afterwards.

    @property
    def is_correlated(self) -> bool:
        return self.grouping.is_correlated and len(self.effects) > 1

    def sd_name(self, effect: Effect) -> str:
        return f"sd_{self.grouping.name}__{effect.name}"

    def pairs(self) -> list[tuple[int, int, str]]:
        """The two places and the name of each correlation."""
        names = [effect.name for effect in self.effects] if self.is_correlated else []
        pairs = [(j, k) for k in range(len(names)) for j in range(k)]
        return [(j, k, f"cor_{self.grouping.name}__{names[j]}__{names[k]}") for j, k in pairs]

    def _kind(self, place: int, label: Callable[[str], str]) -> OutputKind:
        return OutputKind(place, (20, f"Multilevel Hyperparameters of {self.grouping.name}"), label)

    def r_name(self, owner: Owner) -> str:
        return owner.suffixed(f"r_{self.grouping.name}")

    def coefs_of(self, owner: Owner) -> list[str]:
        return [effect.coef for block in self.siblings for effect in block.effects if effect.owner == owner]

    def _covariance(self, levels: list[str]) -> Floats:
        stored = self.scope.learned[f"matrix {self.grouping.cov}"]
        place = {level: row for row, level in enumerate(stored["levels"])}
        for level in (texts := level_texts(levels)):
            if level not in place:
                cause = f"The matrix {self.grouping.cov} has no column for '{level}'."
                remedy = "Fit with a matrix that has it, or predict without the groups."
                raise InputError(cause, suggest(level, place, remedy))
        rows = [place[level] for level in texts]
        return np.array(stored["matrix"])[np.ix_(rows, rows)]

    def _sd_prior(self, program: Program, effect: Effect) -> Prior:
        owner, group = effect.owner, self.grouping.name
        return program.priors.resolve(
            self.sd_name(effect),
            PriorRow(owner.slot("sd", effect.coef, group), self.sd_name(effect)),
            PriorRow(owner.slot("sd", group=group), owner.suffixed(f"sd_{group}")),
            PriorRow(owner.slot("sd"), owner.named("sd"), owner.sd_prior, lower=0),
        )

    def _write_correlation(self, program: Program) -> str:
        group, size = self.grouping.name, len(self.effects)
        if size > _MOST_CORRELATED:
            cause = f"{size:,} correlated effects vary by {group}; the most is {_MOST_CORRELATED}."
            remedy = f"Write || for |, or make a factor with many levels a group: (1 | {group}:f)."
            raise InputError(cause, remedy)
        rows = PriorRow(Slot("cor", group=group), f"cor_{group}"), PriorRow(Slot("cor"), "cor", "lkj(1)")
        (shape,) = program.priors.resolve(rows[0].name, *rows).distribution.arguments
        factor, matrix = program.name("L", group), program.name("Cor", group)
        program.add("parameters", f"cholesky_factor_corr[{size}] {factor};")
        program.log_prior.append(f"lkj_corr_cholesky_lpdf({factor} | {number(shape)})")
        program.starts[factor] = 0, 1 / size
        product = f"multiply_lower_tri_self_transpose({factor})"
        program.add("generated quantities", f"matrix[{size}, {size}] {matrix} = {product};")
        labels = {name: f"cor({self.effects[j].name},{self.effects[k].name})" for j, k, name in self.pairs()}
        for j, k, name in self.pairs():
            program.output(name, self._kind(60, labels.__getitem__), matrix, j * size + k, "derived")
        return factor

    def write(self, program: Program) -> None:
        group, size, factor = self.grouping.name, len(self.effects), self.grouping.factor(self.scope)
        levels = list(factor.levels)
        count = program.datum("int<lower=1>", ["N", group], len(levels), f"the levels of {group}")
        index = program.datum(f"array[N] int<lower=1, upper={count}>", ["J", group], factor.codes + 1)
        self.stan_sd = sd = program.name("sd", group)
        reaches = np.array([abs(column).max() or 1 for column in self.columns])
        widest = np.array([effect.owner.spread for effect in self.effects]) / reaches / size
        priors = {self.sd_name(effect): self._sd_prior(program, effect) for effect in self.effects}
        kind = self._kind(50, lambda name: f"sd({name.removeprefix(f'sd_{group}__')})")
        program.vector(sd, kind, priors, widest / 10, widest / 2)
        self.stan = self._write_effects(program, count), index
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
        if self.is_correlated:
            return f"{z} * {self._write_root(program)}'"
        return f"diag_post_multiply({z}, {self.stan_sd})"

    def _write_effects(self, program: Program, count: str) -> str:
        group, z = self.grouping.name, self._write_standardised(program, count)
        r, effects = program.name("r", group), self._scaled(program, z)
        if cov := self.grouping.cov:
            factor = self.grouping.factor(self.scope)
            levels = list(factor.levels)
            met = [levels[code] for code in dict.fromkeys(factor.codes.tolist())]
            self.scope.learn(
                f"matrix {cov}", lambda: read_covariance(cov, self.matrices, level_texts(levels), met)
            )
            root = np.linalg.cholesky(self._covariance(levels))
            comment = f"the Cholesky factor of {cov}"
            given = program.datum(f"matrix[{count}, {count}]", ["Lcov", group], root, comment)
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
            shape, labels = (len(levels), len(coefs)), (tuple(levels), tuple(coefs))
            variable = Variable(self.r_name(owner), shape, "derived", labels)
            program.outputs.append(Output(variable, OutputKind(120), elements))

    def fitted(self, read: Callable[[str], Floats], levels: int) -> list[Floats]:
        """For each effect, its draws shaped (level, draw)."""
        firsts = [(owner, self.coefs_of(owner).index(coef) * levels) for owner, coef in self.effects]
        return [read(self.r_name(owner))[first : first + levels] for owner, first in firsts]

    def draws(self, request: Request) -> list[Floats]:
        """The fitted effects, and below them those of new levels, drawn from the population of groups."""
        if self not in request.shared:
            levels = list(self.grouping.factor(request.scope).levels)
            known = len(self.grouping.known_levels(request.scope))
            effects = self.fitted(request.read, known)
            if len(levels) > known:
                new = listed(level_texts(levels[known:]), 8)
                _LOG.warning("New levels of %s, whose effects are drawn: %s.", self.grouping.name, new)
                drawn = self._draw_new_levels(request, effects, levels)
                effects = list(map(np.vstack, zip(effects, drawn, strict=True)))
            request.shared[self] = effects
        return request.shared[self]

    def roots(self, read: Callable[[str], Floats]) -> Floats:
        """For each draw, the Cholesky factor of the effects' covariance."""
        sds = np.column_stack([read(self.sd_name(effect))[0] for effect in self.effects])
        correlations = np.tile(np.eye(len(self.effects)), (len(sds), 1, 1))
        for j, k, name in self.pairs():
            correlations[:, j, k] = correlations[:, k, j] = read(name)[0]
        return np.asarray(sds[:, :, None] * np.linalg.cholesky(correlations))

    def _draw_new_levels(self, request: Request, fitted: list[Floats], levels: list[str]) -> Floats:
        size, (known, draws), roots = len(fitted), fitted[0].shape, self.roots(request.read)
        normals = request.random.standard_normal((size, len(levels) - known, draws))
        fresh = np.einsum("djk,kld->jld", roots, normals)
        if not self.grouping.cov:
            return fresh
        # New levels are drawn given those that they covary with.
        root = np.linalg.cholesky(self._covariance(levels))
        weights = np.linalg.solve(root[:known, :known].T, root[known:, :known].T).T
        return weights @ np.array(fitted) + root[known:, known:] @ fresh
