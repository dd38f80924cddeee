"""Nearest-neighbour interchange (NNI) across the focal edge u->v of an unrooted tree."""

from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.likelihood.evaluation import join
from hyla.phylo.moves.attempts import chance_to_try, nni_situation, note_outcome
from hyla.phylo.sampler.state import NNI, Proposals, State, accepts, count
from hyla.phylo.trees.constraint_bits import allows
from hyla.phylo.trees.topology import link, shuffled_halves


@helper
def _interchange(state: State) -> bool:
    """A subtree at u and one at v, each with its branch, take each other's slots."""
    tree = state.tree
    near, near_other = shuffled_halves(tree, state.stream, tree.focus)
    far, far_other = shuffled_halves(tree, state.stream, tree.across[tree.focus])
    leaving, arriving = tree.across[near], tree.across[far]
    staying_near, staying_far = tree.across[near_other] >> 2, tree.across[far_other] >> 2
    if not allows(state.constraints, tree, ((near, arriving), (far, leaving), (far, leaving))):
        return False
    affected = state.everything.affected
    gain = join(state, affected, arriving >> 2, staying_near, leaving >> 2, staying_far, tree.focus)
    if not accepts(state, affected, gain, 0.0):
        return False
    link(tree, near, arriving, arriving)
    link(tree, far, leaving, leaving)
    return True


@helper
def try_interchange(state: State, proposals: Proposals) -> None:
    """An NNI leaves the focal edge's length as it is, so the way back is tried with the same chance."""
    situation = nni_situation(state.tree.lengths[state.tree.focus])
    if uniform(state.stream) < chance_to_try(state, proposals, situation):
        accepted = _interchange(state)
        count(state, proposals, NNI, accepted)
        note_outcome(state, proposals, situation, accepted)
