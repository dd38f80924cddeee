"""How often a change of topology is worth its likelihood, learned in tuning for each kind of situation.

Most branches are beyond doubt, and an NNI or SPR there is wasted. Which ones those are depends on the data:
where parsimony misleads, or long branches are in doubt, moves succeed there too and go on being tried.
"""

import math

from hyla.core.jit import helper
from hyla.phylo.sampler.state import Proposals, State
from hyla.phylo.sampler.tuning import BINS

_LEAST_CHANCE = 0.05  # This is a judgement. It bounds the harm where tuning has misjudged a situation.
_SHORTEST_OCTAVE = -20.0  # Branches under 2 ** -20, or a millionth, share the first bin.


@helper
def _bin(value: float) -> int:
    return int(min(max(value, 0.0), BINS - 1.0))


@helper
def nni_situation(length: float) -> int:
    """The octave of the focal edge's length."""
    return _bin(math.log2(length) - _SHORTEST_OCTAVE)


@helper
def spr_situation(staying: float, leaving: float) -> int:
    """How much more weight parsimony gives to the subtree's place than to all others."""
    return BINS + _bin(2.0 + math.log2(staying / leaving) / 2.0)


@helper
def chance_to_try(state: State, proposals: Proposals, situation: int) -> float:
    """Within a region every branch is in doubt, and it is the rare successes that are waited for."""
    if state.tree.confined_to:
        return 1.0
    rate = (proposals.successes[situation] + 1.0) / (proposals.attempts[situation] + 1.0)
    return min(max(state.mix.attempt_factor * rate, _LEAST_CHANCE), 1.0)


@helper
def note_outcome(state: State, proposals: Proposals, situation: int, accepted: bool) -> None:
    if state.step <= state.schedule.adapting_to and not state.tree.confined_to:
        proposals.attempts[situation] += 1.0
        proposals.successes[situation] += accepted
