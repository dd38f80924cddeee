"""Alignments that support two trees equally."""

from string import ascii_lowercase

import numpy as np

import hyla
from conformance.known.answers import Known


def mirrored_alignment(taxa: int, sites: int, seed: int) -> tuple[dict[str, str], dict[str, str]]:
    """Sites that evolved along a ladder, then the same with two pairs of taxa exchanged; and the exchange."""
    random, names = np.random.default_rng(seed), ascii_lowercase[:taxa]

    def changes():
        return (random.random((taxa, sites)) < 0.05) * random.integers(1, 4, (taxa, sites))

    states = (random.integers(0, 4, sites) + changes().cumsum(axis=0) + changes()) % 4
    half = {name: "".join("ACGT"[state] for state in row) for name, row in zip(names, states, strict=True)}
    pairs = {names[1]: names[taxa // 2], names[3]: names[-2]}
    mirror = {name: name for name in names} | pairs | {other: name for name, other in pairs.items()}
    return {name: half[name] + half[mirror[name]] for name in names}, mirror


def mirrored(taxa: int, sites: int, seed: int, **options) -> Known:
    alignment, mirror = mirrored_alignment(taxa, sites, seed)
    return Known(hyla.PhyloModel(alignment, "JC"), options=options, mirror=mirror)
