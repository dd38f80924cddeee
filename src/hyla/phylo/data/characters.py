"""A subset's sites as its model's characters: doublets and codons joined, morphology sorted by states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError
from hyla.formats.sequences import STATES, UNKNOWN, Alignment
from hyla.phylo.analysis import Subset
from hyla.phylo.data.patterns import Patterns
from hyla.phylo.substitution.genetic_codes import CODES, CODONS
from hyla.phylo.substitution.model import Unseen
from hyla.phylo.substitution.state_spaces import states_of

Cells: TypeAlias = NDArray[np.unsignedinteger[Any]]


@dataclass(frozen=True, eq=False)
class Characters:
    """The characters of one subset that have the same states."""

    patterns: Patterns
    sites: Ints  # Each character has a row, of its sites in the alignment.
    is_ordered: bool = False
    bases: Floats | None = None  # For doublets and codons, this counts each nucleotide.


def _joined(cells: Cells, words: Sequence[str], bits: Sequence[int]) -> Cells:
    """Cells (taxon, character, place) as sets of words, each of which has the given bit."""
    joined = np.zeros(cells.shape[:2], np.uint64)
    for word, bit in zip(words, bits, strict=True):
        allowed = (cells[..., place] >> STATES["dna"].index(base) for place, base in enumerate(word))
        joined |= (reduce(np.bitwise_and, allowed) & 1).astype(np.uint64) << np.uint64(bit)
    return joined


def _of_words(cells: Cells, sites: Ints, subset: Subset, taxa: Sequence[str], file: str | None) -> Characters:
    model = subset.model
    words = states_of("doublet" if model.kind == "doublet" else "codon", model.code)
    bits: Sequence[int] = range(len(words))
    if model.kind == "protein":
        bits = [STATES["protein"].index(CODES[model.code][CODONS.index(codon)]) for codon in words]
    sites = sites.reshape(-1, len(words[0]))
    joined = _joined(cells.reshape(len(cells), *sites.shape), words, bits)
    for character, taxon in np.argwhere(joined.T == 0).tolist():
        first, _, last = sites[character] + 1
        raise InputError(
            f"'{taxa[taxon]}' has a stop codon at sites {first} to {last}, under the {model.code} code.",
            "Check the reading frame and 'lset code', or exclude those sites.",
            file,
        )
    bases = Patterns.of(cells, len(STATES["dna"])).counts()
    return Characters(Patterns.of(joined, max(bits) + 1), sites, bases=bases)


def _is_recordable(characters: Patterns, is_ordered: bool, unseen: frozenset[Unseen]) -> NDArray[np.bool_]:
    """For each site, whether the coding allows it. As in MrBayes, one that could be constant counts as so."""
    tips = characters.tips
    known = tips & ~tips.all(axis=2, keepdims=True)
    constant, is_certain = characters.constant, characters.is_certain[..., None]
    certain = (tips & is_certain).sum(axis=0)
    counts = certain > 1
    if is_ordered:  # A state between two others tells of the tree, even in one taxon.
        rank = (certain > 0).cumsum(axis=1)
        counts |= (certain > 0) & (rank > 1) & (rank < rank[:, -1:])
    is_variable = np.asarray(~constant.any(axis=1))
    is_informative = is_variable & ((counts.sum(axis=1) > 1) | (known & ~is_certain).any(axis=(0, 2)))
    single = (known.sum(axis=0) == 1) & ~constant & ~is_informative[:, None]
    rules: list[tuple[set[Unseen], NDArray[np.bool_]]] = [
        ({"absence"}, constant[:, 0]),
        ({"presence"}, constant[:, 1]),
        ({"absence", "presence"}, ~is_variable),
        ({"single absence"}, single[:, 0]),
        ({"single presence"}, single[:, 1]),
        ({"single absence", "single presence"}, is_variable & ~is_informative),
    ]
    broken = [which for rule, which in rules if rule <= unseen]
    forbidden = np.any([np.zeros_like(is_variable), *broken], axis=0)
    return np.asarray(~forbidden[characters.of_site])


def _state_counts(cells: Cells, kept: Sequence[int]) -> Ints:
    """As in MrBayes, the highest state of each site plus one, and at least 2.

    Deleted taxa count. Sites that differ only in those all get the count of the first.
    """
    seen = np.bitwise_or.reduce(np.where(cells == UNKNOWN, 0, cells), axis=0)
    _, first, of_site = np.unique(cells[list(kept)], axis=1, return_index=True, return_inverse=True)
    return np.maximum(np.frexp(seen)[1], 2)[first[of_site.ravel()]]


def states_in(alignment: Alignment) -> int:
    """As in IQ-TREE, the highest state of any morphological site plus one, whatever its subset."""
    cells = alignment.cells[:, alignment.kinds == "standard"]
    return max(int(cells[cells != UNKNOWN].max(initial=0)).bit_length(), 2)


def _check_states(cells: Cells, sites: Ints, states: int, taxa: Sequence[str], file: str | None) -> None:
    symbols = STATES["standard"]
    if not 2 <= states <= len(symbols):
        cause = f"A model of morphology cannot have {states} as its number of states."
        raise InputError(cause, f"Give 2 to {len(symbols)}, or write MK to take it from the data.")
    for character, taxon in np.argwhere(((cells != UNKNOWN) & (cells >> states != 0)).T).tolist():
        state = int(cells[taxon, character]).bit_length() - 1
        raise InputError(
            f"'{taxa[taxon]}' has the state {symbols[state]} at site {sites[character] + 1}, but the model's "
            f"{states} states end at {symbols[states - 1]}.",
            "Give the model more states, or write MK to take their number from the data.",
            file,
        )


def _of_traits(cells: Cells, sites: Ints, counts: Ints, subset: Subset) -> Iterator[Characters]:
    is_ordered = np.isin(sites, list(subset.ordered)) & (counts > 2)
    for states, ordered in sorted(set(zip(counts.tolist(), is_ordered.tolist(), strict=True))):
        own = np.flatnonzero((counts == states) & (is_ordered == ordered))
        own = own[_is_recordable(Patterns.of(cells[:, own], states), ordered, subset.model.unseen)]
        if not len(own):
            continue
        patterns = Patterns.of(cells[:, own], states)
        if not (subset.model.symmetry and states > 2):
            yield Characters(patterns, sites[own, None], ordered)
            continue
        # Each of these has frequencies of its own which, as in MrBayes, equal columns share.
        for pattern in dict.fromkeys(patterns.of_site.tolist()):
            alike = own[patterns.of_site == pattern]
            yield Characters(Patterns.of(cells[:, alike], states), sites[alike, None], ordered)


def _as_index(numbers: Ints) -> Ints | slice:
    """Consecutive numbers become a slice, which spares a copy of a large alignment."""
    return slice(numbers[0], numbers[-1] + 1) if len(numbers) and (np.diff(numbers) == 1).all() else numbers


def characters_of(
    subset: Subset, alignment: Alignment, kept: Sequence[int], file: str | None
) -> list[Characters]:
    """A subset's characters in the taxa that are `kept`. Sites that the coding forbids are left out."""
    sites, kind = np.array(subset.sites, np.int64), subset.model.kind
    if not len(sites):
        return []
    cells = alignment.cells[:, _as_index(sites)][_as_index(np.array(kept, np.int64))]
    taxa = [alignment.taxa[taxon] for taxon in kept]
    if isinstance(states := subset.model.states, int):
        _check_states(cells, sites, states, taxa, file)
        return list(_of_traits(cells, sites, np.full(len(sites), states), subset))
    if kind == "standard":
        return list(_of_traits(cells, sites, _state_counts(alignment.cells[:, sites], kept), subset))
    if kind == "restriction":
        return list(_of_traits(cells, sites, np.full(len(sites), 2), subset))
    if alignment.kinds[sites[0]] != kind:
        return [_of_words(cells, sites, subset, taxa, file)]
    return [Characters(Patterns.of(cells, len(STATES[kind])), sites[:, None])]


def constant_patterns(states: int, taxa: int) -> Patterns:
    return Patterns.of(np.tile(1 << np.arange(states, dtype=np.uint32), (taxa, 1)), states)


def unseen_patterns(unseen: frozenset[Unseen], taxa: int) -> Patterns:
    """The patterns that could not have been recorded. As in MrBayes, they always have two states."""
    single = np.eye(taxa, dtype=np.uint8)
    columns = {
        "absence": 0 * single[:1],
        "presence": 0 * single[:1] + 1,
        "single absence": 1 - single,
        "single presence": single,
    }
    states = np.unique(np.vstack([columns[each] for each in unseen]), axis=0)
    return Patterns.of((1 << states.T).astype(np.uint8), 2)
