"""The prior of each column of a tree run, and of all together."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.prior import MarginalPrior
from hyla.phylo.parameters.priors import Exponential, Fixed, GammaDirichlet, LogNormal, Terms, TruncatedNormal
from hyla.phylo.parameters.table import TREE_LENGTH
from hyla.phylo.target import TreeTarget


def log_density(terms: Terms, unit: float, reported: Floats) -> Floats:
    x = reported * unit - terms.offset
    near_one = terms.head * np.log1p(-x) if terms.head else 0
    bell = terms.square * (x - terms.centre) ** 2 + terms.log_square * (np.log(x) - terms.centre) ** 2
    gamma = terms.constant + terms.power * np.log(x) - terms.rate * x
    return gamma - terms.tail * np.log1p(x) + near_one - bell


def _text(terms: Terms) -> str:
    shape = terms.power + 1
    if terms.square:
        return str(TruncatedNormal(terms.centre, (2 * terms.square) ** -0.5))
    if terms.log_square:
        return str(LogNormal(terms.centre, (2 * terms.log_square) ** -0.5))
    if terms.tail:
        return f"Beta({shape:g}, {terms.tail - shape:g}) on x / (1 + x)"
    if terms.rate:
        return f"Gamma(shape {shape:g}, rate {terms.rate:g})" if terms.power else str(Exponential(terms.rate))
    return f"Beta({shape:g}, {terms.head + 1:g})" if terms.power or terms.head else "Uniform"


def _marginal_terms(target: TreeTarget) -> Iterator[tuple[int, Terms]]:
    """A member of a Dirichlet is a beta, and a sum of exponential branches a gamma."""
    table, branches = target.table, 2 * len(target.taxa) - 3
    for number, prior in enumerate(target.branch_priors, TREE_LENGTH):
        if isinstance(prior, GammaDirichlet):
            yield number, Terms(power=prior.shape - 1, rate=prior.rate)
        elif isinstance(prior.internal, Exponential) and prior.internal == prior.external:
            yield number, Terms(power=branches - 1, rate=prior.internal.rate)
    coupled = {row for each in table.couplings for row in range(each.start, each.stop)}
    for number, row in enumerate(table.rows[TREE_LENGTH + table.sets :], TREE_LENGTH + table.sets):
        if row.terms and not row.is_discrete and number not in coupled:
            others = (table.rows[each].terms for each in row.simplex if each != number)
            head = sum(terms.power + 1 for terms in others if terms) - 1 if row.simplex else row.terms.head
            yield number, replace(row.terms, head=head)


def marginal_priors(target: TreeTarget) -> dict[str, MarginalPrior]:
    found = {}
    for number, terms in _marginal_terms(target):
        row = target.table.rows[number]
        text = _text(terms) + ("" if row.unit == 1 else f" on {row.unit:.3g} x")
        limits = terms.lower / row.unit, terms.upper / row.unit
        found[row.name] = MarginalPrior(text, partial(log_density, terms, row.unit), *limits)
    return found


def _as_stated(terms: Terms) -> Terms:
    """A lognormal is a normal prior on the log, and its Jacobian is no opinion."""
    return replace(terms, power=0.0) if terms.log_square else terms


def top_log_prior(target: TreeTarget, draws: Floats, ages: Floats) -> Floats:
    """The log prior of a dated tree's parameters and calibrations, without the tree and the rates."""
    assert target.dated
    rows, total = [target.table.rows[row] for row in target.table.recorded], np.zeros(len(draws))
    for row, column in zip(rows, draws[:, 2:].T, strict=False):
        if row.terms and not row.is_discrete:
            total += log_density(_as_stated(row.terms), row.unit, column)
    for node, each in target.dated.timescale.calibrations.items():
        if not isinstance(each.prior, Fixed):
            total += log_density(_as_stated(each.prior.terms()[0]), 1, ages[:, node])
    return total


def stated_log_prior(target: TreeTarget, draws: Floats) -> Floats:
    """`LnPr`, with branch lengths on the scale on which their prior is stated: their sum, and shares of it.

    A power of a density depends on the scale. On that of branch lengths, the Jacobian would pass for a
    strong prior on the tree length.
    """
    table, total = target.table, draws[:, 1].copy()
    columns = dict(zip(table.free, draws[:, 2:].T, strict=False))
    for number, prior in enumerate(target.branch_priors, TREE_LENGTH):
        if isinstance(prior, GammaDirichlet) and number in columns:
            total += (2 * len(target.taxa) - 4) * np.log(columns[number])
    return total
