"""Exact posteriors of small trees under JC69 with exponential branches, sharing no code with the package."""

from functools import reduce
from itertools import product

import numpy as np
from scipy.special import roots_sh_jacobi

# The eigenvectors of JC69. The first has eigenvalue 0, and the others -4/3.
_EIGENVECTORS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2
_CELLS = dict(zip("ACGT", np.eye(4), strict=True)) | {"R": np.array([1, 0, 1, 0]), "?": np.ones(4)}


def all_topologies(taxa):
    """The parents of every unrooted binary tree, shaped (tree, node). Each hangs from node `taxa`."""
    trees = [np.array([taxa] * 3 + [-1] * (2 * taxa - 5))]
    for tip in range(3, taxa):
        grown = []
        for parents in trees:
            for sister in np.flatnonzero(parents >= 0):
                grown.append(parents.copy())
                grown[-1][[taxa + tip - 2, tip, sister]] = parents[sister], taxa + tip - 2, taxa + tip - 2
        trees = grown
    return np.array(trees)


def topology_keys(parents):
    """For trees shaped (tree, node), numbers that are equal just when the topologies are. Up to 6 taxa."""
    taxa = parents.shape[1] // 2 + 1
    trees = np.arange(len(parents))
    clades = np.zeros((len(parents), parents.shape[1] + 1), np.int64)  # the last column is "above the root"
    for tip in range(taxa):
        node = np.full(len(parents), tip)
        for _ in range(taxa):
            clades[trees, node] |= 1 << tip
            node = np.where(node < 0, -1, parents[trees, node])
    splits = np.where(clades & 1, (1 << taxa) - 1 - clades, clades) >> 1
    return np.bitwise_or.reduce(np.int64(1) << splits, axis=1)


def marginal_likelihoods(sequences, rate, speeds=1.0):
    """For each of `all_topologies`, the likelihood integrated over branches that are Exponential(rate).

    All sites together are one character with 4 ** sites states, whose transition matrix can be averaged
    over a branch's length in closed form. Pruning with that average does the whole integral. Each site may
    have a speed of its own.
    """
    sites = len(sequences[0])
    basis = reduce(np.kron, [_EIGENVECTORS] * sites)
    decaying = ((np.array(list(product(range(4), repeat=sites))) > 0) * speeds).sum(axis=1)
    averaged = (basis * (rate / (rate + 4 / 3 * decaying))) @ basis.T
    tips = [reduce(np.kron, [_CELLS[base] for base in sequence]) for sequence in sequences]

    def partial(parents, node):
        children = np.flatnonzero(parents == node)
        return (
            np.prod([averaged @ partial(parents, child) for child in children], 0)
            if children.size
            else tips[node]
        )

    return np.array([partial(parents, len(tips)).mean() for parents in all_topologies(len(tips))])


def quartet_marginal_likelihood(a, b, c, d, rate):
    """The same for ((a, b), c, d) and longer sequences, by quadrature over the five branches.

    The likelihood is a polynomial in each u = exp(-4t / 3), so Gauss-Jacobi quadrature is exact.
    """
    nodes, weights = roots_sh_jacobi(len(a) // 2 + 1, 0.75 * rate, 0.75 * rate)
    transitions = 0.25 + nodes[:, None, None] * (np.eye(4) - 0.25)
    likelihood = 1.0
    for site in zip(a, b, c, d, strict=True):
        tips = [transitions[:, :, "ACGT".index(base)] for base in site]
        likelihood = likelihood * np.einsum("ax,bx,cy,dy,exy->abcde", *tips, transitions, optimize=True) / 4
    return reduce(np.matmul, [weights / weights.sum()] * 5, likelihood)
