"""Felsenstein's pruning in plain NumPy and double precision: the explanation and oracle of the kernels."""

from collections.abc import Iterator

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.tree import Tree
from hyla.phylo.parameters import Links
from hyla.phylo.patterns import Patterns


def gamma_rates(shape: float, categories: int) -> Floats:
    """The mean rate in each of the equally likely slices of a gamma with mean 1 (Yang 1994)."""
    from scipy.special import gammainc, gammaincinv  # slow to load, and sampling does without it

    cuts = gammaincinv(shape, np.linspace(0, 1, categories + 1))
    return categories * np.diff(gammainc(shape + 1, cuts))


class Process:
    """A reversible substitution process with rates across sites, at given values of the parameters."""

    def __init__(self, links: Links, values: Floats) -> None:
        self.frequencies = values[list(links.frequencies)]
        self.pinvar = float(values[links.pinvar])
        self.rates = (
            gamma_rates(values[links.shape], links.categories) * values[links.rate] / (1 - self.pinvar)
        )

        states = len(self.frequencies)
        exchange = np.zeros((states, states))
        exchange[np.triu_indices(states, 1)] = values[list(links.exchangeabilities)]
        generator = (exchange + exchange.T) * self.frequencies
        generator -= np.diag(generator.sum(axis=1))
        generator /= -self.frequencies @ generator.diagonal()

        # Reversibility makes the generator symmetric once scaled by the roots of the frequencies.
        roots = np.sqrt(self.frequencies)
        self._eigenvalues, vectors = np.linalg.eigh(generator * roots[:, None] / roots)
        self._right, self._left = vectors / roots[:, None], vectors.T * roots

    def transitions(self, length: float) -> Floats:
        """(category, from, to). `expm1` keeps the small probabilities of a short branch accurate."""
        growth = np.expm1(np.outer(self.rates * length, self._eigenvalues))
        return np.maximum(np.eye(len(self.frequencies)) + (self._right * growth[:, None]) @ self._left, 0)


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
            _, shift = np.frexp(partial.max(axis=2, keepdims=True))
            partial, exponent = np.ldexp(partial, -shift), exponent + below_exponent + shift
        waiting[node] = partial, exponent
        yield node, partial, exponent


def log_likelihood(tree: Tree, patterns: Patterns, process: Process) -> float:
    partial, exponent = next(rest for node, *rest in partials(tree, patterns, process) if node == tree.root)
    with np.errstate(divide="ignore"):
        by_category = np.log(partial @ process.frequencies) + exponent[..., 0] * np.log(2)
        variable = np.logaddexp.reduce(by_category) + np.log((1 - process.pinvar) / len(process.rates))
        invariable = np.log(process.pinvar * (patterns.constant @ process.frequencies))
    return float(patterns.weights @ np.logaddexp(variable, invariable))
