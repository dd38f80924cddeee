"""A reason to distrust a run."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

# A cure says what must change. The most pressing comes first.
# model:   the model, the data or the method. More draws cannot help, so the run stops.
# setting: something else that more draws do not mend, though the run is still worth finishing.
# length:  only the length of the run.
Cure: TypeAlias = Literal["model", "setting", "length"]


class Problem(NamedTuple):
    """A cause and its remedy, each a sentence with no full stop.

    The remedy starts in lower case, and writes options as they are typed on the command line.
    """

    cause: str
    remedy: str
    cure: Cure = "model"


def shortened(name: str, most: int = 90) -> str:
    """A user's name, cut to fit in a sentence. Names often differ only at their ends, so the middle goes."""
    return name if len(name) <= most else f"{name[: most - most // 3 - 3]}...{name[-(most // 3) :]}"


def joined(parts: Sequence[str]) -> str:
    """The parts as an English list, such as "a, b and c"."""
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
