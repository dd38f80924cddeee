"""What the moves of a dated tree work on."""

from dataclasses import dataclass

from hyla.core.arrays import Floats, Ints
from hyla.core.jit import helper
from hyla.phylo.compiled.structs import Struct
from hyla.phylo.sampler import state as unrooted
from hyla.phylo.sampler.state import Density, State
from hyla.phylo.trees.rooted import children, is_tip, parent
from hyla.phylo.trees.topology import NO_NODE

MOVES = ("branch rate", *unrooted.MOVES[1:], "age", "age at fixed lengths", "sampled ancestor", "scaler")
RATE = unrooted.BRANCH
AGE, FREE_AGE, ANCESTOR, SCALER = range(len(unrooted.MOVES), len(MOVES))

STRICT, WHITE_NOISE, LOGNORMAL, AUTOCORRELATED = range(4)
# LEVEL is the uniform prior where only the root is dated.
LEVEL, UNIFORM, COALESCENT, BIRTH_DEATH, FOSSILIZED = range(5)


@dataclass(eq=False)
class Nodes(Struct):
    """What a move may change at each node, besides its links and its lengths."""

    ages: Floats
    is_ancestor: Ints  # of tips. A sampled ancestor has its parent's age, and no branch.
    # (clock, node): the log of the branch's length; on an autocorrelated clock, of the rate at the node.
    logs: Floats
    # The node's parts of the log prior.
    age_terms: Floats
    rate_terms: Floats


@dataclass(eq=False)
class Clocks(Struct):
    """Each has a set of branch lengths."""

    rate: int  # the row of the rate that they share
    kinds: Ints
    variances: Ints  # rows
    is_relaxed: int  # any of them
    is_independent: int  # all of them: then the ages play no part in the likelihood


@dataclass(eq=False)
class Epochs(Struct):
    """Spans of time in which the rates of birth, death and fossilization are constant, the latest first."""

    count: int
    starts: Floats  # the youngest age in each
    rows: Ints  # three for each: net speciation, relative extinction and relative fossilization
    # Filled by `set_epochs`.
    birth: Floats
    log_birth: Floats
    sampling: Floats
    speed: Floats
    speed_less_growth: Floats
    speed_plus_growth: Floats
    survival: Floats  # at the start
    log_flow: Floats


@dataclass(eq=False)
class TreePrior(Struct):
    kind: int
    calibrations: tuple[Density, ...]  # for each node
    is_dated: Ints
    is_fixed: Ints
    # A constrained node keeps its number, and every node its nearest such ancestor, whatever the moves do.
    is_locked: Ints
    homes: Ints
    regions: Ints  # the nearest dated ancestor, or the root
    region_tips: Ints  # for each such node, the tips and dated nodes of which it is that

    epochs: Epochs
    sampled: float  # the chance that a living species is in the tree
    unsampled: float  # under diversified sampling, the number that are not
    has_cut: int  # whether the first epoch is the one without fossils that diversified sampling brings
    removes: int  # whether a fossil ends its lineage
    population: int  # a row
    copies: float  # of a gene, in each member of the population

    shared_term: float  # the part of the log prior that belongs to no one node
    # Work space.
    by_age: Ints
    lineages: Ints
    tips_seen: Ints


@dataclass(eq=False)
class Journal(Struct):
    """What the move in hand has touched, and how to put it back."""

    count: int
    touched: Ints
    marks: Ints  # for each node, the terms that are out of date
    nodes: Nodes
    across: Ints
    lengths: Floats  # (clock, node)
    row_count: int
    rows: Ints
    values: Floats
    shared_term: float
    has_new_epochs: int
    has_new_links: int
    has_new_lengths: Ints  # for each clock


@dataclass(eq=False)
class Scaler(Struct):
    """`dating.scalers.Scaler`, for kernels."""

    count: int
    rows: Ints
    powers: Floats
    is_share: Ints
    gaps: float
    shifts: Floats  # for each clock
    carries: Ints
    changes_ages: int
    changes_rates: int
    keeps_lengths: int
    tries: int


@dataclass(eq=False)
class DatedState(State):
    """Messages are brought up to date only when a likelihood is wanted: see `staleness`."""

    nodes: Nodes
    clocks: Clocks
    tree_prior: TreePrior
    journal: Journal
    is_stale: Ints  # (clock, node)
    scalers: tuple[Scaler, ...]  # the first stretches the tree for the moves of blocks
    scaler_count: int
    first_width: int  # in `Proposals.widths`, of those that only dated trees have
    # Triples of what is worked out for a draw, its row, and a node.
    derived: Ints
    derived_count: int
    clade: Ints  # work space


@helper
def ancestor_at(state: DatedState, node: int) -> int:
    """The sampled ancestor that hangs from a node, or NO_NODE."""
    if is_tip(state.tree, node):
        return NO_NODE
    left, right = children(state.tree, node)
    return left if state.nodes.is_ancestor[left] else right if state.nodes.is_ancestor[right] else NO_NODE


@helper
def duration(state: DatedState, node: int) -> float:
    return state.nodes.ages[parent(state.tree, node)] - state.nodes.ages[node]


@helper
def oldest_child(state: DatedState, node: int) -> float:
    left, right = children(state.tree, node)
    return max(state.nodes.ages[left], state.nodes.ages[right])
