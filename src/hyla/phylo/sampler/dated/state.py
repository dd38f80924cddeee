"""What the moves of a dated tree work on."""

from dataclasses import dataclass

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.dating.model import Derived
from hyla.phylo.parameters.priors import Terms
from hyla.phylo.sampler import state as unrooted
from hyla.phylo.sampler.state import State
from hyla.phylo.tree_priors.compiled import CompiledPrior
from hyla.phylo.trees.time_tree import TimeTree, ancestor_at
from hyla.phylo.trees.topology import NO_NODE

MOVES = (
    "branch rate",
    *unrooted.MOVES[1:],
    "age",
    "age at fixed lengths",
    "sampled ancestor",
    "scaler",
    "cluster of ages",
)
RATE = unrooted.BRANCH
AGE, FREE_AGE, ANCESTOR, SCALER, CLUSTER = range(len(unrooted.MOVES), len(MOVES))


@dataclass(eq=False)
class Clocks(Struct):
    """Each clock has a set of branch lengths.

    Attributes:
        rate: The row of the rate that the clocks share.
        variances: The row of each clock's variance.
        is_relaxed: Whether any clock is relaxed.
        is_independent: Whether all clocks have independent rates. The ages then play no part in the
            likelihood.
    """

    rate: int
    distributions: Ints
    variances: Ints
    is_relaxed: int
    is_independent: int


@dataclass(eq=False)
class CompiledScaler(Struct):
    """`moves.dated.scalers.Scaler`, for kernels."""

    count: int
    rows: Ints
    powers: Floats
    is_share: Ints
    gaps: float
    shifts: Floats  # Each clock has one.
    carries: Ints
    changes_ages: int
    changes_rates: int
    keeps_lengths: int
    tries: int


@dataclass(eq=False)
class DatedState(State, TimeTree):
    """Messages are brought up to date only when a likelihood is wanted: see `likelihood.stale_messages`.

    Attributes:
        shared_term: The part of the tree prior that belongs to no one node.
        calibrations: The prior of the age of each node that is dated.
        is_stale: Whether each message is out of date, shaped (clock, node).
        set_aside: The places in `is_stale` of the messages that the current move has made stale. If there is
            room, their old values are in the spare buffers, in this order.
        scalers: The moves that scale. The first one stretches the tree for the moves of parameter blocks.
        first_width: Where the widths that only dated trees have start in `Proposals.widths`.
        clade: Work space for the nodes of a clade.
        stems: Work space for an SPR, shaped (branch, 2).
    """

    clocks: Clocks
    tree_prior: CompiledPrior
    shared_term: float
    has_sampled_ancestors: int
    calibrations: tuple[Terms, ...]
    is_fixed: Ints
    # A constrained node keeps its number, and every node its nearest such ancestor, whatever the moves do.
    is_locked: Ints
    locked_above: Ints
    is_stale: Ints
    set_aside: Ints
    set_aside_count: int
    scalers: tuple[CompiledScaler, ...]
    scaler_count: int
    first_width: int
    derived: tuple[Derived, ...]
    derived_count: int
    clade: Ints
    stems: Floats


@helper
def has_free_age(state: DatedState, node: int) -> bool:
    """The parent of a sampled ancestor moves with it, and not by itself."""
    return not state.is_fixed[node] and ancestor_at(state, node) == NO_NODE
