"""The table of a model's priors: brms's defaults, and what the user's statements change."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyla.core.errors import InputError, suggest
from hyla.formula.parsing.priors import PriorDistribution, Slot, Statement, distribution_of
from hyla.formula.parsing.syntax import listed, number_text

# A class whose default is one of these takes no other distribution, and no other class takes them.
JOINT_DISTRIBUTIONS = ("lkj", "dirichlet")


@dataclass(frozen=True)
class PriorRow:
    """A row of brms's table of priors, with its default and its bounds."""

    slot: Slot
    name: str  # This stands for it on the left of a ~.
    default: str = ""  # If it is empty, the row takes the default of its class.
    lower: float = -math.inf
    upper: float = math.inf


@dataclass(frozen=True)
class Prior:
    """What is in force for one parameter. The bounds lie within the distribution's support."""

    distribution: PriorDistribution
    lower: float
    upper: float
    row: PriorRow  # The distribution comes from this row.
    is_default: bool
    is_ordered: bool = False  # If so, the parameter is one of several that are kept in order.

    @property
    def is_marginal(self) -> bool:
        """Whether the parameter by itself follows the distribution, within the bounds."""
        is_joint = self.distribution.shrinkage or self.distribution.name in JOINT_DISTRIBUTIONS
        return not (is_joint or self.is_ordered or self.constant is not None)

    @property
    def constant(self) -> float | None:
        return self.distribution.arguments[0] if self.distribution.name == "constant" else None

    @property
    def is_proper(self) -> bool:
        return bool(self.distribution.name) or math.isfinite(self.upper - self.lower)

    def __str__(self) -> str:
        low, high = self.distribution.support
        parts = [str(self.distribution)]
        if self.constant is None and self.lower > low:
            parts.append(f"above {number_text(self.lower)}")
        if self.constant is None and self.upper < high:
            parts.append(f"below {number_text(self.upper)}")
        return ", ".join(parts)


def _require_whole_class(name: str, stated: Sequence[tuple[PriorRow, Statement]]) -> None:
    row, statement = next(each for each in stated if each[1].distribution.shrinkage)
    kind = statement.distribution.name
    if row.slot.kind != "b" or row.slot.coef:
        cause = f"In Hyla, {kind}() is only for all the coefficients of a formula, and not for {row.name}."
        raise InputError(cause, "Give it to the class b.")
    if len(stated) > 1 or (statement.lower, statement.upper) != (None, None):
        cause = f"Under {kind}(), {name} can have no bounds and no prior of its own."
        raise InputError(cause, "Leave those out, or put its term in another part of a non-linear formula.")


class PriorTable:
    """A model's priors. The table fills as the terms ask for theirs."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements
        self.rows: dict[Slot, PriorRow] = {}
        self._names: dict[str, Slot] = {}
        self.in_force: dict[str, Prior] = {}

    def _stated(self, row: PriorRow) -> Statement | None:
        # A column may be called shape: b_shape is then its coefficient, and not the class of shape's.
        name = row.name if self._names.setdefault(row.name, row.slot) == row.slot else None
        found = [each for each in self._statements if each.target in (row.slot, name)]
        if len(found) > 1:
            raise InputError(f"There are two priors for {row.name}.", "Keep one.")
        return found[0] if found else None

    def resolve(self, name: str, *chain: PriorRow) -> Prior:
        """The prior of the parameter `name`. The chain runs from its own row to that of its class."""
        self.rows |= {row.slot: row for row in chain}
        stated = [(row, statement) for row in chain if (statement := self._stated(row))]
        # As in brms, an empty prior on a coefficient inherits, and one on a class is flat.
        sources = [(row, each.distribution) for row, each in stated if each.distribution.name or row.default]
        row = next((row for row in chain if row.default), chain[-1])
        row, distribution = sources[0] if sources else (row, distribution_of(row.default))
        lower = next((each.lower for _, each in stated if each.lower is not None), -math.inf)
        upper = next((each.upper for _, each in stated if each.upper is not None), math.inf)
        own = next((each for each in JOINT_DISTRIBUTIONS if chain[-1].default.startswith(each)), None)
        if (distribution.name != own) if own else (distribution.name in JOINT_DISTRIBUTIONS):
            remedy = f"Use {own}()." if own else "Use a distribution of one number, such as normal(0, 1)."
            raise InputError(f"{distribution} cannot be the prior of {name}.", remedy)
        if own and (lower, upper) != (-math.inf, math.inf):
            raise InputError(f"{name} cannot have bounds.", "Leave lb and ub out.")
        if any(each.distribution.shrinkage for _, each in stated):
            _require_whole_class(name, stated)
        lower = max(lower, chain[-1].lower, distribution.support[0])
        upper = min(upper, chain[-1].upper, distribution.support[1])
        prior = self.in_force[name] = Prior(distribution, lower, upper, row, not sources)
        if lower >= upper or not (prior.constant is None or lower <= prior.constant <= upper):
            cause = f"{distribution} has no mass within the bounds of {name}."
            raise InputError(cause, "Change the prior or its bounds.")
        return prior

    def mark_ordered(self, name: str) -> None:
        self.in_force[name] = replace(self.in_force[name], is_ordered=True)

    def require_all_used(self) -> None:
        names = self._names
        for target in (statement.target for statement in self._statements):
            if target in self.rows or target in names:
                continue
            self._refuse_uncentred_intercept(target)
            valid = f"These can have priors: {listed(list(names), 60)}."
            if isinstance(target, Slot):
                if target.resp and not any(slot.resp for slot in self.rows):
                    raise InputError(
                        "The model has one response, so its priors have no resp.", "Leave it out."
                    )
                alike = [str(slot) for slot in self.rows if slot.kind == target.kind]
                valid += f" In brms's spelling: {'; '.join(alike[:20])}." if alike else ""
            elif near := suggest(f"b_{target}" if f"b_{target}" in names else target, names, ""):
                valid = f"{near} {valid}"
            raise InputError(f"The prior for {target} matches no parameter.", valid)

    def _refuse_uncentred_intercept(self, target: Slot | str) -> None:
        for slot, row in self.rows.items():
            name = "_".join(filter(None, ["b", slot.dpar, slot.resp, "Intercept"]))
            is_intercept = slot == Slot("Intercept", dpar=slot.dpar, resp=slot.resp)
            if is_intercept and target in (slot._replace(kind="b", coef="Intercept"), name):
                raise InputError(
                    f"{name} has no prior of its own: the predictors are centred, and it is derived.",
                    f"Put the prior on {row.name}, the value where every predictor is at its mean. Or write "
                    "0 + Intercept + ... in the formula, and this prior is for the value where all are zero.",
                )

    def statements(self) -> list[tuple[str, bool]]:
        """Each prior with the parameters that share it, and whether it is a default."""
        sharing: dict[tuple[PriorRow, str, bool], list[str]] = {}
        for name, prior in self.in_force.items():
            sharing.setdefault((prior.row, str(prior), prior.is_default), []).append(name)
        return [(f"{listed(names, 6)} ~ {text}", default) for (_, text, default), names in sharing.items()]
