"""The shape that NUTS, Metropolis and the tree sampler share, so that one runner drives them all."""

from dataclasses import dataclass
from typing import Literal, Protocol

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.variable import Variable


@dataclass(frozen=True)
class Plan:
    """How a job is laid out. Lengths count steps of one chain, from its start, tuning included."""

    runs: int  # independent: they share nothing, not even tuning
    tuning: int  # steps 1..tuning adapt the proposals; later steps never do
    steps: int  # where the job first stops
    max_steps: int  # above `steps`, the job is extended by halves until it converges or gets here
    thin: int = 1  # a draw is recorded after each step whose number is a multiple of this
    burnin: float = 0.0  # summaries drop the larger of this share of the draws and the tuning
    heats: int = 1  # coupled chains in each run
    temp: float | None = None  # heats are 1 / (1 + temp * i); None tunes the ladder
    swap_every: int = 1  # steps between rounds of swaps
    keeps_tuning: bool = False  # after step `tuning` too, as on each of the stepping stones
    restarts: int = 0  # how often a run may start again, if its warm-up missed a peak that another found
    records_chains: bool = False  # with each draw, which of the coupled chains made it
    cap: Literal["", "length", "storage"] = ""  # what set `max_steps`, unless the user did


@dataclass
class Rung:
    """A place on the ladder of heats, with all that belongs to the place and not to the chain on it."""

    heat: float
    tuning: Arrays  # step sizes, covariances and their accumulators; updated in place
    proposed: Floats  # for each of `Sampler.moves`, counted after tuning
    accepted: Floats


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
    """A method applied to a model: the maker of its chains."""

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
        """About the bytes that one chain needs."""

    @property
    def numbers_in_a_draw(self) -> int:
        """How many float64 a stored draw takes, with its tree if it has one."""

    def cancel(self, cancelled: bool = True) -> None:
        """Free any chain that is caught in a long loop of the user's program; `False` undoes it."""

    def sharing(self, threads: int) -> "Sampler":
        """The same, with up to this many threads at work on each chain. The draws do not change."""

    def starting_at(self, draw: Arrays) -> "Sampler":
        """The same, with every new chain at this stored draw, as far as a draw tells a chain's position."""

    def new_tuning(self) -> Arrays: ...

    def new_chain(self, stream: Stream, run: int = 0, attempt: int = 0) -> Chain:
        """A chain at the user's start for this run, or at one drawn from `stream`, which it keeps.

        `attempt` counts the times that the run has started again.
        """
