"""Sums of site likelihoods, each of which is a vector times two to the power of another."""

import math

import numpy as np

from hyla.core.arrays import Precision
from hyla.core.jit import helper, inner_helper
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.simd import Vector
from hyla.phylo.likelihood.lanes import Lanes
from hyla.phylo.likelihood.process import CompiledProcess

# Besides one message for each node, there is room for those of a tree that is only proposed. An unrooted
# tree needs two. A dated one uses them all, which is enough for nearly every move of one node or clade.
SPARE_MESSAGES = 32
_LEAST_EXPONENT = -600.0  # Two to this power is negligible, and well within double precision.


def floor_for(precision: Precision) -> float:
    """Transition probabilities stay above this, so that a product of two messages is a normal number."""
    return float(2.0 ** (np.finfo(precision).minexp // 2 + 3))


def cutoff_for(precision: Precision) -> float:
    """Terms of a sum are scaled down by 2 ** this at most: they are negligible, and subnormals are slow."""
    return float(math.ceil(np.finfo(precision).minexp * 2 / 3))


@inner_helper
def add_scaled(
    site: Vector, exponent: Vector, term: Vector, term_exponent: Vector, cutoff: float
) -> tuple[Vector, Vector]:
    top = simd.maximum(exponent, term_exponent)
    site = site * simd.power_of_two(simd.maximum(exponent - top, cutoff))
    return site + term * simd.power_of_two(simd.maximum(term_exponent - top, cutoff)), top


@inner_helper
def log_sites(
    process: CompiledProcess, lanes: Lanes, block: int, site: Vector, exponent: Vector, cutoff: float
) -> Vector:
    """The log likelihoods of a block of sites in double precision, with the invariable class added."""
    if process.has_invariable and lanes.is_mixed:
        invariable = simd.like(site, process.invariable[block])
        unscaled = invariable + site * simd.power_of_two(simd.maximum(exponent, cutoff))
        site = simd.where_positive(invariable, unscaled, site)
        exponent = simd.where_positive(invariable, 0.0, exponent)
    remainder, shift = simd.split_log(site)
    double = lanes.weights[block]
    return simd.like(double, remainder) + simd.like(double, exponent + shift) * simd.LOG_2


@helper
def share_out(process: CompiledProcess, block: int) -> None:
    """Turn the terms in `shares` of a block, with their `share_exponents`, into cumulative probabilities."""
    shares, exponents, first = process.shares, process.share_exponents, block * process.categories
    top = exponents[0]
    for category in range(1, process.categories):
        top = simd.maximum(top, exponents[category])
    total = simd.like(top, 0.0)
    for category in range(process.categories):
        scale = simd.power_of_two(simd.maximum(exponents[category] - top, _LEAST_EXPONENT))
        shares[first + category] = total = total + shares[first + category] * scale
    if process.has_invariable:
        total = total + process.invariable[block] * simd.power_of_two(
            0.0 - simd.maximum(top, _LEAST_EXPONENT)
        )
    for category in range(process.categories):
        shares[first + category] = shares[first + category] / total


@inner_helper
def log_of_condition(unseen: float, recorded: int) -> float:
    """What the recorded sites gain from being none of the patterns whose total probability is `unseen`."""
    seen = 1.0 - unseen
    return -recorded * math.log(seen) if seen > 1e-12 else -math.inf
