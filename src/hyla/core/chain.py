"""The interface that NUTS, Metropolis and the tree sampler share, so that one runner drives them all."""

from dataclasses import dataclass
from typing import Literal, Protocol

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.variable import Variable

# Tuning whose name has this in it is not handed on from the unheated rung to the others.
UNHEATED = "unheated"


@dataclass(frozen=True)
class Plan:
    """How a job is laid out. Lengths count the steps of one chain from its start, tuning included.

    Attributes:
        runs: The number of independent runs. They share nothing, not even tuning.
        tuning: Steps 1 to `tuning` adapt the proposals, and later steps do not.
        steps: The step at which the job first stops.
        max_steps: If this is above `steps`, the job grows until it converges or reaches this step.
        thin: A draw is recorded after each step whose number is a multiple of this.
        burnin: Summaries drop this share of the draws, or the tuning if that is longer.
        heats: The number of Metropolis-coupled chains in each run.
        temp: Chain i has the heat 1 / (1 + temp * i). With None, the heats are tuned.
        swap_every: The number of steps between rounds of swaps.
        keeps_tuning: Whether tuning goes on after step `tuning`, as it does on each stepping stone.
        restarts: How often a run may start again, if its warm-up missed a peak that another run found.
        records_chains: Whether each draw records which of the coupled chains made it.
        cap: The limit that set `max_steps`. It is empty if the user set it.
        growth: The share by which the steps after tuning grow, each time that the job is extended.
        search: If this is not 0, the heated chains mostly rest. Up to this step they rest wholly, and the
            chains take turns at the unheated place, each from a new start, to find separate peaks.
        turn: The steps of each such turn. The first is twice as long.
    """

    runs: int
    tuning: int
    steps: int
    max_steps: int
    thin: int = 1
    burnin: float = 0.0
    heats: int = 1
    temp: float | None = None
    swap_every: int = 1
    keeps_tuning: bool = False
    restarts: int = 0
    records_chains: bool = False
    cap: Literal["", "length", "storage"] = ""
    growth: float = 0.5
    search: int = 0
    turn: int = 0

    def starts_a_turn(self, step: int) -> bool:
        """Whether the next chain takes the unheated place after this step."""
        return self.turn < step < self.search and step % self.turn == 0

    def is_climbing(self, step: int) -> bool:
        """Whether the round of swaps after this step lies in the first two thirds of a turn."""
        start = step - step % self.swap_every
        return 2 * self.turn <= start < self.search and 3 * (start % self.turn) < 2 * self.turn


@dataclass
class Rung:
    """One heat of a Metropolis-coupled run, with the tuning that stays there when chains swap heats."""

    heat: float
    tuning: Arrays  # It holds step sizes, covariances and their running sums, and is updated in place.
    proposed: Floats  # Each of `Sampler.moves` has a count, which starts after tuning.
    accepted: Floats
    is_hot: bool = False
    is_resting: bool = False  # The chain then counts its steps, and stays as it is. See `Plan.search`.


class Chain(Protocol):
    """One Markov chain on `base + heat * tempered`. It counts its own steps.

    Its path depends on its stream and on the rungs it is given, never on how its steps are cut into
    calls of `advance`.
    """

    @property
    def tempered(self) -> float:
        """The part of the log density that the heat multiplies, at the current state."""

    def advance(self, steps: int, rung: Rung, record: bool) -> Arrays:
        """Take steps without the GIL; return the draws that fell due, or none without `record`.

        Each array has a row per draw. "values" has the columns of `Sampler.variables`. Tree samplers
        add "parents" (int32) and "lengths" (float64), laid out as in `hyla.core.tree.Tree`.
        """

    def save(self) -> Arrays:
        """A copy of the whole state: the position, the random stream, and under "step" the count of steps."""

    def restore(self, state: Arrays) -> None: ...


class Sampler(Protocol):
    """A method applied to a model. It makes the chains."""

    @property
    def plan(self) -> Plan: ...

    @property
    def variables(self) -> tuple[Variable, ...]: ...

    @property
    def taxa(self) -> tuple[str, ...]:
        """The tips of the sampled trees, in the alignment's order; empty if there are no trees."""

    @property
    def moves(self) -> tuple[str, ...]:
        """The names of the proposals whose acceptance is counted."""

    @property
    def holds_gil(self) -> bool: ...

    @property
    def memory(self) -> int:
        """The approximate number of bytes that one chain needs."""

    @property
    def numbers_in_a_draw(self) -> int:
        """How many float64 a stored draw takes, with its tree if it has one."""

    def cancel(self, cancelled: bool = True) -> None:
        """Free any chain that is caught in a long loop of the user's program; `False` undoes it."""

    def sharing(self, threads: int) -> "Sampler":
        """A copy that puts up to this many threads to work on each chain. The draws do not change."""

    def starting_at(self, draw: Arrays) -> "Sampler":
        """A copy whose new chains start at this stored draw, as far as a draw determines a position."""

    def new_tuning(self) -> Arrays: ...

    def new_chain(self, stream: Stream, run: int = 0, attempt: int = 0) -> Chain:
        """A chain at the user's start for this run, or at one drawn from `stream`, which it keeps.

        `attempt` counts the times that the run has started again.
        """
