"""The trees and parameters that the unheated chain notes as it goes, and when it plans from them.

Plans are made ever more rarely, each after twice as many steps. Adaptation of that kind leaves the averages
of a run converging to the posterior's (Chimisov, Łatuszyński and Roberts 2018).
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Arrays, Floats, Ints
from hyla.core.chain import UNHEATED, Plan
from hyla.core.jit import kernel
from hyla.phylo.regions.clades import list_all_clades, node_above
from hyla.phylo.sampler.state import State

# A plan goes by up to this many new notes, and this many of the older ones. They are judgements: more notes
# show slower splits and rarer resolutions, and make each plan and checkpoint slower.
_NEW_NOTES, _OLD_NOTES = 320, 128
FEWEST_NOTES = 12  # No plan is made from fewer.
_TOURS_TO_ADAPT = 50
_PREFIX = f"{UNHEATED} notes/"


class Timetable:
    """The steps after which a note is taken, or a plan is made."""

    def __init__(self, plan: Plan, tour: int) -> None:
        self._plan, self._tour = plan, tour
        # Chains that all work may be on several computers, to which a late plan would have to be sent.
        doublings = 40 if plan.search or plan.heats == 1 else 1
        wanted = [plan.tuning // 4, plan.tuning // 2, *(plan.tuning << k for k in range(doublings))]
        steps = (step - step % tour for step in wanted if step > 1.3 * plan.search)
        self.plans = [plan.search] if plan.search else []
        self.plans += [step for step in steps if step >= 2 * FEWEST_NOTES * tour and not plan.keeps_tuning]

    def adapting_to(self, step: int) -> int:
        """After each plan that follows the tuning, the widths of the moves adapt again for a short while."""
        last = max((each for each in self.plans if each <= step), default=0)
        return last + _TOURS_TO_ADAPT * self._tour if last > self._plan.tuning else 0

    def next_note(self, step: int) -> float:
        """The first step after this one at which a note is taken. Each plan comes with one."""
        plan, tour, place = self._plan, self._tour, bisect_right(self.plans, step)
        if place == len(self.plans):
            return math.inf
        end = self.plans[place]
        start = self.plans[place - 1] if place else end // 2
        if step < plan.search:  # A chain has climbed by the last third of its turn.
            end = max(step // plan.turn + 1, 2) * plan.turn
            start = end - plan.turn // 3
        spacing = tour * math.ceil((end - start) / tour / _NEW_NOTES)
        return end - (end - max(step, start) - 1) // spacing * spacing


@dataclass(frozen=True)
class Notes:
    """Each array has a row for each note. The trees hang from their last tips.

    Attributes:
        chains: A number that tells the coupled chains apart.
        values: The log likelihood, and the free parameters as their blocks move them.
        keys: The key of each node's clade.
        roots: The cube root of the length of the branch above each node, shaped (note, node, set).
    """

    steps: Ints
    chains: Ints
    values: Floats
    keys: Ints
    parents: NDArray[np.int32]
    roots: NDArray[np.float32]

    @classmethod
    def held_in(cls, tuning: Arrays) -> Self:
        """All the rows. One that is not in use has the step 0, and those come last."""
        return cls(*(tuning[_PREFIX + each.name] for each in fields(cls)))

    def rows(self, chosen: Any) -> Self:
        return type(self)(*(array[chosen] for array in vars(self).values()))

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.steps))


@kernel
def _describe(state: State, values: Floats, keys: Ints, parents: Ints, roots: NDArray[np.float32]) -> None:
    tree, clades, whole = state.tree, state.clades, state.everything
    for column in range(whole.moved):
        row = whole.rows[column]
        values[1 + column] = state.values[row] * state.values[state.priors.scales[row]]
    parents[tree.taxa - 1] = tree.taxa - 1
    for place in range(list_all_clades(tree, clades)):
        node = clades.members[place]
        keys[node], parents[node] = clades.keys[node], node_above(tree, clades, node)
        for lengths in range(roots.shape[1]):
            roots[node, lengths] = np.cbrt(tree.lengths[lengths * tree.slots + clades.up[node]])


def take_note(tuning: Arrays, state: State, chain: int, log_likelihood: float, has_lengths: bool) -> None:
    if _PREFIX + "steps" not in tuning:
        rows, nodes, sets = _NEW_NOTES + _OLD_NOTES, state.tree.nodes, state.tree.sets if has_lengths else 0
        of_nodes = (np.zeros((rows, nodes), kind) for kind in (np.int64, np.int32))
        of_notes = *np.zeros((2, rows), np.int64), np.zeros((rows, 1 + state.everything.moved))
        arrays = *of_notes, *of_nodes, np.zeros((rows, nodes, sets), np.float32)
        tuning |= {_PREFIX + each.name: array for each, array in zip(fields(Notes), arrays, strict=True)}
    notes = Notes.held_in(tuning)
    if (row := notes.count) < len(notes.steps):
        notes.steps[row], notes.chains[row], notes.values[row, 0] = state.step, chain, log_likelihood
        _describe(state, notes.values[row], notes.keys[row], notes.parents[row], notes.roots[row])


def thin_notes(tuning: Arrays, step: int) -> None:
    """After a plan, keep some notes of the later half of the run, so that the next plan remembers it."""
    notes = Notes.held_in(tuning)
    later = np.flatnonzero(notes.steps > step // 2)
    kept = later[:: math.ceil(len(later) / _OLD_NOTES)]
    for array in vars(notes).values():
        array[: len(kept)], array[len(kept) :] = array[kept], 0
