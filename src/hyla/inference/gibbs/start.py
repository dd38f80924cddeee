"""A start at which both the continuous and the discrete unknowns are possible."""

from collections.abc import Callable

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.discrete import MixedTarget
from hyla.core.target import Init
from hyla.inference.start import Evaluator, candidate_starts

# Each try is many sweeps, so there are fewer than for continuous unknowns alone.
_EVERY = 5
_LARGEST_START = 1e6  # A vague prior can give a value from which warm-up would not come back.


def find_mixed_start(
    target: MixedTarget,
    evaluate: Evaluator,
    init: Init,
    random: np.random.Generator,
    converted: Callable[[Floats], Floats] = np.copy,
) -> tuple[Floats, Floats]:
    """A position, and a workspace of the discrete updates. `evaluate` takes `converted` positions."""
    updates, given = target.discrete_updates, target.discrete_start(init)
    workspace, tried = updates.new_workspace(), []
    for number, position in enumerate(candidate_starts(target, init, random)):
        if number % _EVERY:
            continue
        values = given
        # Draws of the prior spread the chains out, so that they disagree if they are stuck.
        if number // _EVERY % 2 == 0:
            drawn = target.discrete_from_prior(position, random.bit_generator.random_raw(4))
            values = np.where(np.isnan(given) & (np.abs(drawn) < _LARGEST_START), drawn, given)
        is_possible = updates.start(position, values, random, workspace)
        target.discrete_in(evaluate.density, evaluate.workspace)[:] = updates.values_in(workspace)
        if is_possible and evaluate(converted(position))[0] > -np.inf:
            return position, workspace
        tried.append((position, updates.values_in(workspace).copy()))
    raise target.blame_discrete(*tried[0])
