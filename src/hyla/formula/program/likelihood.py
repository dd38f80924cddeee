"""The likelihood in Stan.

Rows are sorted into sets that share one expression (observed, censored, zero), so that no loop branches and
each can be compiled to vector code.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import repeat

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.families.base import INTERVAL, Conditions, Family, Observations, StanRow
from hyla.formula.families.numeric import NumericFamily
from hyla.formula.program.builder import Operand, Program


class Likelihood:
    def __init__(
        self,
        program: Program,
        family: Family,
        given: Conditions,
        seen: Observations,
        response: str,
        resp: str,
        y: Operand | None,
    ) -> None:
        """`resp` names the response, if the model has several. `y` has its values, if they are not data."""
        self.program, self.family, self.given, self.seen, self.resp = program, family, given, seen, resp
        self.is_plain = seen.weights is None and seen.censoring is None and given.above is None
        self.on_link_scale = family.takes_link_scale(given, seen)
        self.data = {"Y": y or self._datum("Y", seen.y, family.is_discrete, response)}
        for name, values, is_whole in (
            ("trials", given.trials, True),
            ("se", given.se, False),
            ("rate", given.rate, False),
            ("weights", seen.weights, False),
            ("Y_end", seen.y2 if np.any(seen.censoring == INTERVAL) else None, family.is_discrete),
            ("Y_above", given.above, family.is_discrete),
            ("Y_up_to", given.up_to, family.is_discrete),
        ):
            if values is not None and np.isfinite(values).any():
                self.data[name] = self._datum(name, np.where(np.isfinite(values), values, 0), is_whole)

    def _datum(self, name: str, values: Floats, is_whole: bool, comment: str = "") -> Operand:
        values, program, named = values.astype(int) if is_whole else values, self.program, [name, self.resp]
        if name != "Y" and (values == values[0]).all():
            return Operand(program.datum("int" if is_whole else "real", named, values[0]), False)
        if not is_whole:
            return Operand(program.column(named, values, comment), True)
        shape = ", ".join([program.size, *map(str, values.shape[1:])])
        return Operand(program.datum(f"array[{shape}] int", named, values, comment), True)

    @property
    def is_normal(self) -> bool:
        """Whether the response is mu plus normal noise, with no weights, censoring or truncation."""
        is_normal = isinstance(self.family, NumericFamily) and self.family.is_normal
        return is_normal and self.is_plain and self.family.link("mu") == "identity"

    def residuals(self, parameters: Mapping[str, Operand]) -> tuple[str, str]:
        """The vectors of a normal likelihood's residuals, and of their standard deviations."""
        parts = (each for each in (parameters.get("sigma"), self.data.get("se")) if each)
        spreads = list(map(self.program.as_vector, parts))
        noise = f"hypot({', '.join(spreads)})" if spreads[1:] else spreads[0]
        return f"{self.data['Y'].name} - {parameters['mu'].name}", noise

    def in_row(self, parameters: Mapping[str, Operand], is_whole: bool = False) -> dict[str, str]:
        """The data and parameters of row n, or of the whole table. Any standard error is part of sigma."""
        operands = {**parameters, **self.data}
        values = {name: each.name if is_whole else each.in_row for name, each in operands.items()}
        if se := values.get("se"):
            values["sigma"] = f"hypot({values['sigma']}, {se})" if "sigma" in operands else se
        return values

    def lines(self, parameters: Mapping[str, Operand]) -> list[str]:
        family, operands = self.family, {**parameters, **self.data}
        is_one_call = isinstance(family, NumericFamily) and family.is_vectorised and self.is_plain
        is_one_call &= not ({"se", "sigma"} <= operands.keys() or "rate" in operands)
        values = self.in_row(parameters, is_one_call)
        if is_one_call:
            return [f"target += {family.stan_likelihood('observed', StanRow(values, self.on_link_scale))};"]
        sets: dict[tuple[str, str], list[int]] = defaultdict(list)
        for (event, above, up_to), rows in self._kinds(values).items():
            row = StanRow(values, self.on_link_scale, above, up_to)
            sets[event, family.stan_likelihood(event, row)] += rows
            if mass := family.stan_truncation(row):
                sets["truncated", f"-({mass})"] += rows
        lines = []
        for (event, term), rows in sorted(sets.items()):
            term = f"{values['weights']} * ({term})" if "weights" in values else term
            lines += [f"for (n in {self._rows(event, sorted(rows))}) {{", f"  target += {term};", "}"]
        return lines

    def _kinds(self, values: Mapping[str, str]) -> dict[tuple[str, ...], list[int]]:
        """The rows, by what was seen in them and by the limits that truncate them."""
        limits = (
            repeat("") if ends is None else np.where(np.isfinite(ends), values.get(name, ""), "").tolist()
            for name, ends in (("Y_above", self.given.above), ("Y_up_to", self.given.up_to))
        )
        kinds = defaultdict(list)
        for row, kind in enumerate(
            zip(self.family.events(self.given, self.seen).tolist(), *limits, strict=False), 1
        ):
            kinds[kind].append(row)
        return kinds

    def _rows(self, event: str, rows: list[int]) -> str:
        if len(rows) == len(self.seen.y):
            return f"1:{self.program.size}"
        count = self.program.datum("int<lower=0>", ["N", event, self.resp], len(rows))
        declaration = f"array[{count}] int<lower=1, upper={self.program.size}>"
        return self.program.datum(declaration, [event, self.resp], np.array(rows), "rows")
