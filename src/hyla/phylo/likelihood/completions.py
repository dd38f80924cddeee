"""Sites that are constant but for unknown cells. In near-identical genomes they make most of the patterns.

Such a site is nearly always its *completion*, the pattern with the same state in every cell. When the
categories are drawn, so is whether it is. If so it counts as that pattern, and if not its likelihood is that
of its own pattern less that of the completion (after Maclaurin and Adams 2014). Few lanes are then left. The
two likelihoods are very near, so these shards are in double precision.
"""

from hyla.core.jit import inner_helper, kernel
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.simd import LANES, Vector
from hyla.phylo.likelihood import messages as plain
from hyla.phylo.likelihood.messages import Messages
from hyla.phylo.likelihood.site_sums import add_sites, no_sites, total_of

_LEAST_REMAINDER = 1e-30  # Rounding may leave none, which has no logarithm.


@inner_helper
def _completed_share(messages: Messages, block: int, site: Vector, exponent: Vector) -> Vector:
    """The share of each lane's likelihood that its completion has, and 0 for a completion itself.

    A category's blocks must come in order. The first starts with the completions, whose terms are kept.
    """
    lanes, terms = messages.lanes, messages.process.completion_terms
    if lanes.patterns[block * LANES] == 0:
        terms[0], terms[1] = site, exponent
    flat = simd.scalars(terms)
    for lane in range(LANES):
        pattern = lanes.patterns[block * LANES + lane]
        state = messages.process.completed_by[pattern]
        flat[2 * LANES + lane] = flat[state] if pattern >= lanes.completions else 0.0
        flat[3 * LANES + lane] = flat[LANES + state]
    return terms[2] * simd.power_of_two(simd.maximum(terms[3] - exponent, messages.cutoff)) / site


@kernel
def join(messages: Messages, a: int, b: int, c: int, d: int, length: float) -> float:
    process, lanes = messages.process, messages.lanes
    if lanes.is_mixed:
        return plain.join(messages, a, b, c, d, length)
    plain.fill_matrices(messages, length, True)
    total = no_sites(lanes, messages.exponents[0])
    for block in range(lanes.blocks):
        site, exponent = plain.meet(messages, (a, b, c, d), block, 0)
        site = site * simd.maximum(1.0 - _completed_share(messages, block, site, exponent), _LEAST_REMAINDER)
        total = add_sites(process, lanes, block, (site, exponent), messages.cutoff, total)
    return total_of(total)


@kernel
def weigh(messages: Messages, a: int, b: int, c: int, d: int, length: float) -> float:
    """Fill the process's `shares` and `completed_shares`, from the mixed form."""
    plain.weigh(messages, a, b, c, d, length)
    process = messages.process
    for category in range(process.categories):
        for block in range(process.blocks):
            site, exponent = plain.meet(messages, (a, b, c, d), block, category)
            share = _completed_share(messages, block, site, exponent)
            process.completed_shares[block * process.categories + category] = share
    return 0.0
