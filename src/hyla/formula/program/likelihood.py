"""The likelihood in Stan.

Rows are sorted into sets that share one expression (observed, censored, zero), so that no loop branches and
each can be compiled to vector code.
"""

import re
from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.families.links import LINKS
from hyla.formula.families.registry import Family
from hyla.formula.families.response import INTERVAL, LEFT, RIGHT, Conditions, Observations
from hyla.formula.program.builder import Program

_CENSORED = {LEFT: "left_censored", RIGHT: "right_censored", INTERVAL: "interval_censored"}


class Operand(NamedTuple):
    """A Stan variable that has a value for each row, or one for all."""

    name: str
    is_vector: bool

    @property
    def in_row(self) -> str:
        return f"{self.name}[n]" if self.is_vector else self.name


def keeps_link_scale(family: Family, given: Conditions, seen: Observations) -> bool:
    """Whether the likelihood takes mu before its inverse link."""
    if not family.distribution:
        return True
    return (
        family.link("mu") in family.distribution.on_link_scale
        and given.above is None
        and seen.censoring is None
    )


class Likelihood:
    def __init__(
        self, program: Program, family: Family, given: Conditions, seen: Observations, response: str
    ) -> None:
        self.program, self.family, self.given, self.seen = program, family, given, seen
        self.is_discrete = not family.distribution or family.distribution.is_discrete
        self.data = {"Y": self._datum("Y", seen.y, self.is_discrete, response)}
        for name, values, is_whole in (
            ("trials", given.trials, True),
            ("se", given.se, False),
            ("weights", seen.weights, False),
            (
                "Y_end",
                seen.y2 if seen.censoring is not None and (seen.censoring == INTERVAL).any() else None,
                self.is_discrete,
            ),
            ("Y_above", given.above, self.is_discrete),
            ("Y_up_to", given.up_to, self.is_discrete),
        ):
            if values is not None and np.isfinite(values).any():
                self.data[name] = self._datum(name, np.where(np.isfinite(values), values, 0), is_whole)
        self.values: dict[str, str] = {}

    def _datum(self, name: str, values: Floats, is_whole: bool, comment: str = "") -> Operand:
        is_vector = name == "Y" or bool((values != values[0]).any())
        kind = [["real", "int"], ["vector[N]", "array[N] int"]][is_vector][is_whole]
        values = values.astype(int) if is_whole else values
        return Operand(
            self.program.datum(kind, [name], values if is_vector else values[0], comment), is_vector
        )

    def _base(self, suffix: str, y: str) -> str:
        base, link = self.family.distribution, self.family.link("mu")
        assert base
        name = base.on_link_scale[link] if keeps_link_scale(self.family, self.given, self.seen) else base.stan
        suffix = "lpmf" if suffix == "lpdf" and base.is_discrete else suffix
        return f"{name}_{suffix}({y} | {base.arguments.format(**self.values)})"

    def _outside_zeros(self, term: str) -> str:
        """A probability of the base distribution, for values above zero, as one of the family."""
        if not (zeros := self.family.zeros):
            return term
        has_hurdle = zeros == "hu" and self.is_discrete
        return (
            f"log1m({self.values[zeros]}) + {term}" + f" - log1m_exp({self._base('lpdf', '0')})" * has_hurdle
        )

    def _mass(self, above: str | None, up_to: str | None) -> str:
        def tail(y: str) -> str:
            return self._outside_zeros(self._base("lccdf", y))

        if not up_to:
            return tail(above or "")
        if self.family.zeros:
            return f"log_diff_exp({tail(above)}, {tail(up_to)})" if above else f"log1m_exp({tail(up_to)})"
        below = self._base("lcdf", up_to)
        return f"log_diff_exp({below}, {self._base('lcdf', above)})" if above else below

    def _at_an_end(self, event: str) -> str:
        share = self.values[self.family.zeros or ""]
        if self.family.zeros == "zoi":
            return f"log({share}) + {'log' if event == 'ones' else 'log1m'}({self.values['coi']})"
        if self.family.zeros == "zi" and self.is_discrete:
            return f"log_mix({share}, 0, {self._base('lpdf', '0')})"
        return f"log({share})"

    def _numeric(self, event: str, above: str | None, up_to: str | None) -> str:
        y = self.values["Y"]
        if event in ("zeros", "ones"):
            return self._at_an_end(event)
        if event == "observed":
            return self._outside_zeros(self._base("lpdf", y))
        # A censored value also lies within the limits of truncation.
        ends = {LEFT: (above, y), RIGHT: (y, up_to), INTERVAL: (y, self.values.get("Y_end"))}
        return self._mass(*next(ends[code] for code, name in _CENSORED.items() if name == event))

    def _ordinal(self, event: str) -> str:
        link, disc, mu = LINKS[self.family.link("mu")], self.values["disc"], self.values["mu"]
        below, above = (f"{disc} * (Intercept[{k}] - {mu})" for k in ("Y[n] - 1", "Y[n]"))
        if event == "highest":
            return link.stan_log_ccdf.format(below)
        under = link.stan_log_cdf.format(above)
        return under if event == "lowest" else f"log_diff_exp({under}, {link.stan_log_cdf.format(below)})"

    def _events(self, categories: int) -> Any:
        y, events = self.seen.y, np.full(len(self.seen.y), "observed", object)
        if self.family.is_ordinal:
            events[:], events[y == 1], events[y == categories] = "middle", "lowest", "highest"
        if self.family.zeros:
            events[y == 0], events[(y == 1) & (self.family.zeros == "zoi")] = "zeros", "ones"
        for code, name in _CENSORED.items() if self.seen.censoring is not None else ():
            events[self.seen.censoring == code] = name
        return events

    def _is_one_call(self, operands: Mapping[str, Operand]) -> bool:
        """Whether Stan's vector form of the distribution does it all."""
        base = self.family.distribution
        is_plain = base and not re.search(r"[*/(]", base.arguments) and not self.family.zeros
        has_more = (
            self.seen.weights is not None or self.seen.censoring is not None or self.given.above is not None
        )
        return bool(is_plain and not has_more and not {"se", "sigma"} <= operands.keys())

    def residuals(self, parameters: Mapping[str, Operand]) -> tuple[str, str]:
        """Of a normal likelihood, and their SDs, as vectors."""
        parts = (each for each in (parameters.get("sigma"), self.data.get("se")) if each)
        spreads = [each.name if each.is_vector else f"rep_vector({each.name}, N)" for each in parts]
        noise = f"hypot({', '.join(spreads)})" if spreads[1:] else spreads[0]
        return f"{self.data['Y'].name} - {parameters['mu'].name}", noise

    def lines(self, parameters: Mapping[str, Operand], logits: list[str | None]) -> list[str]:
        """`logits` has an entry for each category: the name of its predictor, if it has one."""
        operands = {**parameters, **self.data}
        is_one_call = self._is_one_call(operands)
        self.values = {name: each.name if is_one_call else each.in_row for name, each in operands.items()}
        if se := self.values.get("se"):
            self.values["sigma"] = f"hypot({self.values['sigma']}, {se})" if "sigma" in operands else se
        if is_one_call:
            return [f"target += {self._base('lpdf', 'Y')};"]
        sets: dict[tuple[str, str], list[int]] = {}
        for (event, above, up_to), rows in self._kinds(len(logits)).items():
            if self.family.is_categorical:
                vector = ", ".join(self.values[name] if name else "0" for name in logits)
                term = f"categorical_logit_lpmf(Y[n] | [{vector}]')"
            else:
                term = self._ordinal(event) if self.family.is_ordinal else self._numeric(event, above, up_to)
            sets.setdefault((event, term), []).extend(rows)
            if above or up_to:
                sets.setdefault(("truncated", f"-({self._mass(above, up_to)})"), []).extend(rows)
        return [line for key, rows in sorted(sets.items()) for line in self._loop(*key, sorted(rows))]

    def _kinds(self, categories: int) -> dict[tuple[str, str | None, str | None], list[int]]:
        """The rows, by what was seen in them and by the limits that truncate them."""
        limits = [
            np.where(np.isfinite(ends), self.values.get(name, ""), "").tolist()
            if ends is not None
            else repeat("")
            for name, ends in (("Y_above", self.given.above), ("Y_up_to", self.given.up_to))
        ]
        kinds: dict[Any, list[int]] = {}
        for row, kind in enumerate(zip(self._events(categories), *limits, strict=False), 1):
            kinds.setdefault(kind, []).append(row)
        return kinds

    def _loop(self, name: str, term: str, rows: list[int]) -> list[str]:
        term = f"{self.values['weights']} * ({term})" if "weights" in self.values else term
        return [f"for (n in {self._rows(name, rows)}) {{", f"  target += {term};", "}"]

    def _rows(self, event: str, rows: list[int]) -> str:
        if len(rows) == len(self.seen.y):
            return "1:N"
        count = self.program.datum("int<lower=0>", ["N", event], len(rows))
        return self.program.datum(f"array[{count}] int<lower=1, upper=N>", [event], np.array(rows), "rows")
