"""Families of ordered categories (Buerkner and Vuorre 2019). In each, F is the inverse link."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.formula.data.columns import Factor, as_factor
from hyla.formula.data.design import brms_name, distinct
from hyla.formula.data.scope import Scope
from hyla.formula.families.base import (
    MOST_CATEGORIES,
    THRESHOLDS,
    Conditions,
    Family,
    Observations,
    Parameter,
    StanRow,
    Written,
    probability,
)
from hyla.formula.families.categories import CategoryDistribution, softmax
from hyla.formula.families.left_side import STRATIFYING, strata
from hyla.formula.families.links import CDF_LINKS, LATENT_VARIANCES, LINKS, Link
from hyla.formula.families.thresholds import KINDS, Thresholds
from hyla.formula.parsing.specification import Specification
from hyla.formula.parsing.syntax import Node, listed, stated, word
from hyla.formula.program.builder import Operand, Program
from hyla.formula.terms.owner import Owner, Request

BY_THRESHOLD = "effects by threshold"  # Under this name a family gets the values of `cs()` terms.


def _padded(values: Floats, first: float | None, last: float | None) -> Floats:
    widths = (0, 0), (0, 0), (int(first is not None), int(last is not None))
    return np.pad(values, widths, constant_values=(first or 0, last or 0))


@dataclass(frozen=True, kw_only=True)
class Ordinal(Family):
    """A row's distance to a threshold is disc * (threshold - mu).

    Attributes:
        kind: One of the KINDS of thresholds.
        counts: The number of thresholds of each group, under its name.
    """

    kind: str = KINDS[0]
    counts: Mapping[str, int] | None = None
    additions: str = "weights thres"

    options = ("threshold",)
    are_ordered: ClassVar[bool] = False  # If so, each threshold must be above the one before.
    hurdles: ClassVar[int] = 0  # So many of the lowest categories are outside the order.

    @property
    def ordinal(self) -> Thresholds | None:
        if self.counts is None:
            return None
        return Thresholds(self.kind, self.are_ordered, tuple(self.counts.values()), tuple(self.counts))

    @property
    def _link(self) -> Link:
        return LINKS[self.link("mu")]

    def with_options(self, given: Mapping[str, Node]) -> Self:
        if (kind := word(given["threshold"]) if "threshold" in given else self.kind) not in KINDS:
            raise InputError(
                f"There are no '{kind}' thresholds.", suggest(kind, KINDS, f"Choose from {listed(KINDS)}.")
            )
        return replace(self, kind=kind)

    def categories(self, scope: Scope, response: Node, least: int = 0) -> Factor:
        """Numbers give at least `least` thresholds."""
        column, lowest = scope.column(response), 1 - self.hurdles
        if not isinstance(column, Factor):
            rule = f"ordinal responses are numbered from {lowest} to {MOST_CATEGORIES}"
            scope.require(
                (column >= lowest) & (column % 1 == 0) & (column <= MOST_CATEGORIES),
                lambda row: f"{response} is {column[row]:g}, but {rule}.",
                f"Number them so, or give their order with --ordered {response}=...",
            )
            levels = tuple(map(str, range(lowest, max(int(column.max()), least + 1) + 1)))
            scope.learn(f"levels of {response}", lambda: {"levels": levels, "ordered": True})
        elif least or self.hurdles:
            # Levels that no row has are usually dropped, but these have a place of their own.
            kept = column.levels if least else list(dict.fromkeys([column.levels[0], *column.used]))
            scope.learn(f"levels of {response}", lambda: {"levels": kept, "ordered": column.ordered})
        factor = scope.levelled(str(response), as_factor(column))
        if not factor.ordered:
            cause = f"An ordinal response needs the order of its levels, which the text of {response} lacks."
            remedy = f"Give it with --ordered {response}=low,middle,high, or in Python with ordered=."
            raise InputError(cause, remedy)
        return factor

    def fitted(self, scope: Scope, written: Specification) -> Self:
        call, response = written.additions.get("thres"), written.response
        node = stated(call.bind(*STRATIFYING["thres"], required=0)).get("x") if call else None
        asked = scope.numbers(node) if node else np.zeros(len(scope))
        is_count = (asked % 1 == 0) & (asked >= bool(node)) & (asked < MOST_CATEGORIES)
        scope.require(is_count, lambda row: f"{call} gives {asked[row]:g} thresholds.", "Give 1 to 99.")
        factor, groups = self.categories(scope, response, int(asked.max())), strata(scope, written.additions)
        needed, most = factor.codes - self.hurdles, len(factor.levels) - 1 - self.hurdles
        if most < 1:
            raise self._wrong_count(scope, response, factor, f"from {2 + self.hurdles} to {MOST_CATEGORIES}")
        names, counts = distinct(groups.levels, list(map(brms_name, groups.levels))) if groups else [""], {}
        for number, name in enumerate(names):
            own, where = (groups.codes == number, f" for {name}") if groups else (slice(None), "")
            counts[name] = int(asked[own][0] or needed[own].max())
            if np.ptp(asked[own]):
                remedy = "Give one number for each group in gr."
                raise InputError(f"{call} has several values{where}.", remedy)
            if not max(needed[own].max(), 1) <= counts[name] <= most:
                cause = f"{counts[name]} thresholds{where} do not suit the categories of {response}."
                raise InputError(cause, "Give thres() one less than the number of categories, from 1 up.")
        return replace(self, levels=factor.levels, counts=counts)

    def coding(self) -> str:
        return " < ".join(self.levels)

    def write(self, program: Program, written: Written) -> dict[str, Operand]:
        """A row's own thresholds are the `count` that follow the first `before`."""
        assert self.ordinal
        owner, _, given, _ = written
        found = {"thresholds": Operand(str(program.stan_name(owner.named("Intercept"))), False)}
        for name, values in (("before", self.ordinal.firsts), ("count", self.ordinal.counts)):
            if given.stratum is None:
                found[name] = Operand(str(values[0]), False)
            else:
                by_row = np.array(values)[given.stratum.astype(int)]
                found[name] = Operand(
                    program.datum(f"array[{program.size}] int", [name, "thres"], by_row), True
                )
        return found

    def read(self, request: Request, owner: Owner) -> dict[str, Floats]:
        assert self.ordinal
        return {THRESHOLDS: self.ordinal.draws(request, owner)}

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> CategoryDistribution:
        thresholds = (
            values[THRESHOLDS]
            if given.stratum is None
            else values[THRESHOLDS][given.stratum[:, 0].astype(int)]
        )
        distances = values["disc"][..., None] * (
            thresholds - values["mu"][..., None] - values.get(BY_THRESHOLD, 0)
        )
        return CategoryDistribution(self._probabilities(distances))

    @abstractmethod
    def _probabilities(self, distances: Floats) -> Floats: ...


