"""What both birth-death priors share: the process in epochs (Stadler 2010; Gavryushkina et al. 2014).

A lineage's *survival* u is the chance that it has a sampled descendant: u' = psi + (lambda - mu - psi) u -
lambda u². The density that it runs from one age to a younger one, and nothing else of it is sampled, is a
ratio of *flows*. Both are written as sums of positive terms, which stay accurate however few are sampled.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper, kernel
from hyla.phylo.compiled.structs import ints
from hyla.phylo.parameters.table import ZERO
from hyla.phylo.tree_priors.prior import Parameter, Rows
from hyla.phylo.trees.time_tree import TimeTree

Sampling: TypeAlias = Literal["random", "diversity", "fossiltip"]

_LOG_4 = math.log(4.0)
_CUT = 0.95  # As in MrBayes, fossils stop at this share of the youngest age that the tree has.


@dataclass(eq=False)
class Epochs(TimeTree):
    """Spans of time in which the rates of birth, death and fossilization are constant, the latest first.

    Attributes:
        starts: The youngest age in each epoch.
        rows: Three rows for each epoch: net speciation, relative extinction and relative fossilization.
        sampled: The chance that a living species is in the tree.
        unsampled: The number of living species that diversified sampling leaves out of the tree.
        has_cut: Whether the first epoch is the one without fossils that diversified sampling brings.
        removes: Whether a fossil ends its lineage.
        survival: The survival at the start of each epoch.
    """

    count: int
    starts: Floats
    rows: Ints
    sampled: float
    unsampled: float
    has_cut: int
    removes: int
    # `refresh` fills these.
    birth: Floats
    log_birth: Floats
    sampling: Floats
    speed: Floats
    speed_less_growth: Floats
    speed_plus_growth: Floats
    survival: Floats
    log_flow: Floats

    @classmethod
    def of(
        cls, tree: TimeTree, parameters: Sequence[Parameter], rows: Rows, sampling: Sampling, share: float
    ) -> Self:
        """A process without the third parameter, the relative fossilization, leaves no fossils."""
        starts, table = sorted({0.0}.union(*(each.shifts for each in parameters))), []
        for start in starts:
            own = [rows[each.name][sum(shift > start for shift in each.shifts)] for each in parameters]
            table.append([*own, ZERO][:3])
        if has_cut := sampling == "diversity" and len(parameters) == 3:
            starts, table = [0.0, *starts], [[*table[0][:2], ZERO], *table]
        living = np.count_nonzero(tree.is_dated[: tree.tree.taxa - 1] == 0)
        counts = (1.0, math.floor(living / share + 0.5) - living) if sampling == "diversity" else (share, 0)
        settings = len(starts), np.array(starts), ints(table), *counts, has_cut, sampling == "fossiltip"
        return cls.extending(tree, *settings, *np.zeros((8, len(starts))))


@helper
def epoch_of(epochs: Epochs, age: float) -> int:
    epoch = epochs.count - 1
    while epoch > 0 and age <= epochs.starts[epoch]:
        epoch -= 1
    return epoch


@helper
def _solution(epochs: Epochs, epoch: int, age: float) -> tuple[float, float, float]:
    """How much of the start's influence is lost, what is left, and the denominator of both solutions."""
    lost = -math.expm1(epochs.speed[epoch] * (epochs.starts[epoch] - age))
    left = 1.0 - lost if lost < 0.99 else math.exp(epochs.speed[epoch] * (epochs.starts[epoch] - age))
    weight = epochs.speed_less_growth[epoch] + 2.0 * epochs.birth[epoch] * epochs.survival[epoch]
    return lost, left, weight * lost + 2.0 * epochs.speed[epoch] * left


@helper
def survival(epochs: Epochs, epoch: int, age: float) -> float:
    lost, left, denominator = _solution(epochs, epoch, age)
    kept = epochs.speed_plus_growth[epoch] * lost + 2.0 * epochs.speed[epoch] * left
    return (epochs.survival[epoch] * kept + 2.0 * epochs.sampling[epoch] * lost) / denominator


@helper
def log_flow(epochs: Epochs, epoch: int, age: float) -> float:
    speed, denominator = epochs.speed[epoch], _solution(epochs, epoch, age)[2]
    decay = speed * (age - epochs.starts[epoch])
    return epochs.log_flow[epoch] + _LOG_4 - decay + 2.0 * math.log(speed / denominator)


@helper
def log_forks_until(epochs: Epochs, age: float) -> float:
    """In a first epoch with no fossils: the integral of the density of a fork's age, up to a constant."""
    lost, _, denominator = _solution(epochs, 0, age)
    return math.log(2.0 * epochs.birth[0] * epochs.survival[0] * lost / denominator)


@helper
def _youngest(state: TimeTree) -> float:
    """The least age of a fossil or an inner node."""
    least = math.inf
    for node in range(state.tree.nodes):
        if state.nodes.ages[node] > 0.0:
            least = min(least, state.nodes.ages[node])
    return least


@kernel
def unsampled_term(epochs: Epochs) -> float:
    """The species that were left out all split off after the forks in the tree (Höhna et al. 2011)."""
    youngest = epochs.starts[1] if epochs.has_cut else _youngest(epochs)
    return epochs.unsampled * log_forks_until(epochs, youngest)


@kernel
def refresh(epochs: Epochs, has_new_parameters: int) -> float:
    """Work out the rates from MrBayes's parameters: lambda - mu, mu / lambda and psi / (mu + psi)."""
    if epochs.has_cut:  # The cut moves with the youngest node (Zhang et al. 2016).
        cut = _CUT * min(_youngest(epochs), epochs.starts[2] if epochs.count > 2 else math.inf)
        has_new_parameters |= cut != epochs.starts[1]
        epochs.starts[1] = cut
    if not has_new_parameters:
        return 0.0
    epochs.survival[0], epochs.log_flow[0] = epochs.sampled, 0.0
    for epoch in range(epochs.count):
        net, turnover = epochs.values[epochs.rows[3 * epoch]], epochs.values[epochs.rows[3 * epoch + 1]]
        share = epochs.values[epochs.rows[3 * epoch + 2]]
        birth = net / (1.0 - turnover)
        # Where a fossil ends its lineage, it counts as a death in the first two.
        sampling = birth * turnover * (share if epochs.removes else share / (1.0 - share))
        growth = net if epochs.removes else net - sampling
        speed = math.sqrt(growth**2 + 4.0 * birth * sampling)
        larger = speed + abs(growth)
        smaller = 4.0 * birth * sampling / larger
        epochs.birth[epoch], epochs.log_birth[epoch] = birth, math.log(birth)
        epochs.sampling[epoch], epochs.speed[epoch] = sampling, speed
        epochs.speed_less_growth[epoch] = smaller if growth > 0.0 else larger
        epochs.speed_plus_growth[epoch] = larger if growth > 0.0 else smaller
        if epoch:
            epochs.survival[epoch] = survival(epochs, epoch - 1, epochs.starts[epoch])
            epochs.log_flow[epoch] = log_flow(epochs, epoch - 1, epochs.starts[epoch])
    return 1.0
