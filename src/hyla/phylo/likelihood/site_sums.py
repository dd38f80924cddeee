"""Sums of site likelihoods, each of which is a vector times two to the power of another."""

import math
from typing import TypeAlias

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
EXTRA_MESSAGES = SPARE_MESSAGES + 1  # The last one stands for every subtree that has no data in the shard.
_LEAST_EXPONENT = -600.0  # Two to this power is negligible, and well within double precision.

# This is a sum of logs in double precision, and a product with its exponent whose log is yet to be added.
# Most patterns stand for one site each, and multiplying them is far quicker than taking their logs.
LogSum: TypeAlias = tuple[Vector, Vector, Vector]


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
def no_sites(lanes: Lanes, example: Vector) -> LogSum:
    return simd.like(lanes.weights[0], 0.0), simd.like(example, 1.0), simd.like(example, 0.0)


@inner_helper
def _logs(double: Vector, site: Vector, exponent: Vector) -> Vector:
    remainder, shift = simd.split_log(site)
    return simd.like(double, remainder) + simd.like(double, exponent + shift) * simd.LOG_2


@inner_helper
def add_sites(
    process: CompiledProcess, lanes: Lanes, block: int, term: tuple[Vector, Vector], cutoff: float, to: LogSum
) -> LogSum:
    """Add the log likelihoods of a block of sites, with the invariable class."""
    (site, exponent), (logs, product, product_exponent) = term, to
    if process.has_invariable and lanes.is_mixed:
        invariable = simd.like(site, process.invariable[block])
        unscaled = invariable + site * simd.power_of_two(simd.maximum(exponent, cutoff))
        site = simd.where_positive(invariable, unscaled, site)
        exponent = simd.where_positive(invariable, 0.0, exponent)
    if lanes.has_single_sites[block]:
        product = product * site
        shift = simd.exponent_of(product)
        return logs, product * simd.power_of_two(0.0 - shift), product_exponent + (exponent + shift)
    return logs + lanes.weights[block] * _logs(logs, site, exponent), product, product_exponent


@inner_helper
def total_of(sites: LogSum) -> float:
    logs, product, exponent = sites
    return simd.sum_of_lanes(logs + _logs(logs, product, exponent))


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