class Cumulative(Ordinal):
    """P(y <= k) is F of the distance to threshold k."""

    are_ordered = True

    def events(self, given: Conditions, seen: Observations) -> NDArray[np.object_]:
        assert self.ordinal
        y, counts = seen.y - self.hurdles, np.array(self.ordinal.counts)
        highest = counts[0 if given.stratum is None else given.stratum.astype(int)] + 1
        return np.select([y == 0, y == 1, y == highest], ["zeros", "lowest", "highest"], "middle")

    def _stan_distance(self, row: StanRow, steps_down: int) -> str:
        values, steps = row.values, self.hurdles + steps_down
        place = f"{values['Y']} - {steps}" if steps else values["Y"]
        among_all = place if values["before"] == "0" else f"{values['before']} + {place}"
        own = f" - {values[BY_THRESHOLD]}[{place}]" if BY_THRESHOLD in values else ""
        return f"{values['disc']} * ({values['thresholds']}[{among_all}] - {values['mu']}{own})"

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        link, above, below = self._link, self._stan_distance(row, 0), self._stan_distance(row, 1)
        if event == "highest":
            return link.stan_log_ccdf.format(below)
        under = link.stan_log_cdf.format(above)
        return under if event == "lowest" else f"log_diff_exp({under}, {link.stan_log_cdf.format(below)})"

    def _probabilities(self, distances: Floats) -> Floats:
        assert self._link.complement
        below, above = (
            _padded(self._link.inverse(distances), 0, 1),
            _padded(self._link.complement(distances), 1, 0),
        )
        found = np.where(below[..., :-1] < 0.5, np.diff(below), -np.diff(above))
        # In new rows, effects that differ by category can put the thresholds out of order.
        return np.where((np.diff(distances) >= 0).all(-1, keepdims=True), found, np.nan)


class HurdleCumulative(Cumulative):
    """The lowest category has the probability hu, and the others are cumulative."""

    hurdles = 1

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        hu = row.values["hu"]
        return f"log({hu})" if event == "zeros" else f"log1m({hu}) + {super().stan_likelihood(event, row)}"

    def distribution(self, values: Mapping[str, Floats], given: Conditions) -> CategoryDistribution:
        hu = values["hu"][..., None]
        others = (1 - hu) * super().distribution(values, given).probabilities
        return CategoryDistribution(np.concatenate([np.broadcast_to(hu, others[..., :1].shape), others], -1))


