"""The table of library functions. Each overload is a rule for its types and a function that lowers it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from hyla.stan.signatures import Rule, rule_for

# A lowering takes a `Context` and a `Value` for each argument. It returns a `Value`, or a scalar's
# expression.
Lowering: TypeAlias = Callable[..., Any]
Registered = TypeVar("Registered", bound=Lowering)


@dataclass(frozen=True)
class Overload:
    signature: str  # Messages show it to users.
    rule: Rule
    lower: Lowering


@dataclass(frozen=True)
class LibrarySource:
    """The text of a library function that is written in Stan."""

    text: str
    file: str


OVERLOADS: defaultdict[str, list[Overload]] = defaultdict(list)


def define(names: str, signatures: str, lower: Lowering, rule: Rule | None = None) -> None:
    """Add overloads. Names are separated by blanks, and signatures by semicolons.

    A `rule` is needed only for types that a signature cannot express.
    """
    for name in names.split():
        for signature in map(str.strip, signatures.split(";")):
            OVERLOADS[name].append(Overload(signature, rule or rule_for(signature), lower))


def function(names: str, signatures: str) -> Callable[[Registered], Registered]:
    def register(lower: Registered) -> Registered:
        define(names, signatures, lower)
        return lower

    return register
