"""Felsenstein's pruning in plain NumPy and double precision: the explanation and oracle of the kernels."""

from collections.abc import Iterator

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.tree import Tree
from hyla.phylo.data.patterns import Patterns
from hyla.phylo.parameters.linking import Division
from hyla.phylo.parameters.table import Links
from hyla.phylo.substitution.site_rates import gamma_rates, lognormal_rates


def _frequencies(links: Links, values: Floats) -> Floats:
    """The frequencies, shaped (class, state)."""
    classes, shift = len(links.class_shares), links.stride * int(values[links.choice])
    if not links.symmetry:
        return np.tile(values[np.array(links.frequencies) + shift], (classes, 1))
    from scipy.special import betaincinv

    first = betaincinv(values[links.symmetry], values[links.symmetry], (np.arange(classes) + 0.5) / classes)
    return np.column_stack([first, first[::-1]]).clip(1e-8, 1 - 1e-8)


class Process:
    """A reversible substitution process at given values. Arrays are by category: each class at each rate."""

    def __init__(self, links: Links, values: Floats) -> None:
        frequencies, shares = _frequencies(links, values), values[list(links.class_shares)]
        (classes, states), count = frequencies.shape, links.rate_categories
        omegas = values[list(links.omegas)] if links.omegas else np.ones(classes)
        pairs = values[np.array(links.exchangeabilities) + links.stride * int(values[links.choice])]
        exchange = np.zeros((classes, states, states))
        rows, columns = np.triu_indices(states, 1)
        exchange[:, rows, columns] = pairs * np.where(links.is_nonsynonymous or False, omegas[:, None], 1)
        generator = (exchange + exchange.swapaxes(1, 2)) * frequencies[:, None]
        leaving = generator.sum(axis=2)
        generator -= leaving[:, None] * np.eye(states)
        # Classes of omega share one synonymous rate. Classes of frequencies each have the mean rate 1.
        mean_rates = (frequencies * leaving).sum(axis=1)
        generator /= mean_rates[:, None, None] if links.symmetry else shares @ mean_rates / shares.sum()

        self.pinvar = float(values[links.pinvar])
        spread = (lognormal_rates if links.is_lognormal else gamma_rates)(values[links.shape], count)
        self.rates = np.tile(spread, classes) * values[links.rate] / (1 - self.pinvar) * links.speed
        self.weights = (shares / shares.sum()).repeat(count) * (1 - self.pinvar) / count
        self.frequencies, self.omegas = frequencies.repeat(count, axis=0), omegas.repeat(count)

        # Reversibility makes the generator symmetric once scaled by the roots of the frequencies.
        roots = np.sqrt(frequencies)[:, :, None]
        eigenvalues, vectors = np.linalg.eigh(generator * roots / roots.swapaxes(1, 2))
        self._decay = eigenvalues.repeat(count, axis=0) * self.rates[:, None]
        self._right = (vectors / roots).repeat(count, axis=0)
        self._left = (vectors * roots).swapaxes(1, 2).repeat(count, axis=0)

    def transitions(self, length: float | Floats) -> Floats:
        """The chances of change, shaped (..., category, from, to). `expm1` keeps the small ones accurate."""
        change = (self._right * np.expm1(np.multiply.outer(length, self._decay))[..., None, :]) @ self._left
        return np.maximum(np.eye(change.shape[-1]) + change, 0)


def partials(tree: Tree, patterns: Patterns, process: Process) -> Iterator[tuple[int, Floats, Floats]]:
    """Each node, children first, with the probability of the tips below it given its state.

    That is an array (category, pattern, state) times two to the power of another, (category, pattern, 1).
    """
    children = tree.children()
    shape = (len(process.rates), *patterns.tips.shape[1:])
    waiting: dict[int, tuple[Floats, Floats]] = {}
    for node in tree.postorder():
        partial, exponent = np.ones(shape), np.zeros((*shape[:2], 1))
        if not children[node]:
            partial *= patterns.tips[node]
        for child in children[node]:
            below, below_exponent = waiting.pop(child)
            partial *= below @ process.transitions(tree.lengths[child]).transpose(0, 2, 1)
            _, shift = np.frexp(partial @ np.ones((shape[2], 1)))
            partial, exponent = np.ldexp(partial, -shift), exponent + below_exponent + shift
        waiting[node] = partial, exponent
        yield node, partial, exponent


def log_joint(tree: Tree, patterns: Patterns, process: Process) -> Floats:
    """The log probability of each (category, pattern, state at the root). The last category is invariable."""
    partial, exponent = next(rest for node, *rest in partials(tree, patterns, process) if node == tree.root)
    chances = (process.weights[:, None] * process.frequencies)[:, None]
    with np.errstate(divide="ignore"):
        invariable = np.log(process.pinvar * patterns.constant * process.frequencies[0])
        return np.concatenate([np.log(partial * chances) + exponent * np.log(2), invariable[None]])


def log_likelihood(tree: Tree, division: Division, values: Floats) -> float:
    joint = log_joint(tree, division.patterns, Process(division.links, values))
    sites = np.logaddexp.reduce(np.logaddexp.reduce(joint, axis=0), axis=1)
    if division.recorded:  # This corrects for unseen patterns (Felsenstein 1992; Lewis 2001).
        return float(-division.recorded * np.log1p(-np.exp(sites).sum()))
    return float(division.patterns.weights @ sites)
