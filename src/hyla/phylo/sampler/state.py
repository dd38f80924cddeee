"""What the moves work on: a chain's state, its prior, its mix of moves, and the proposals of its heat."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hyla.core.arrays import Floats, Ints, Stream
from hyla.core.jit import helper
from hyla.core.stream import uniform
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.likelihood.compiled_shard import CompiledShard
from hyla.phylo.likelihood.thread_group import ThreadGroup
from hyla.phylo.parameters.priors import Terms
from hyla.phylo.parameters.table import Coupling
from hyla.phylo.regions.clades import Clades
from hyla.phylo.regions.plan import RegionPlan
from hyla.phylo.trees.constraint_bits import ConstraintBits
from hyla.phylo.trees.topology import Topology

if TYPE_CHECKING:  # The sampler need not be compiled again when only the mix's numbers change.
    from hyla.phylo.target import MoveMix

MOVES = (
    "branch length",
    "NNI",
    "SPR",
    "one parameter",
    "joint walk",
    "joint leap",
    "model jump",
    "region jump",
    "rogue SPR",
)
BRANCH, NNI, SPR, SINGLE, WALK, LEAP, JUMP, REGION_JUMP, ROGUE_SPR = range(len(MOVES))


# This is a judgement for steps in one dimension: wider steps go further, but more of them are wasted.
ACCEPTANCE_GOAL = 0.35
# To an SPR, places that cost this many steps of parsimony more than the best are all alike.
MOST_STEPS = 24


@helper
def log_density(density: Terms, x: float) -> float:
    if not density.lower <= x <= density.upper:
        return -math.inf
    x -= density.offset
    value = density.constant - density.rate * x
    if density.square:
        value -= density.square * (x - density.centre) ** 2
    if density.log_square:
        value -= density.log_square * (math.log(x) - density.centre) ** 2
    if density.power:
        value += density.power * math.log(x)
    if density.tail:
        value -= density.tail * math.log1p(x)
    if density.head:
        value += density.head * math.log1p(-x)
    return value


@dataclass(eq=False)
class Priors(Struct):
    """The priors of the topology, the branch lengths and the rows of the parameter table.

    Attributes:
        topology: The log probability of each unrooted topology.
        internal: The prior of an internal branch, for each set of branch lengths.
        rows: The prior of each row.
        simplex_starts: Where each row's simplex starts. For a scalar it stops there too.
        scales: For each row, the row that multiplies it while it is moved.
        units: The unit in which each row is reported.
        recorded: The rows that a draw holds.
    """

    topology: float
    internal: tuple[Terms, ...]
    external: tuple[Terms, ...]
    rows: tuple[Terms, ...]
    simplex_starts: Ints
    simplex_stops: Ints
    scales: Ints
    units: Floats
    recorded: Ints
    recorded_count: int


@dataclass(eq=False)
class ShardList(Struct):
    """Some of the shards of the data."""

    shards: tuple[CompiledShard, ...]
    count: int


@dataclass(eq=False)
class CompiledBlock(Struct):
    """`parameters.blocks.ParameterBlock`, for kernels.

    Attributes:
        rows: The rows that are moved, and then any others that change with them.
        first_set: The first of the sets of branch lengths that it stretches, which stop before `last_set`.
        jumps: Whether it moves between models, whose prior is its first coupling.
        proposals: The number of its proposals in a round.
        first_coordinate: Where its fit starts in the arrays of `Proposals`.
    """

    number: int
    affected: ShardList
    rows: Ints
    moved: int
    changed: int
    couplings: tuple[Coupling, ...]
    coupling_count: int
    first_set: int
    last_set: int
    first_rate: int
    last_rate: int
    jumps: int
    proposals: int
    first_coordinate: int
    first_factor: int


@dataclass(eq=False)
class Schedule(Struct):
    thin: int
    tour: int
    search: int  # This is the last step of the search for islands.
    frozen_to: int  # Up to this step, a new start climbs with the substitution parameters held still.
    tuning: int  # Moves are counted, and stones weighed, after this step.
    adapting_to: int
    noted_from: int  # The history holds the steps after this one, up to `noted_to`.
    noted_to: int
    gap: float  # A stepping stone weighs each step by this power of the likelihood. Otherwise it is NaN.


@dataclass(eq=False)
class State(Struct):
    """Between moves, every node but the focal edge's two has a message that is up to date.

    Attributes:
        values: The values of the parameter table.
        is_assigned: Whether the sites have categories, as in `likelihood.categories`. The likelihoods are
            then those given the categories.
        keeps_only_ends: Whether only the messages that meet at the focal edge are kept. That is enough for
            moving the parameters, and for assigning the categories.
        has_rogue: Whether the subtree in hand is taken for a rogue, which an SPR moves off its plateau.
        buffers: The `buffers` of the shards, for each set of branch lengths.
        by_set: The shards of each set of branch lengths.
        guides: Pairs of addresses, each of `add_regraft_costs` and of the state sets that it takes.
    """

    stream: Stream
    step: int
    tree: Topology
    values: Floats
    log_likelihood: float
    heat: float
    is_assigned: int
    keeps_only_ends: int
    has_rogue: int
    buffers: Ints

    everything: CompiledBlock
    by_set: tuple[ShardList, ...]
    blocks: tuple[CompiledBlock, ...]
    block_count: int
    guides: Ints
    guide_count: int
    constraints: ConstraintBits
    priors: Priors
    mix: "MoveMix"
    schedule: Schedule
    thread_group: ThreadGroup

    # The rest is work space.
    clades: Clades
    saved_values: Floats
    saved_lengths: Floats
    standardised: Floats
    step_weights: Floats
    path: Ints
    groups: Ints


@dataclass(eq=False)
class Proposals(Struct):
    """The arrays of one heat, for kernels. `tuning.new_tuning` says what they hold."""

    widths: Floats
    tries: Floats
    attempts: Floats
    successes: Floats
    history: Floats
    dimensions: Ints
    coordinates: Ints
    remainders: Ints
    powers: Floats
    centre: Floats
    factor: Floats
    stone: Floats
    block_efforts: Floats
    block_travel: Floats
    regions: RegionPlan
    proposed: Floats
    accepted: Floats


@helper
def keep_proposed(state: State, selection: ShardList) -> None:
    """Make the likelihoods that were last proposed those of the state."""
    for number in range(selection.count):
        selection.shards[number].log_likelihood = selection.shards[number].proposed
    whole, total = state.everything.affected, 0.0
    for number in range(whole.count):
        total += whole.shards[number].log_likelihood
    state.log_likelihood = total


@helper
def accepts(state: State, selection: ShardList, gain: float, log_other_ratios: float) -> bool:
    """The Metropolis-Hastings test, which keeps the new likelihood if it passes. A NaN is rejected."""
    log_ratio = state.heat * gain + log_other_ratios
    if log_ratio >= 0.0 or math.log(uniform(state.stream)) < log_ratio:
        keep_proposed(state, selection)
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
    if state.step <= state.schedule.adapting_to:
        proposals.tries[width] += 1.0
        nudge = math.exp((accepted - goal) / math.sqrt(proposals.tries[width]))
        proposals.widths[width] = min(proposals.widths[width] * nudge, widest)


@helper
def bactrian(stream: Stream) -> float:
    """A symmetric step of about 1 that is never small, and so wastes none (Yang and Rodriguez 2013)."""
    step = 2.0 * uniform(stream) - 1.0
    return step + np.copysign(0.5, step)
