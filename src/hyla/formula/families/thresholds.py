"""The thresholds of an ordinal response, which take the place of an intercept."""

from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.core.variable import Role
from hyla.formula.program.builder import Program
from hyla.formula.program.priors import Prior, PriorRow
from hyla.formula.terms.owner import AT_MEANS, AT_ZERO, FURTHER, Owner, Request

KINDS = ("flexible", "equidistant", "sum_to_zero")
# This stands in for a threshold that a group lacks. Infinity would give NaN in some links.
_NEVER_PASSED = 1e100


@dataclass(frozen=True)
class Thresholds:
    """Each of the `groups` has its own set, whose size is in `counts`. Most models have one, with no name."""

    kind: str
    are_ordered: bool
    counts: tuple[int, ...]
    groups: tuple[str, ...] = ("",)

    @property
    def is_free(self) -> bool:
        """Whether they can all move together, as an intercept does."""
        return self.kind != "sum_to_zero"

    @property
    def is_centred(self) -> bool:
        """Whether their prior is for predictors at their means. In brms that is so for a single free set."""
        return self.is_free and self.groups == ("",)

    @property
    def firsts(self) -> list[int]:
        """The place of each set among all the thresholds."""
        return np.cumsum([0, *self.counts[:-1]]).tolist()

    def _prior(self, program: Program, owner: Owner, group: str, coef: str = "") -> Prior:
        whole = owner.class_row("Intercept", owner.intercept_prior)
        rows = [PriorRow(whole.slot._replace(group=group), f"{whole.name}[{group}]")] if group else []
        if coef:
            name = f"{whole.name}[{','.join(filter(None, [group, coef]))}]"
            rows.insert(0, PriorRow(whole.slot._replace(coef=coef, group=group), name))
        name = (*rows, whole)[0].name
        prior = program.priors.resolve(name, *rows, whole)
        if prior.constant is not None or np.isfinite([prior.lower, prior.upper]).any():
            cause = f"{name} is one of the ordered thresholds, which cannot be fixed or bounded."
            raise InputError(cause, "Give it a prior such as normal(0, 2).")
        program.priors.mark_ordered(name)
        return prior

    def _write_equidistant(self, program: Program, owner: Owner, group: str, count: int) -> str:
        first, name = (program.name(kind, owner.prefix, group) for kind in ("first_Intercept", "Intercept"))
        program.scalar(first, self._prior(program, owner, group), (-1.5, -0.5))
        row = owner.class_row("delta", lower=0 if self.are_ordered else -np.inf)
        own = [owner.group_row("delta", group)] if group else []
        step = program.shown_scalar(FURTHER, (1 / count, 3 / count), *own, row)
        values = f"{first} + {step} * linspaced_vector({count}, 0, {count - 1})"
        program.add("transformed parameters", f"vector[{count}] {name} = {values};")
        return name

    def _write_set(self, program: Program, owner: Owner, group: str, count: int) -> str:
        if self.kind == "equidistant":
            return self._write_equidistant(program, owner, group, count)
        priors = [self._prior(program, owner, group, str(k)) for k in range(1, count + 1)]
        name = program.name("Intercept", owner.prefix, group)
        program.add(
            "parameters", f"{'ordered' if self.are_ordered else 'vector'}[{count}] {name};", "the thresholds"
        )
        program.add_log_priors(name, priors)
        gaps = [-1, *[np.log(2 / max(count - 1, 1))] * (count - 1)]
        program.starts[name] = gaps if self.are_ordered else 0, 0.7
        if self.are_ordered and count > 1:
            program.evidence_obstacle = "the prior of ordered thresholds is not normalised."
        return name if self.is_free else f"{name} - mean({name})"

    def write(self, program: Program, owner: Owner, shift: str) -> None:
        """`shift` is what centring took from the linear predictor."""
        sets = [self._write_set(program, owner, *each) for each in zip(self.groups, self.counts, strict=True)]
        name, count = sets[0], sum(self.counts)
        if not self.is_centred:
            for other in sets[1:]:
                name = f"append_row({name}, {other})"
            name, joined = program.name("thresholds", owner.prefix), name
            program.add("transformed parameters", f"vector[{count}] {name} = {joined};")
        at_zero, shifted = (
            program.name("b", owner.prefix, "Intercept"),
            f"{name} + {shift}" if shift else name,
        )
        program.add("generated quantities", f"vector[{count}] {at_zero} = {shifted};")
        role: Role = "parameter" if self.is_free else "derived"
        program.output(owner.named("Intercept"), AT_MEANS, name, range(count), role, self._labels)
        program.output(owner.named("b", "Intercept"), AT_ZERO, at_zero, range(count), "derived", self._labels)

    @property
    def _labels(self) -> list[str]:
        """A threshold is named by its group and its number, if there are groups."""
        sets = zip(self.groups, self.counts, strict=True)
        return [f"{group},{k}" for group, count in sets if group for k in range(1, count + 1)]

    def draws(self, request: Request, owner: Owner) -> Floats:
        """They are shaped (group, draw, threshold)."""
        joined = request.read(owner.named("b", "Intercept"))
        found = np.full((len(self.counts), joined.shape[1], max(self.counts)), _NEVER_PASSED)
        for own, first, count in zip(found, self.firsts, self.counts, strict=True):
            own[:, :count] = joined[first : first + count].T
        return found
