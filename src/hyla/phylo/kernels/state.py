"""What the moves work on: a chain's state, its prior, its mix of moves, and the rung that it stands on."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from hyla.core.arrays import Floats, Ints, Stream
from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.kernels.partition import Partition
from hyla.phylo.kernels.structs import Struct
from hyla.phylo.kernels.topology import Topology
from hyla.phylo.priors import Terms

MOVES = ("branch length", "NNI", "SPR", "one parameter", "joint walk", "joint leap")
BRANCH, NNI, SPR, SINGLE, WALK, LEAP = range(len(MOVES))


@dataclass(eq=False)
class Density(Struct):
    """`priors.Terms`, for kernels."""

    constant: float
    power: float
    rate: float
    tail: float
    head: float
    lower: float
    upper: float

    @classmethod
    def of(cls, terms: Terms) -> "Density":
        return cls(**asdict(terms))


@helper
def log_density(density: Density, x: float) -> float:
    if not density.lower <= x <= density.upper:
        return -math.inf
    value = density.constant - density.rate * x
    if density.power:
        value += density.power * math.log(x)
    if density.tail:
        value -= density.tail * math.log1p(x)
    return value


@dataclass(eq=False)
class Priors(Struct):
    topology: float  # the log probability of each
    internal: Density
    external: Density
    rows: tuple[Density, ...]  # for each row of the parameter table, the tree length's included
    row_count: int
    free: Ints
    free_count: int
    simplex_starts: Ints  # for each row, the extent of its simplex; empty for a scalar
    simplex_stops: Ints


@dataclass(eq=False)
class Schedule(Struct):
    branch: float  # the chance of each tree move at a step
    nni: float
    spr: float
    period: int  # steps between rounds of parameter moves
    proposals: int  # in such a round
    single: float  # the chances of the parameter moves, once joint proposals are fitted; the rest are leaps
    walk: float
    tuning: int
    thin: int


@dataclass(eq=False)
class State(Struct):
    """Between moves, every node but the focal edge's two has a message that is up to date."""

    stream: Stream
    step: int
    tree: Topology
    values: Floats  # of the parameter table
    log_likelihood: float
    heat: float

    partitions: tuple[Partition, ...]
    partition_count: int  # 0 leaves the data out
    priors: Priors
    schedule: Schedule

    # Work space.
    saved_values: Floats
    saved_lengths: Floats
    standardised: Floats
    path: Ints


@dataclass(eq=False)
class Proposals(Struct):
    """A rung's arrays, for kernels. `hyla.phylo.tuning` says what they hold."""

    widths: Floats
    tries: Floats
    history: Floats
    dimension: Ints
    coordinates: Ints
    remainders: Ints
    powers: Floats
    centre: Floats
    factor: Floats
    proposed: Floats
    accepted: Floats


@helper
def accepts(state: State, log_likelihood: float, log_other_ratios: float) -> bool:
    """The Metropolis-Hastings test, which also takes the new likelihood on. A NaN is rejected."""
    log_ratio = state.heat * (log_likelihood - state.log_likelihood) + log_other_ratios
    if log_ratio >= 0.0 or math.log(uniform(state.stream)) < log_ratio:
        state.log_likelihood = log_likelihood
        return True
    return False


@helper
def count(state: State, proposals: Proposals, move: int, accepted: bool) -> None:
    if state.step > state.schedule.tuning:
        proposals.proposed[move] += 1.0
        proposals.accepted[move] += accepted


@helper
def adapt(state: State, proposals: Proposals, width: int, accepted: bool, goal: float, widest: float) -> None:
    """During tuning, nudge a width towards the acceptance rate `goal` (Robbins and Monro 1951)."""
    if state.step <= state.schedule.tuning:
        proposals.tries[width] += 1.0
        nudge = math.exp((accepted - goal) / math.sqrt(proposals.tries[width]))
        proposals.widths[width] = min(proposals.widths[width] * nudge, widest)


@helper
def bactrian(stream: Stream) -> float:
    """A symmetric step of about 1 that is never small, and so wastes none (Yang and Rodriguez 2013)."""
    step = 2.0 * uniform(stream) - 1.0
    return step + np.copysign(0.5, step)