class _ByEveryThreshold(Ordinal):
    """A row's probability has more than its two nearest thresholds, so a function loops over them."""

    @property
    def _stan_name(self) -> str:
        return f"{self.name}_{self.link('mu')}_lpmf"

    @abstractmethod
    def _stan_body(self, distance: str) -> list[str]:
        """The lines that return the log probability of category y. `distance` takes a threshold's number."""

    def write(self, program: Program, written: Written) -> dict[str, Operand]:
        arguments = "int y, real mu, real disc, vector thresholds, int before, int count"
        body = "\n".join(f"  {line}" for line in self._stan_body("disc * (thresholds[before + {0}] - mu)"))
        comment = "// The row's own thresholds are the `count` that follow the first `before`."
        program.function(f"{comment}\nreal {self._stan_name}({arguments}) {{\n{body}\n}}")
        return super().write(program, written)

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        values = dict(row.values)
        if BY_THRESHOLD in values:
            values["thresholds"] += f" - {values[BY_THRESHOLD]}'"
        return self._stan_name + "({Y} | {mu}, {disc}, {thresholds}, {before}, {count})".format(**values)


@dataclass(frozen=True, kw_only=True)
class Sequential(_ByEveryThreshold):
    """A row that reaches a category stops with F of the distance, or else goes on with F of its negative."""

    models_stopping: bool

    def _stan_body(self, distance: str) -> list[str]:
        stops, goes_on = self._link.stan_log_cdf, self._link.stan_log_ccdf
        if not self.models_stopping:
            stops, goes_on, distance = goes_on, stops, f"-{distance}"
        return [
            "real total = 0;",
            f"for (k in 1:(y - 1)) total += {goes_on.format(distance.format('k'))};",
            f"if (y <= count) total += {stops.format(distance.format('y'))};",
            "return total;",
        ]

    def _probabilities(self, distances: Floats) -> Floats:
        assert self._link.complement
        if self.models_stopping:
            stops, goes_on = self._link.inverse(distances), self._link.complement(distances)
        else:
            stops, goes_on = self._link.complement(-distances), self._link.inverse(-distances)
        return _padded(stops, None, 1) * _padded(goes_on.cumprod(-1), 1, None)


class Adjacent(_ByEveryThreshold):
    """Given one of two neighbouring categories, the higher has F of the negative distance between them."""

    def _stan_body(self, distance: str) -> list[str]:
        link, odds = self._link, f"-{distance.format('k')}"
        if self.link("mu") != "logit":
            odds = f"{link.stan_log_cdf.format(odds)} - ({link.stan_log_ccdf.format(odds)})"
        return [
            "real log_odds = 0;  // It is that of a category against the first.",
            "real own = 0;",
            "real total = 0;",
            "for (k in 1:count) {",
            f"  log_odds += {odds};",
            "  own += (y == k + 1) * log_odds;",
            "  total = log_sum_exp(total, log_odds);",
            "}",
            "return own - total;",
        ]

    def _probabilities(self, distances: Floats) -> Floats:
        assert self._link.complement
        log_odds = np.log(self._link.inverse(-distances)) - np.log(self._link.complement(-distances))
        return softmax(_padded(log_odds.cumsum(-1), 0, None))


_DISC = Parameter("disc", "lognormal(0, 1)", intercept_priors={"log": "normal(0, 1)"}, fixed=1, typical=1)
_SEQUENTIAL_LINKS = CDF_LINKS.replace(" softit", "")
FAMILIES = (
    Cumulative(
        name="cumulative", mu_links=CDF_LINKS, parameters=(_DISC,), residual_variances=LATENT_VARIANCES
    ),
    Sequential(name="sratio", mu_links=_SEQUENTIAL_LINKS, parameters=(_DISC,), models_stopping=True),
    Sequential(name="cratio", mu_links=_SEQUENTIAL_LINKS, parameters=(_DISC,), models_stopping=False),
    Adjacent(name="acat", mu_links=CDF_LINKS, parameters=(_DISC,)),
    HurdleCumulative(
        name="hurdle_cumulative",
        aliases=("hu_cumulative",),
        mu_links=CDF_LINKS,
        parameters=(probability("hu", typical=0.3), _DISC),
    ),
)
