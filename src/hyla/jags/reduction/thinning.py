"""Counts that are seen only through binomial samples, as in an N-mixture or in distance sampling.

With one sample the sum has a closed form. With several it is a series, in `stan/library/thinning.stan`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hyla.compiler.expression import Expr, apply
from hyla.core.arrays import Bools, Ints
from hyla.jags.building.plates import Plate, joined, split
from hyla.jags.distributions.base import lies_between
from hyla.jags.distributions.univariate import BINOMIAL, NEGATIVE_BINOMIAL, POISSON
from hyla.jags.graph.identities import ONE, ZERO
from hyla.jags.graph.operations import Call
from hyla.jags.graph.reductions import sums
from hyla.jags.graph.store import ranges
from hyla.jags.graph.tracing import pointwise
from hyla.jags.reduction.factors import Factors, Terms, Treatment
from hyla.stan.context import Context
from hyla.stan.library.scalars import log, log1m, weigh
from hyla.stan.library.variates import Variates
from hyla.stan.values import Value


class _Samples(NamedTuple):
    """All the observed binomials. `counts` are their numbers of trials, in increasing order."""

    counts: Ints
    chances: Ints
    seen: Ints
    owners: Ints


def _is_sample(factors: Factors, plate: Plate) -> bool:
    is_plain = plate.distribution is BINOMIAL and not (plate.truncation or plate.censoring)
    return is_plain and bool(factors.graph.is_constant(plate.values).all())


def _samples(factors: Factors) -> _Samples:
    plates = [each for each in factors.observed if _is_sample(factors, each)]
    columns = [np.broadcast_arrays(*each.arguments[::-1], each.values, each.owners) for each in plates]
    table = np.array([joined(each[number] for each in columns) for number in range(4)])
    return _Samples(*table[:, table[0].argsort(kind="stable")])


def _sample_counts(factors: Factors, samples: _Samples) -> Ints:
    """For each node that nothing else depends on, of how many samples it is the number of trials."""
    uses = factors.uses()
    return np.where(np.bincount(samples.counts, minlength=len(uses)) == uses, uses, 0)


def _take_samples(factors: Factors, counts: Ints) -> list[Plate]:
    """Remove the samples of these counts from the observed plates."""
    chosen = (
        np.isin(np.broadcast_to(each.arguments[1], len(each)), counts)
        if _is_sample(factors, each)
        else np.zeros(len(each), bool)
        for each in factors.observed
    )
    taken, factors.observed = split(factors.observed, chosen)
    return taken


def _missed(prior: Expr, chance: Expr) -> Expr:
    """The chance that a trial which was not seen was a success of the first stage."""
    return weigh(prior * (1 - chance), 1 / (1 - prior * chance))


def _thin_once(factors: Factors, plate: Plate, samples: _Samples) -> None:
    """A binomial sample of a Poisson count is Poisson, and that of a binomial count is binomial."""
    graph, places = factors.graph, samples.counts.searchsorted(plate.values)
    chance, seen, (first, *size) = samples.chances[places], samples.seen[places], plate.arguments
    rest: tuple[Ints, ...]
    if size:
        rest = pointwise(graph, _missed, first, chance), graph.apply("subtract", size[0], seen)
    else:
        rest = (graph.apply("multiply", first, graph.apply("subtract", ONE, chance)),)
    unseen = plate.distribution.draw(graph, len(plate), *rest)
    factors.take_out(plate, graph.apply("add", seen, unseen), Treatment.COUNTED)
    order = plate.values.argsort()
    for sample in _take_samples(factors, plate.values):
        own = plate[
            order[plate.values[order].searchsorted(np.broadcast_to(sample.arguments[1], len(sample)))]
        ]
        arguments = graph.apply("multiply", own.arguments[0], sample.arguments[0]), *own.arguments[1:]
        # A product can be in range where one of its factors is not.
        is_chance = lies_between(graph, sample.arguments[0], *graph.constant([0, 1]))
        is_valid = graph.apply("and", own.distribution.are_valid(graph, *own.arguments), is_chance)
        factors.require(is_valid, sample.owners)
        factors.observed.append(replace(sample, distribution=plate.distribution, arguments=arguments))


@dataclass(frozen=True)
class _Series:
    has_size: bool
    is_drawn: bool

    def __call__(self, call: Context, rate: Value, size: Value, seen: Value) -> list[Value]:
        if self.is_drawn:
            return [
                call.invoke("thinned_count_", Variates(call).uniform(), rate, int(self.has_size), size, seen)
            ]
        return [call.invoke("thinned_log_sum_", rate, int(self.has_size), size, seen)]


def _with_slopes(value: Expr, by_rate: Expr, by_size: Expr, log_rate: Expr, size: Expr) -> Expr:
    """The series runs on plain values, and gives its own derivatives."""
    return (
        value
        + weigh(by_rate, log_rate - apply("detach", log_rate))
        + by_size * (size - apply("detach", size))
    )


def _sum_as_series(factors: Factors, plate: Plate, samples: _Samples) -> None:
    """The count is set to the largest sample, and one more term has the sum over all larger counts."""
    graph, has_size = factors.graph, plate.distribution is NEGATIVE_BINOMIAL
    starts, ends = (samples.counts.searchsorted(plate.values, side) for side in ("left", "right"))
    rows, places = np.arange(len(plate)).repeat(ends - starts), ranges(starts, ends - starts)
    seen = np.zeros((len(plate), (ends - starts).max()))  # A sample of zero changes no ratio of terms.
    seen[rows, places - starts[rows]] = graph.value[samples.seen[places]]
    seen.sort(1)
    seen = graph.constant(seen[:, -max((seen > 0).sum(1).max(), 1) :])
    log_base = pointwise(graph, log1m if has_size else log, plate.arguments[0])
    log_missed = sums(graph, pointwise(graph, log1m, samples.chances[places]), rows, len(plate))
    log_rate, size = (
        graph.apply("add", log_base, log_missed),
        plate.arguments[1] if has_size else graph.constant([ZERO]),
    )
    rate, shapes = graph.apply("exp", log_rate), ((), (), seen.shape[1:])
    plain = graph.apply("detach", rate), graph.apply("detach", size), seen
    results = graph.call(Call(_Series(has_size, False), shapes, 3), *plain)
    factors.terms.append(Terms(pointwise(graph, _with_slopes, *results.T, log_rate, size), plate.owners))
    draw = Call(_Series(has_size, True), shapes, is_random=True, is_whole=True)
    factors.take_out(plate, graph.call(draw, *plain, graph.leaves(len(plate)))[:, 0], Treatment.COUNTED)
    factors.ties.append((plate.owners[rows], samples.owners[places]))
    least = np.arange(graph.size)
    least[plate.values] = seen[:, -1]
    taken = _take_samples(factors, plate.values)
    factors.observed += [each.mapped(least) for each in (plate, *taken)]


def _chosen(factors: Factors, distributions: tuple[object, ...], is_fit: Bools) -> list[Bools]:
    return [
        each.any_value(is_fit)
        & (each.distribution in distributions and not (each.truncation or each.censoring))
        for each in factors.latent
    ]


def sum_thinned_counts(factors: Factors) -> None:
    if not any(each.distribution in (POISSON, BINOMIAL, NEGATIVE_BINOMIAL) for each in factors.latent):
        return
    while True:
        samples = _samples(factors)
        counts = _sample_counts(factors, samples)
        once, factors.latent = split(factors.latent, _chosen(factors, (POISSON, BINOMIAL), counts == 1))
        if not once:
            break
        for plate in once:
            _thin_once(factors, plate, samples)
    # If the rest of an array must be updated one by one, a series for a part of it would slow those updates.
    fits = _chosen(factors, (POISSON, NEGATIVE_BINOMIAL), counts > 0)
    unfit = {plate.name for plate, own in zip(factors.latent, fits, strict=True) if not own.all()}
    chosen = [np.full(len(each), each.name not in unfit) for each in factors.latent]
    in_series, factors.latent = split(factors.latent, chosen)
    for plate in in_series:
        _sum_as_series(factors, plate, samples)
