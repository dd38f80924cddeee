"""A new length for the focal edge of an unrooted tree."""

import math

from hyla.core.jit import helper
from hyla.phylo.likelihood.evaluation import focal_gain
from hyla.phylo.parameters.table import TREE_LENGTH
from hyla.phylo.sampler.log_prior import branch_prior, tree_length_prior
from hyla.phylo.sampler.state import State, accepts, bactrian


@helper
def change_branch(state: State, lengths: int, width: float) -> bool:
    """Take a step in the cube root of the length, in one set of lengths.

    On that scale the posterior is nearly normal, and about as wide on a short branch as on a long one (Wilson
    and Hilferty 1931). So one width serves all branches.
    """
    tree = state.tree
    focus, stem, first, spare = tree.focus, tree.across[tree.focus], lengths * tree.slots, 4 * tree.nodes
    old = tree.lengths[first + focus]
    old_root = old ** (1.0 / 3.0)
    new_root = abs(old_root + width * bactrian(state.stream))
    new = tree.lengths[first + spare] = new_root**3
    old_sum = state.values[TREE_LENGTH + lengths]
    new_sum = old_sum - old + new
    log_ratio = (
        2.0 * math.log(new_root / old_root)
        + (branch_prior(state, lengths, focus, stem, new) - branch_prior(state, lengths, focus, stem, old))
        + (tree_length_prior(state, lengths, new_sum) - tree_length_prior(state, lengths, old_sum))
    )
    shards = state.by_set[lengths]
    if not (log_ratio > -math.inf and accepts(state, shards, focal_gain(state, shards, spare), log_ratio)):
        return False
    tree.lengths[first + focus] = tree.lengths[first + stem] = new
    state.values[TREE_LENGTH + lengths] = new_sum
    return True
