"""What the checks find, and the verdict that is made of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from hyla.core.interface import in_python, spelt
from hyla.core.problem import Cure, Problem, joined, shortened
from hyla.core.terminal import escaped
from hyla.posterior.run import Run
from hyla.posterior.verdict.length import longer

_MOST_NAMED = 3  # More names would hide the advice.


class Measure(NamedTuple):
    """One figure on which a verdict rests.

    Attributes:
        name: What was measured, such as "Largest R-hat".
        value: The figure, as text.
        wanted: Its limit, as text.
        is_met: Whether the figure is within the limit.
    """

    name: str
    value: str
    wanted: str
    is_met: bool


@dataclass(frozen=True)
class Verdict:
    """Whether to trust a run and, if not, what to do. It prints as plain sentences.

    Attributes:
        problems: The reasons for distrust, the most pressing first.
        notes: What is worth knowing, but is no reason for distrust.
        advice: The one thing to do about the problems.
        needs_more_draws: Whether a longer run should mend any of the problems.
        is_hopeless: Whether the model, the data or the method must change, since more draws cannot help.
        grounds: What was checked. It is said when all is well.
        measures: The figures on which the verdict rests, with their limits.

    Examples:
        >>> hyla.load("nuts").verdict.converged
        True
        >>> print(hyla.load("narrow-grid").verdict)
        Do not trust this run yet. Widen those limits, ...
    """

    problems: list[str]
    notes: list[str]
    advice: str = ""
    needs_more_draws: bool = False
    is_hopeless: bool = False
    grounds: str = ""
    measures: list[Measure] = field(default_factory=list, repr=False)

    @property
    def converged(self) -> bool:
        """Whether the run passed every check, so that it has no problems."""
        return not self.problems

    @property
    def headline(self) -> str:
        """The first line of the verdict: whether to trust the run, with the grounds or the advice."""
        if self.converged:
            return f"You can trust this run: {self.grounds}."
        return f"Do not trust this run yet. {self.advice}".rstrip()

    def __str__(self) -> str:
        """The headline has the first remedy, so its problem does not repeat it."""
        said = f": {self.advice[:1].lower()}{self.advice[1:]}"
        causes = (each.removesuffix(said) + "." if each.endswith(said) else each for each in self.problems)
        lines = [self.headline, *(f"- {each}" for each in causes), *(f"Note: {each}" for each in self.notes)]
        return escaped("\n".join(lines))


def listed(names: Sequence[str]) -> str:
    rest = [f"{len(names) - _MOST_NAMED:,} more"] if names[_MOST_NAMED:] else []
    return joined([*map(shortened, names[:_MOST_NAMED]), *rest])


@dataclass
class Findings:
    run: Run
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    grounds: str = ""
    measures: list[Measure] = field(default_factory=list)
    factor: float = 2.0  # The run should be this many times as long.
    _named: list[str] = field(default_factory=list)

    def meets(self, name: str, value: str, wanted: str, is_met: bool) -> bool:
        self.measures.append(Measure(name, value, wanted, bool(is_met)))
        return is_met

    def add(self, cause: str, remedy: str, cure: Cure = "model") -> None:
        self.problems.append(Problem(cause, remedy, cure))

    def too_short(self, cause: str, factor: float = 2) -> None:
        """A run `factor` times as long should mend it. All such problems share the advice of the worst."""
        self.add(cause, "", "length")
        self.factor = max(self.factor, factor)

    def spelt(self, advice: str) -> str:
        """The advice with its options as the user would type them. Other programs' look like Python's."""
        return in_python(advice) if self.run.origin.is_foreign else spelt(advice)

    def named(self, quantities: Iterable[str]) -> str:
        """All the problems together name at most three quantities. The rest are counted."""
        quantities = list(quantities)
        new = [name for name in quantities if name not in self._named]
        self._named = [*self._named, *new][:_MOST_NAMED]
        shown = [shortened(name) for name in self._named if name in quantities]
        if rest := len(quantities) - len(shown):
            noun = "quantity" if rest == 1 else "quantities"
            shown.append(f"{rest:,} more" if shown else f"{rest:,} other {noun}")
        return joined(shown)

    @property
    def is_hopeless(self) -> bool:
        return any(each.cure == "model" for each in self.problems)

    def verdict(self) -> Verdict:
        """Where more draws cannot help, nothing is said of the length."""
        problems = [each for each in self.problems if not (self.is_hopeless and each.cure == "length")]
        problems.sort(key=lambda each: get_args(Cure).index(each.cure))
        texts, remedies = list(self.run.problems), list[str]()
        for cause, remedy, cure in problems:
            remedy = self.spelt(longer(self.run, self.factor) if cure == "length" else remedy)
            texts.append(f"{cause}." if remedy in remedies else f"{cause}: {remedy}.")
            remedies.append(remedy)
        advice = f"{remedies[0][0].upper()}{remedies[0][1:]}." if remedies and not self.run.problems else ""
        is_short = any(each.cure == "length" for each in problems)
        return Verdict(texts, self.notes, advice, is_short, self.is_hopeless, self.grounds, self.measures)
