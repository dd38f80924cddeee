"""A reason to distrust a run."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

# What must change, from the most pressing:
# model:   the model, the data or the method. More draws cannot help, so the run stops.
# setting: something else that more draws do not mend, though the run is still worth finishing.
# length:  only the length of the run.
Cure: TypeAlias = Literal["model", "setting", "length"]


class Problem(NamedTuple):
    """Neither sentence has a full stop. The remedy starts in lower case, and has options as typed."""

    cause: str
    remedy: str
    cure: Cure = "model"


def shortened(name: str, most: int = 90) -> str:
    """A user's name, cut to fit in a sentence. Names often differ only at their ends, so the middle goes."""
    return name if len(name) <= most else f"{name[: most - most // 3 - 3]}...{name[-(most // 3) :]}"


def joined(parts: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
