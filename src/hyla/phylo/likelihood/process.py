"""A division's substitution process at the present values, in a form that suits any number of states."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.compiled.vectors import Vectors, in_lanes, new_vectors
from hyla.phylo.data.patterns import Patterns
from hyla.phylo.likelihood.pruning import normal_medians
from hyla.phylo.likelihood.quantiles import fill_gamma_rates, fill_lognormal_rates, symmetric_beta_quantile
from hyla.phylo.parameters.table import Links


@dataclass(eq=False)
class Sources(Struct):
    """`parameters.Links`, for kernels."""

    exchangeabilities: Ints
    frequencies: Ints
    class_shares: Ints
    omegas: Ints
    is_nonsynonymous: Ints
    shape: int
    pinvar: int
    symmetry: int
    choice: int
    stride: int
    is_lognormal: int

    @classmethod
    def of(cls, links: Links) -> Self:
        changes = links.is_nonsynonymous if links.omegas else (False,) * len(links.exchangeabilities)
        lists = links.exchangeabilities, links.frequencies, links.class_shares, links.omegas, changes
        first, second, shares, omegas, flags = (np.array(each, np.int64) for each in lists)
        single = links.shape, links.pinvar, links.symmetry, links.choice, links.stride, links.is_lognormal
        return cls(first, second, shares, omegas, flags, *single)


@dataclass(eq=False)
class Process(Struct):
    """Category c is class c // rates at rate c % rates."""

    sources: Sources
    states: int
    classes: int
    rates: int
    categories: int
    blocks: int

    generators: Floats  # (class, from, to), made symmetric by the roots of the frequencies; not yet scaled
    is_new: int  # whether they changed at the last setting
    frequencies: Floats  # (class, state)
    speeds: Floats  # of each category: what scales its class's generator
    weights: Floats
    invariable: Vectors  # for each block: the probability of each pattern and of its being invariable
    has_invariable: int

    constant: Vectors  # (state, block): 1 where every cell of the pattern allows the state
    normal_medians: Floats
    work: Floats

    @classmethod
    def of(cls, patterns: Patterns, links: Links) -> Self:
        states, classes, constant = (
            patterns.states,
            len(links.class_shares),
            in_lanes(patterns.constant.T[..., None], 0),
        )
        blocks = len(constant) // states
        return cls(
            Sources.of(links),
            states,
            classes,
            links.rate_categories,
            links.categories,
            blocks,
            generators=np.zeros(classes * states * states),
            is_new=1,
            frequencies=np.zeros(classes * states),
            speeds=np.zeros(links.categories),
            weights=np.zeros(links.categories),
            invariable=new_vectors(blocks),
            has_invariable=0,
            constant=constant,
            normal_medians=normal_medians(links.rate_categories),
            work=np.zeros(max(states, links.rate_categories)),
        )


@helper
def _fill_frequencies(process: Process, values: Floats, group: int) -> None:
    sources, first = process.sources, group * process.states
    if sources.symmetry:
        mirror = process.classes - 1 - group
        rarer = symmetric_beta_quantile(
            values[sources.symmetry], (min(group, mirror) + 0.5) / process.classes
        )
        process.frequencies[first + (group > mirror)] = rarer
        process.frequencies[first + (group <= mirror)] = 1.0 - rarer
        return
    shift = sources.stride * int(values[sources.choice])
    for state in range(process.states):
        process.frequencies[first + state] = values[sources.frequencies[state] + shift]


@helper
def _store(process: Process, entry: int, value: float) -> None:
    process.is_new |= process.generators[entry] != value
    process.generators[entry] = value


@helper
def _fill_generator(process: Process, values: Floats, group: int) -> float:
    """Returns its mean rate."""
    sources, states, leaving = process.sources, process.states, process.work
    first, shift = group * states, sources.stride * int(values[sources.choice])
    for i in range(states):
        leaving[i] = 0.0
    pair, mean_rate = 0, 0.0
    for i in range(states):
        from_share = process.frequencies[first + i]
        for j in range(i + 1, states):
            exchange, to_share = (
                values[sources.exchangeabilities[pair] + shift],
                process.frequencies[first + j],
            )
            if sources.is_nonsynonymous[pair]:
                exchange *= values[sources.omegas[group]]
            _store(process, (first + i) * states + j, exchange * math.sqrt(from_share * to_share))
            process.generators[(first + j) * states + i] = process.generators[(first + i) * states + j]
            leaving[i] += exchange * to_share
            leaving[j] += exchange * from_share
            pair += 1
        _store(process, (first + i) * states + i, -leaving[i])
        mean_rate += from_share * leaving[i]
    return mean_rate


@helper
def set_process(process: Process, values: Floats) -> None:
    """Bring it in line with the parameters. `pruning.Process` is its plain twin."""
    sources, rates, pinvar = process.sources, process.rates, values[process.sources.pinvar]
    process.is_new = 0
    shares = mean_rate = 0.0
    for group in range(process.classes):
        _fill_frequencies(process, values, group)
        process.speeds[group * rates] = _fill_generator(process, values, group)
        shares += values[sources.class_shares[group]]
        mean_rate += values[sources.class_shares[group]] * process.speeds[group * rates]

    if sources.is_lognormal:
        fill_lognormal_rates(process.work, rates, values[sources.shape], process.normal_medians)
    else:
        fill_gamma_rates(process.work, rates, values[sources.shape])
    for group in range(process.classes):
        own_rate = process.speeds[group * rates] if sources.symmetry else mean_rate / shares
        for rate in range(rates):
            process.speeds[group * rates + rate] = process.work[rate] / (own_rate * (1.0 - pinvar))
            process.weights[group * rates + rate] = (
                values[sources.class_shares[group]] / shares * (1.0 - pinvar) / rates
            )

    process.has_invariable = pinvar > 0.0
    if process.has_invariable:
        for block in range(process.blocks):
            chance = simd.like(process.constant[0], 0.0)
            for state in range(process.states):
                chance = (
                    chance + process.constant[state * process.blocks + block] * process.frequencies[state]
                )
            process.invariable[block] = chance * pinvar
