"""A partition as the sampler sees it, whatever its states and precision, and its substitution process."""

import math
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper
from hyla.phylo.kernels import simd
from hyla.phylo.kernels.messages import Messages, Precision, Spectrum, Vectors, in_lanes, join, send
from hyla.phylo.kernels.parsimony import StateSets, add_regraft_costs
from hyla.phylo.kernels.simd import LANES
from hyla.phylo.kernels.structs import Struct, address_of
from hyla.phylo.kernels.topology import Topology
from hyla.phylo.parameters import Links
from hyla.phylo.patterns import Patterns


@dataclass(eq=False)
class Partition(Struct):
    """The specialised kernels and their data are held by address, so the sampler is compiled only once."""

    # Rows of the parameter table.
    exchangeabilities: Ints
    frequencies: Ints
    shape: int
    pinvar: int
    rate: int

    spectrum: Spectrum
    blocks: int
    constant: Vectors  # (state, block): 1 where every cell of the pattern allows the state

    messages: int
    send: int
    join: int
    state_sets: int
    add_regraft_costs: int

    # Work space.
    matrix: Floats
    eigenvectors: Floats
    rates: Floats

    @classmethod
    def of(cls, patterns: Patterns, links: Links, precision: Precision, tree: Topology) -> "Partition":
        messages, sets = Messages.empty(patterns, links.categories, precision), StateSets.of(patterns)
        states = len(links.frequencies)
        partition = cls(
            np.array(links.exchangeabilities, np.int64),
            np.array(links.frequencies, np.int64),
            links.shape,
            links.pinvar,
            links.rate,
            messages.spectrum,
            messages.blocks,
            in_lanes(patterns.constant.T[..., None], 0),
            messages.address,
            address_of(send, messages, 0, 0, 0, 0.0),
            address_of(join, messages, 0, 0, 0, 0, 0.0),
            sets.address,
            address_of(add_regraft_costs, sets, tree, 0),
            matrix=np.zeros(states * states),
            eigenvectors=np.zeros(states * states),
            rates=np.zeros(links.categories),
        )
        partition.keep_alive(messages, sets)
        return partition


@helper
def _gamma_series(shape: float, x: float) -> float:
    """S - 1, where the regularised incomplete gamma function is S x ** shape exp(-x) / Gamma(shape + 1)."""
    denominator = shape + 1.0
    term = total = x / denominator
    while term > 1e-15 * total:
        denominator += 1.0
        term *= x / denominator
        total += term
    return total


@helper
def fill_gamma_rates(rates: Floats, categories: int, shape: float) -> None:
    """The mean rate in each of the equally likely slices of a gamma with mean 1 (Yang 1994)."""
    log_gamma = math.lgamma(shape + 1.0)
    log_cut, mean_below = -math.inf, 0.0
    for category in range(categories - 1):
        share = (category + 1) / categories
        log_share = math.log(share)
        # The log of the distribution function is concave in log x: from below, Newton cannot overshoot.
        log_cut = max(log_cut, (log_share + log_gamma) / shape)
        step, series = math.inf, 0.0
        while step > 1e-10 * (1.0 + abs(log_cut)):
            cut = math.exp(log_cut)
            series = _gamma_series(shape, cut)
            shortfall = log_share - (shape * log_cut - cut - log_gamma + math.log1p(series))
            step = shortfall * (1.0 + series) / shape
            log_cut += step
        mean = share * series / (1.0 + series)
        rates[category] = categories * (mean - mean_below)
        mean_below = mean
    rates[categories - 1] = categories * (1.0 - mean_below)


@helper
def _rotate(
    entries: Floats, first: int, second: int, stride: int, count: int, cos: float, sin: float
) -> None:
    for k in range(count):
        x, y = entries[first + k * stride], entries[second + k * stride]
        entries[first + k * stride], entries[second + k * stride] = cos * x - sin * y, sin * x + cos * y


@helper
def diagonalise(matrix: Floats, vectors: Floats, size: int) -> None:
    """Jacobi's method: a symmetric matrix is left diagonal, and `vectors` gets its eigenvectors as rows."""
    for entry in range(size * size):
        vectors[entry] = entry % (size + 1) == 0
    rotated = True
    while rotated:
        rotated = False
        for i in range(size):
            for j in range(i + 1, size):
                first, second, between = matrix[i * size + i], matrix[j * size + j], matrix[i * size + j]
                if abs(between) > 1e-15 * (abs(first) + abs(second)):
                    gap = second - first
                    tan = 2.0 * between / (gap + math.copysign(math.sqrt(gap * gap + 4.0 * between**2), gap))
                    cos = 1.0 / math.sqrt(1.0 + tan * tan)
                    _rotate(matrix, i, j, size, size, cos, tan * cos)
                    _rotate(matrix, i * size, j * size, 1, size, cos, tan * cos)
                    _rotate(vectors, i * size, j * size, 1, size, cos, tan * cos)
                    matrix[i * size + j] = matrix[j * size + i] = 0.0
                    rotated = True


@helper
def _fill_generator(partition: Partition, values: Floats) -> float:
    """The rate matrix, made symmetric by the roots of the frequencies. Returns its mean rate."""
    matrix, states = partition.matrix, partition.spectrum.states
    for i in range(states):
        matrix[i * states + i] = 0.0
    pair, mean_rate = 0, 0.0
    for i in range(states):
        for j in range(i + 1, states):
            exchange = values[partition.exchangeabilities[pair]]
            from_share, to_share = values[partition.frequencies[i]], values[partition.frequencies[j]]
            matrix[i * states + j] = matrix[j * states + i] = exchange * math.sqrt(from_share * to_share)
            matrix[i * states + i] -= exchange * to_share
            matrix[j * states + j] -= exchange * from_share
            mean_rate += 2.0 * exchange * from_share * to_share
            pair += 1
    return mean_rate


@helper
def set_process(partition: Partition, values: Floats) -> None:
    """Bring the spectrum in line with the parameters."""
    spectrum, vectors = partition.spectrum, partition.eigenvectors
    states, categories, pinvar = spectrum.states, spectrum.categories, values[partition.pinvar]
    speed = values[partition.rate] / ((1.0 - pinvar) * _fill_generator(partition, values))
    diagonalise(partition.matrix, vectors, states)
    fill_gamma_rates(partition.rates, categories, values[partition.shape])

    decay, projectors = simd.scalars(spectrum.decay), simd.scalars(spectrum.projectors)
    for k in range(states):
        eigenvalue = min(partition.matrix[k * states + k], 0.0)
        for category in range(categories):
            decay[category * states + k] = eigenvalue * speed * partition.rates[category]
    for i in range(states):
        from_share = values[partition.frequencies[i]]
        for j in range(states):
            entry, unscale = i * states + j, math.sqrt(values[partition.frequencies[j]] / from_share)
            simd.scalars(spectrum.stationary)[entry] = from_share * (1.0 - pinvar) / categories
            for k in range(states):
                projection = vectors[k * states + i] * vectors[k * states + j]
                projectors[k * spectrum.pieces * LANES + entry] = projection * unscale

    spectrum.has_invariable = pinvar > 0.0
    if spectrum.has_invariable:
        for block in range(partition.blocks):
            chance = simd.like(partition.constant[0], 0.0)
            for i in range(states):
                chance = (
                    chance
                    + partition.constant[i * partition.blocks + block] * values[partition.frequencies[i]]
                )
            spectrum.invariable[block] = chance * pinvar
