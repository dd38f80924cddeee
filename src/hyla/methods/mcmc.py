"""The interface of a method with Markov chains, whose runs can be spread, stopped and resumed."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from hyla.core.chain import Plan, Sampler
from hyla.core.description import Reference
from hyla.core.model import Model
from hyla.methods.method import Method
from hyla.methods.models import stored_model
from hyla.methods.outcome import Outcome
from hyla.posterior.presentation import counted
from hyla.posterior.run import Origin, Run

COUPLING = Reference(
    "Geyer 1991",
    "Geyer CJ (1991). Markov chain Monte Carlo maximum likelihood. Computing Science and Statistics: "
    "Proceedings of the 23rd Symposium on the Interface, 156-163.",
)


class McmcMethod(Method):
    length_option: ClassVar[Literal["draws", "generations"]]
    algorithm: ClassVar[str] = ""  # A paper names it so.

    @abstractmethod
    def sampler(self, origin: Origin, model: Model) -> Sampler:
        """It depends on nothing else, so it is the same in a new run, a resumed one and a worker."""

    @abstractmethod
    def steps_for(self, length: int, plan: Plan) -> int:
        """The steps that make a run of this length, which is counted in the units of `length_option`."""

    @abstractmethod
    def length_of(self, steps: int, plan: Plan) -> int:
        """The inverse of `steps_for`."""

    def thinned_plan(self, run: Run) -> Plan | None:
        """A plan that stores fewer of its steps, if this run should start again with one."""
        return None

    def write_files(self, outcome: Outcome, folder: Path) -> None:
        """Write what other programs expect to find beside a run."""

    def account(self, run: Run) -> str:
        parts = [
            counted(
                run.runs // run.pooled_trees, "independent run" if run.is_phylogeny or run.heats else "chain"
            )
        ]
        if run.heats:
            parts.append(f"of {len(run.heats[0])} Metropolis-coupled chains ({COUPLING})")
        if self.algorithm:
            parts.append(f"of {self.algorithm}")
        if run.pooled_trees > 1:
            parts.append("on each tree, all pooled with equal weights,")
        parts.append(
            f"for {counted(run.length * run.thin, 'generation' if run.is_phylogeny else 'iteration')},"
        )
        if run.thin > 1:
            parts.append(f"sampling every {run.thin:,},")
        return f"We ran {' '.join(parts)} with seed {run.origin.seed}."


@dataclass(frozen=True)
class SamplerMaker:
    """It travels to workers, so it holds a model's sources and not its machine code."""

    method: McmcMethod
    origin: Origin
    sources: Mapping[str, str]
    function: Model | None  # A Python function has no sources, so it travels itself.

    def __call__(self) -> Sampler:
        return self.method.sampler(self.origin, self.function or stored_model(self.origin, self.sources))
