"""Ways to divide an alignment's sites into subsets, each of one data type."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hyla.formats.nexus import Command
from hyla.formats.sequences import Alignment
from hyla.phylo.input.mrbayes.settings import Setting
from hyla.phylo.input.notes import Notes
from hyla.phylo.input.sets import NumberedItems, definition, ranges, split
from hyla.phylo.input.values import shortened

TYPE_NAMES = {"dna": "DNA", "protein": "protein", "standard": "morphology", "restriction": "restriction data"}


@dataclass(frozen=True)
class SiteSet:
    name: str
    sites: tuple[int, ...]
    kind: str


def divide(
    named: Iterable[tuple[str, frozenset[int], Command]], alignment: Alignment, is_complete: bool = True
) -> tuple[SiteSet, ...]:
    """The divisions, once checked. Each comes with the command to blame for it."""
    owners = np.full(alignment.sites, -1)
    divisions: list[SiteSet] = []
    for name, members, command in named:
        sites = np.array(sorted(members), int)
        if not members:
            raise command.error(f"Subset {len(divisions) + 1} has no sites.", "Give it some, or remove it.")
        if (other := owners[sites].max()) >= 0:
            shared = ranges(sites[owners[sites] == other].tolist())
            cause = f"The subsets '{divisions[other].name}' and '{name}' overlap, at {shared}."
            raise command.error(cause, "Put each site in just one subset.")
        kinds = np.unique(alignment.kinds[sites]).tolist()
        if len(kinds) > 1:
            cause = f"The subset '{name}' mixes {' and '.join(TYPE_NAMES[kind] for kind in kinds)}."
            raise command.error(cause, "Give each type of data subsets of its own.")
        owners[sites] = len(divisions)
        divisions.append(SiteSet(name, tuple(sites.tolist()), kinds[0]))
    if is_complete and owners.min() < 0:
        cause = f"These sites are in no subset: {ranges(np.flatnonzero(owners < 0).tolist())}."
        remedy = "Put each site in a subset. In a MrBayes block, 'exclude' can then leave it out."
        raise command.error(cause, remedy)
    return tuple(divisions)


def read_partition(
    command: Command, sites: NumberedItems, alignment: Alignment, notes: Notes | None = None
) -> tuple[SiteSet, ...]:
    """MrBayes's `partition`, where the last subset to name a site gets it, or NEXUS's `charpartition`."""
    example = "partition genes = 2: first, second"
    name, _, body = definition(command, example)
    if command.name == "charpartition":
        pieces = [split(piece, ":") for piece in split(body, ",")]
        named = [(shortened(piece[0]), sites.read(piece[-1], command), command) for piece in pieces]
        return divide(named, alignment)
    parts = re.fullmatch(r"\s*([0-9]{1,9})\s*:(.*)", body, re.DOTALL)
    if not parts:
        raise command.error(f"The partition '{name}' lacks its count.", f"Write it as in '{example};'.")
    texts = split(parts[2], ",")
    if len(texts) != int(parts[1]):
        cause = f"The partition '{name}' declares {parts[1]} subsets, but lists {len(texts)}."
        raise command.error(cause, "Correct the count, or the commas between the subsets.")
    named, taken, shared = [], set[int](), set[int]()
    for text in reversed(texts):
        members = sites.read(text, command)
        named.append((shortened(text, 40), members - taken, command))
        shared |= members & taken
        taken |= members
    if shared and notes:
        notes.say_of(
            Setting.whole(command, name),
            f"has subsets that overlap, at {ranges(sorted(shared))}. As in MrBayes, the later one "
            "takes those sites",
        )
    return divide(reversed(named), alignment)


def default_partition(alignment: Alignment) -> tuple[SiteSet, ...]:
    """MrBayes makes a subset of each entry of `datatype=mixed(...)`, even if two are of one type."""
    groups = [np.flatnonzero(alignment.divisions == number) for number in np.unique(alignment.divisions)]
    kinds = [str(alignment.kinds[sites[0]]) for sites in groups]
    names = kinds if len(kinds) > 1 else ["all"]
    return tuple(map(SiteSet, names, (tuple(sites.tolist()) for sites in groups), kinds))
