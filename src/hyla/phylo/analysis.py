"""What is to be sampled, whether a MrBayes block, a file of partitions or an option asked for it.

Taxa and sites are numbered from 0, as in the whole alignment, before any is deleted or excluded.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from hyla.core.tree import Tree
from hyla.phylo.clocks.kinds import Clock
from hyla.phylo.dating.settings import Dating
from hyla.phylo.parameters.priors import BranchPrior, GammaDirichlet
from hyla.phylo.run_options import RunOptions
from hyla.phylo.substitution.model import SubstitutionModel


@dataclass(frozen=True)
class Subset:
    """Sites of one data type under one model.

    Subsets share a parameter if `links` gives it the same number in both, and their models give it the same
    prior and meaning. The keys are MrBayes's (tratio, revmat, omega, statefreq, shape, pinvar, aamodel,
    ratemultiplier and brlens), and one that is absent has the number 0.
    """

    name: str
    sites: tuple[int, ...]  # those included; the two of a doublet, or the three of a codon, are adjacent
    model: SubstitutionModel
    links: Mapping[str, int] = field(default_factory=dict)
    ordered: frozenset[int] = frozenset()  # the morphological sites that change one step at a time
    branch_prior: BranchPrior = field(default_factory=GammaDirichlet)
    clock: Clock = field(default_factory=Clock)  # On a dated tree this replaces `branch_prior`.
    rate_weight: float | None = None  # in the Dirichlet prior of the rate multipliers; None fixes it at 1
    reports: frozenset[str] = frozenset()  # of ancstates, siterates, possel and siteomega


@dataclass(frozen=True)
class Constraint:
    """Some branch separates `inside` from `outside`; if it is negative, none does."""

    name: str
    kind: Literal["hard", "partial", "negative"]
    inside: frozenset[int]
    outside: frozenset[int]  # unless it is partial, all the other taxa
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class TreeSettings:
    """Trees have all the alignment's taxa, or else just those that are kept. They may be rooted."""

    constraints: tuple[Constraint, ...] = ()  # those enforced
    given: Tree | None = None  # Its lengths are NaN unless they are to be used.
    role: Literal["start", "fixed topology", "fixed lengths"] = "start"
    perturbations: int = 0  # of the starting tree, for each chain
    dating: Dating | None = None  # Without it the tree is unrooted.


@dataclass(frozen=True)
class Summaries:
    """How MrBayes's files are to be written."""

    name: str | None = None  # their stem, with no folder; by default the input file's name
    has_all_compatible: bool = False  # contype=allcompat
    is_simple: bool = False  # conformat=simple
    least_frequency: float = 0.1  # minpartfreq
    has_hpd: bool = True
    # The stems of sump's files and of sumt's, where `outputname` gives them their own.
    sump_name: str | None = None
    sumt_name: str | None = None


@dataclass(frozen=True)
class Analysis:
    subsets: tuple[Subset, ...]  # in MrBayes's order; one with no sites keeps its number
    origin: str = ""  # of the model, as in "from the MrBayes block"; empty if the user gave it
    deleted: frozenset[int] = frozenset()
    outgroup: int = 0
    has_outgroup: bool = False  # whether the user named it
    trees: TreeSettings = field(default_factory=TreeSettings)
    options: RunOptions = field(default_factory=RunOptions)
    summaries: Summaries = field(default_factory=Summaries)
    seed: int | None = None
    appends: bool = False  # whether it goes on with an earlier run of the same model
