"""A subset's sites in the order that doublets and codons need."""

from collections.abc import Mapping, Sequence

from hyla.phylo.input.sets import ranges
from hyla.phylo.input.site_sets import SiteSet
from hyla.phylo.input.values import Blame


def in_doublets(
    division: SiteSet, kept: Sequence[int], partners: Mapping[int, int], blame: Blame
) -> tuple[int, ...]:
    """As in MrBayes, the earlier site of a pair is its first, however `pairs` wrote it."""
    present = set(kept)
    if lone := [site for site in kept if partners.get(site) not in present]:
        raise blame(
            f"The doublet model needs pairs, but in the subset '{division.name}' these sites have no "
            f"partner: {ranges(lone)}.",
            "Pair them with 'pairs', keep both sites of a pair in the subset, and exclude both or neither.",
        )
    return tuple(each for site in kept if site < partners[site] for each in (site, partners[site]))


def in_codons(division: SiteSet, kept: Sequence[int], blame: Blame) -> tuple[int, ...]:
    """The first site that is kept sets the reading frame."""
    if len(kept) % 3:
        raise blame(
            f"The model reads codons, but the subset '{division.name}' has {len(kept)} sites, which is not "
            "a multiple of three.",
            "Exclude the sites of any incomplete codon.",
        )
    places = {site: place for place, site in enumerate(division.sites)}
    for first, last in zip(kept[::3], kept[2::3], strict=True):
        if last - first != 2 or (places[first] - places[kept[0]]) % 3:
            raise blame(
                f"The model reads codons, but the subset '{division.name}' breaks one at site {first + 1}.",
                "Keep the three sites of a codon in one subset, and exclude all three or none.",
            )
    return tuple(kept)
