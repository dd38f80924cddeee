"""The table of library functions. Each overload is a rule for its types and a function that lowers it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from hyla.stan.signatures import Rule, rule_for

# Takes a `Context` and a `Value` for each argument. Gives a `Value`, or for a scalar just the expression.
Lowering: TypeAlias = Callable[..., Any]
Registered = TypeVar("Registered", bound=Lowering)


@dataclass(frozen=True)
class Overload:
    signature: str  # as shown to users
    rule: Rule
    lower: Lowering
    distribution: Any = None  # that a density, CDF or generator belongs to


OVERLOADS: defaultdict[str, list[Overload]] = defaultdict(list)


def define(names: str, signatures: str, lower: Lowering) -> None:
    """Names are separated by blanks, and signatures by semicolons."""
    for name in names.split():
        for signature in map(str.strip, signatures.split(";")):
            OVERLOADS[name].append(Overload(signature, rule_for(signature), lower))


def function(names: str, signatures: str) -> Callable[[Registered], Registered]:
    def register(lower: Registered) -> Registered:
        define(names, signatures, lower)
        return lower

    return register
