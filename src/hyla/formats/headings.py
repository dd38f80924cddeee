"""Which heading of a table a name means."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from hyla.formats.cells import unaccented

_WITH_UNIT = re.compile(r"([^(\[]*+)(.*[)\]])")
_MARK = re.compile(r"[\W_]")


def unit_of(heading: str) -> str:
    found = _WITH_UNIT.fullmatch(heading)
    return found[2].strip(" ([)]") if found else ""


def _spellings(heading: str) -> list[str]:
    found = _WITH_UNIT.fullmatch(heading)
    return [heading, found[1].rstrip()] if found else [heading]


def _outline(name: str) -> str:
    """What a name shares with every heading that it could mean."""
    return _MARK.sub(" ", unaccented(name).casefold())


def _could_mean(name: str, heading: str) -> bool:
    """Whether a name fits a heading of its outline. Its dots, blanks and underscores stand for any mark."""
    if len(name) == 1:  # In Stan, n and N are often both in use.
        return name == heading
    letters = zip(unaccented(name).casefold(), unaccented(heading).casefold(), strict=True)
    return all(ours == theirs or ours in "._ " for ours, theirs in letters)


def as_wanted(headings: Sequence[str], wanted: Collection[str]) -> list[str]:
    """The one heading that differs from a wanted name only in capitals, accents, blanks or a unit takes it.

    R's read.csv turns blanks and brackets into dots, so formulas written for R have those.
    """
    names, present, taken = list(headings), set(headings), set(wanted)
    lacking = [name for name in wanted if name not in present]
    candidates = defaultdict(list)
    for place, heading in enumerate(headings if lacking else ()):
        for spelling in _spellings(heading):
            candidates[_outline(spelling)].append((place, spelling))
    for name in lacking:
        alike = {
            place
            for place, spelling in candidates[_outline(name)]
            if names[place] not in taken and _could_mean(name, spelling)
        }
        if len(alike) == 1:
            names[alike.pop()] = name
    return names
