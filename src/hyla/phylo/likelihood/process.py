"""A division's substitution process at the present values, in a form that suits any number of states."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper
from hyla.phylo.compiled import simd
from hyla.phylo.compiled.structs import Struct, as_struct, ints
from hyla.phylo.compiled.vectors import Vectors, in_lanes, new_vectors
from hyla.phylo.data.patterns import Patterns
from hyla.phylo.likelihood.quantiles import fill_gamma_rates, fill_lognormal_rates, symmetric_beta_quantile
from hyla.phylo.parameters.table import Links
from hyla.phylo.substitution.site_rates import normal_medians


@dataclass(eq=False)
class CompiledProcess(Struct):
    """Category c is class c // rates at rate c % rates.

    Attributes:
        generators: The rate matrices, shaped (class, from, to). They are made symmetric by the roots of the
            frequencies, and are not yet scaled.
        is_new: Whether the generators changed when the process was last set.
        frequencies: The frequencies of the states, shaped (class, state).
        speeds: The factor by which each category scales the generator of its class.
        invariable: For each block, the probability that a site is invariable and shows each pattern.
        constant: It is 1 where every cell of a pattern allows a state, and is shaped (state, block).
        shares: For each pattern, the posterior probability of each category and those before it, shaped
            (block, category). `site_sums.share_out` fills it.
        share_exponents: Work space for one block of those.
        completed_by: For each pattern, the first state that all its cells allow.
        completed_shares: For each pattern, the posterior probability of its completion, shaped (block,
            category). `completions.weigh` fills it.
        completion_terms: Work space for those.
    """

    links: Links
    states: int
    classes: int
    rates: int
    categories: int
    blocks: int

    generators: Floats
    is_new: int
    frequencies: Floats
    speeds: Floats
    weights: Floats
    invariable: Vectors
    has_invariable: int

    constant: Vectors
    shares: Vectors
    share_exponents: Vectors
    completed_by: Ints
    completed_shares: Vectors
    completion_terms: Vectors
    normal_medians: Floats
    work: Floats

    @classmethod
    def of(cls, patterns: Patterns, links: Links) -> Self:
        states, classes = patterns.states, len(links.class_shares)
        constant = in_lanes(patterns.constant.T[..., None], 0)
        changes = links.is_nonsynonymous if links.omegas else (False,) * len(links.exchangeabilities)
        blocks = len(constant) // states
        return cls(
            as_struct(replace(links, is_nonsynonymous=changes)),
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
            shares=new_vectors(blocks * links.categories),
            share_exponents=new_vectors(links.categories),
            completed_by=ints(patterns.constant.argmax(axis=1)),
            completed_shares=new_vectors(blocks * links.categories),
            completion_terms=new_vectors(4),
            normal_medians=normal_medians(links.rate_categories),
            work=np.zeros(max(states, links.rate_categories)),
        )


@helper
def _fill_frequencies(process: CompiledProcess, values: Floats, group: int) -> None:
    links, first = process.links, group * process.states
    if links.symmetry:
        mirror = process.classes - 1 - group
        rarer = symmetric_beta_quantile(values[links.symmetry], (min(group, mirror) + 0.5) / process.classes)
        shares = (1.0 - rarer, rarer) if group > mirror else (rarer, 1.0 - rarer)
        process.frequencies[first], process.frequencies[first + 1] = shares
        return
    shift = links.stride * int(values[links.choice])
    for state in range(process.states):
        process.frequencies[first + state] = values[links.frequencies[state] + shift]


@helper
def _store(process: CompiledProcess, entry: int, value: float) -> None:
    process.is_new |= process.generators[entry] != value
    process.generators[entry] = value


@helper
def _fill_generator(process: CompiledProcess, values: Floats, group: int) -> float:
    """Fill the generator of one class, and return its mean rate."""
    links, states, leaving = process.links, process.states, process.work
    first, shift = group * states, links.stride * int(values[links.choice])
    for i in range(states):
        leaving[i] = 0.0
    pair, mean_rate = 0, 0.0
    for i in range(states):
        from_share = process.frequencies[first + i]
        for j in range(i + 1, states):
            exchange, to_share = values[links.exchangeabilities[pair] + shift], process.frequencies[first + j]
            if links.is_nonsynonymous[pair]:
                exchange *= values[links.omegas[group]]
            _store(process, (first + i) * states + j, exchange * math.sqrt(from_share * to_share))
            process.generators[(first + j) * states + i] = process.generators[(first + i) * states + j]
            leaving[i] += exchange * to_share
            leaving[j] += exchange * from_share
            pair += 1
        _store(process, (first + i) * states + i, -leaving[i])
        mean_rate += from_share * leaving[i]
    return mean_rate


@helper
def set_process(process: CompiledProcess, values: Floats) -> None:
    """Bring the process in line with the parameters. `pruning.Process` is its plain twin."""
    links, rates, pinvar = process.links, process.rates, values[process.links.pinvar]
    process.is_new = 0
    shares = mean_rate = 0.0
    for group in range(process.classes):
        _fill_frequencies(process, values, group)
        process.speeds[group * rates] = _fill_generator(process, values, group)
        shares += values[links.class_shares[group]]
        mean_rate += values[links.class_shares[group]] * process.speeds[group * rates]

    if links.is_lognormal:
        fill_lognormal_rates(process.work, rates, values[links.shape], process.normal_medians)
    else:
        fill_gamma_rates(process.work, rates, values[links.shape])
    for group in range(process.classes):
        own_rate = process.speeds[group * rates] if links.symmetry else mean_rate / shares
        weight = values[links.class_shares[group]] / shares * (1.0 - pinvar) / rates
        for rate in range(rates):
            process.speeds[group * rates + rate] = process.work[rate] / (own_rate * (1.0 - pinvar))
            process.weights[group * rates + rate] = weight

    process.has_invariable = pinvar > 0.0
    if process.has_invariable:
        for block in range(process.blocks):
            chance = simd.like(process.constant[0], 0.0)
            for state in range(process.states):
                is_constant = process.constant[state * process.blocks + block]
                chance = chance + is_constant * process.frequencies[state]
            process.invariable[block] = chance * pinvar
