"""A *rogue* is a clade that parsimony would put about as well somewhere off its present plateau.

Often only a long SPR of that very clade can take it there, and a tour seldom tries one. So rogues get SPRs of
their own. A rogue is named by its taxa, which its SPR keeps, so the choice enters no Hastings ratio.
"""

from typing import NamedTuple

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper, kernel
from hyla.phylo.moves.spr import can_regraft, list_places
from hyla.phylo.regions.clades import list_all_clades
from hyla.phylo.sampler.state import State
from hyla.phylo.trees.topology import list_nodes

# These are judgements, which bear on the speed alone.
# A clade is wholly a rogue with this share of its weight elsewhere, or after so many successes.
_AMPLE_SHARE, _AMPLE_SUCCESSES = 0.1, 5
_FIRST_RATE, _FIRST_TRIES = 0.1, 10  # Its rate of success starts at this, as if from so many tries.
# It should move this often in a tour, in no more than so many tries. If it succeeds more rarely than the
# third number, its other places are probably too poor to matter, and it gets fewer.
_MOVES, _MOST_TRIES, _SLOW_RATE = 0.1, 3.0, 0.03
_TRIES_FOR_A_NODE, _FEWEST_TRIES = 0.2, 0.02  # These bound the tries of all rogues, and of each.


@helper
def _share_elsewhere(state: State) -> float:
    """The share of the weight of all places for the subtree behind u that is off its plateau."""
    tree, far_side, total, elsewhere = state.tree, list_places(state, True), 0.0, 0.0
    for place in range(far_side + 2, tree.listed):  # The first place and another are the same branch.
        node = tree.order[place]
        total += tree.costs[node]
        elsewhere += tree.costs[node] if tree.plateaus[node] != tree.plateaus[tree.order[far_side]] else 0.0
    return elsewhere / total


@kernel
def _survey(state: State, keys: Ints, shares: Floats) -> None:
    """The clades come in preorder, which keeps the focus's way from one rogue to the next short."""
    tree, clades, focus = state.tree, state.clades, state.tree.focus
    list_all_clades(tree, clades)
    tree.focus = clades.up[clades.members[0]]
    list_nodes(tree)
    for place in range(len(keys)):
        keys[place] = tree.order[place]
    for place in range(len(keys)):
        tree.focus = clades.up[keys[place]]
        keys[place] = clades.keys[keys[place]]
        shares[place] = _share_elsewhere(state) if can_regraft(tree) else 0.0
    tree.focus = focus
    list_nodes(tree)


class Survey(NamedTuple):
    """For each clade of a tree, the share of its weight that is off its plateau."""

    keys: Ints
    shares: Floats


def survey(state: State) -> Survey:
    found = Survey(np.zeros(state.tree.nodes - 1, np.int64), np.zeros(state.tree.nodes - 1))
    _survey(state, *found)
    return found


class Rogues(NamedTuple):
    """They are as in `RegionPlan`."""

    keys: Ints
    tries: Floats
    counts: Floats


def choose_rogues(found: Survey, common: Ints, last_counts: dict[int, Floats]) -> Rogues:
    """Parsimony picks them among the `common` clades, and their successes so far then count too."""
    counts = np.array([last_counts.get(key, np.zeros(2)) for key in found.keys.tolist()])
    rates = (counts[:, 1] + _FIRST_RATE * _FIRST_TRIES) / (counts[:, 0] + _FIRST_TRIES)
    promise = np.minimum(found.shares / _AMPLE_SHARE + counts[:, 1] / _AMPLE_SUCCESSES, 1)
    tries = np.minimum(_MOVES / rates, _MOST_TRIES * np.minimum(rates / _SLOW_RATE, 1)) * promise
    tries *= np.isin(found.keys, common)
    tries *= min(_TRIES_FOR_A_NODE * len(tries) / (tries.sum() or 1), 1)
    chosen = tries > _FEWEST_TRIES
    return Rogues(found.keys[chosen], tries[chosen], counts[chosen])
