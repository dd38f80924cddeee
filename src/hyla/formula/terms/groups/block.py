"""Group effects, `(x | g)`, in brms's non-centred form."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.core.variable import Variable
from hyla.formula.data.matrices import Matrix, read_covariance
from hyla.formula.data.scope import Scope
from hyla.formula.parsing.syntax import listed
from hyla.formula.program.builder import Output, OutputKind, Program
from hyla.formula.program.joint_priors import Correlations
from hyla.formula.program.priors import Prior, PriorRow
from hyla.formula.terms.groups.grouping import Grouping, level_names, level_texts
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
    reaches: list[float] = field(
        default_factory=list
    )  # Each is about the most that an effect is multiplied by.
    has_known_columns: bool = True  # It is False if an effect is that of an unknown predictor, such as mo(x).
    # These are Stan's names for the effects, for the number of levels, and for the standard deviations.
    stan_effects: str = ""
    stan_count: str = ""
    stan_sd: str = ""
    is_integrated: bool = False  # If so, the effects are not in the likelihood, and are drawn afterwards.

    @property
    def is_correlated(self) -> bool:
        return self.grouping.is_correlated and len(self.effects) > 1

    def sd_name(self, effect: Effect, stratum: str = "") -> str:
        """With `gr(by = )`, the name of a `stratum` follows that of each effect."""
        return f"sd_{self.grouping.name}__{effect.name}{stratum}"

    def _correlations(self, stratum: str) -> Correlations:
        names = [effect.name + stratum for effect in self.effects] if self.is_correlated else []
        return Correlations("cor", self.grouping.name, names)

    @property
    def _section(self) -> tuple[int, str]:
        return 20, f"Multilevel Hyperparameters of {self.grouping.name}"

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

    def _sd_prior(self, program: Program, effect: Effect, stratum: str) -> Prior:
        owner, group = effect.owner, self.grouping.name
        return program.priors.resolve(
            self.sd_name(effect, stratum),
            PriorRow(owner.slot("sd", effect.coef, group), self.sd_name(effect)),
            PriorRow(owner.slot("sd", group=group), owner.suffixed(f"sd_{group}")),
            owner.class_row("sd", owner.sd_prior, lower=0),
        )

    def _write_correlation(self, program: Program, stratum: str) -> str:
        group, size = self.grouping.name, len(self.effects)
        if size > _MOST_CORRELATED:
            cause = f"{size:,} correlated effects vary by {group}; the most is {_MOST_CORRELATED}."
            remedy = f"Write || for |, or make a factor with many levels a group: (1 | {group}:f)."
            raise InputError(cause, remedy)
        rows = Owner().group_row("cor", group), Owner().class_row("cor", "lkj(1)")
        return self._correlations(stratum).write(program, 60, self._section, *rows)

    def _write_sds(self, program: Program, stratum: str = "") -> str:
        group, sd = self.grouping.name, program.name("sd", self.grouping.name)
        widest = np.array([effect.owner.spread for effect in self.effects]) / self.reaches / len(self.effects)
        priors = {
            self.sd_name(each, stratum): self._sd_prior(program, each, stratum) for each in self.effects
        }
        kind = OutputKind(50, self._section, lambda name: f"sd({name.removeprefix(f'sd_{group}__')})")
        program.vector(sd, kind, priors, widest / 10, widest / 2)
        return sd

    def _write_scales(self, program: Program) -> None:
        self.stan_sd = self._write_sds(program)

    def write(self, program: Program) -> None:
        group, levels = self.grouping.name, list(self.grouping.factor(self.scope).levels)
        self.stan_count = program.datum("int<lower=1>", ["N", group], len(levels), f"the levels of {group}")
        self._write_scales(program)
        self.stan_effects = self._write_effects(program, self.stan_count)
        if self is self.siblings[-1]:
            self._name_effects(program, level_names(levels))

    def indices(self, program: Program, scope: Scope) -> list[str]:
        """For each member, the Stan array of each row's level."""

        def write() -> list[str]:
            by_member = self.grouping.factor(scope).codes.reshape(-1, len(scope))
            return [program.index(["J", self.grouping.name], codes, self.stan_count) for codes in by_member]

        return program.once((self, scope), write)

    def _write_standardised(self, program: Program, count: str) -> str:
        z = program.name("z", self.grouping.name)
        program.add("parameters", f"matrix[{count}, {len(self.effects)}] {z};", "the effects, standardised")
        program.standardised.append(f"to_vector({z})")
        return z

    def _write_root(self, program: Program, sd: str, stratum: str = "") -> str:
        """The Cholesky factor of the effects' covariance."""
        if self.is_correlated:
            return f"diag_pre_multiply({sd}, {self._write_correlation(program, stratum)})"
        return f"diag_matrix({sd})"

    def _scaled(self, program: Program, z: str) -> str:
        if self.is_correlated:
            return f"{z} * {self._write_root(program, self.stan_sd)}'"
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
                (block.stan_effects, level * len(block.effects) + place)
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
        return list(request.shared[self])

    def roots(self, read: Callable[[str], Floats], stratum: str = "") -> Floats:
        """For each draw, the Cholesky factor of the effects' covariance."""
        sds = np.column_stack([read(self.sd_name(effect, stratum))[0] for effect in self.effects])
        correlations = (
            self._correlations(stratum).matrices(read) if self.is_correlated else np.eye(sds.shape[1])
        )
        return np.asarray(sds[:, :, None] * np.linalg.cholesky(correlations))

    def _random(self, request: Request) -> np.random.Generator:
        return request.random(self.sd_name(self.effects[0]))

    def _draw_new_levels(self, request: Request, fitted: list[Floats], levels: list[str]) -> Floats:
        size, (known, draws), roots = len(fitted), fitted[0].shape, self.roots(request.read)
        normals = self._random(request).standard_normal((size, len(levels) - known, draws))
        fresh = np.einsum("djk,kld->jld", roots, normals)
        if not self.grouping.cov:
            return fresh
        # New levels are drawn given those that they covary with.
        root = np.linalg.cholesky(self._covariance(levels))
        weights = np.linalg.solve(root[:known, :known].T, root[known:, :known].T).T
        return weights @ np.array(fitted) + root[known:, known:] @ fresh
