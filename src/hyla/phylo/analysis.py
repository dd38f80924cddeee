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

    Attributes:
        sites: The sites that are included. The two of a doublet, or the three of a codon, are adjacent.
        ordered: The morphological sites that change one step at a time.
        clock: On a dated tree this replaces `branch_prior`.
        rate_weight: Its weight in the Dirichlet prior of the rate multipliers. None fixes its multiplier at
            1.
        reports: Which of MrBayes's ancstates, siterates, possel and siteomega are reported.
    """

    name: str
    sites: tuple[int, ...]
    model: SubstitutionModel
    links: Mapping[str, int] = field(default_factory=dict)
    ordered: frozenset[int] = frozenset()
    branch_prior: BranchPrior = field(default_factory=GammaDirichlet)
    clock: Clock = field(default_factory=Clock)
    rate_weight: float | None = None
    reports: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Constraint:
    """Some branch separates `inside` from `outside`; if it is negative, none does."""

    name: str
    kind: Literal["hard", "partial", "negative"]
    inside: frozenset[int]
    outside: frozenset[int]  # These are all the other taxa, unless the constraint is partial.
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class TreeSettings:
    """Trees have all the alignment's taxa, or else just those that are kept. They may be rooted.

    Attributes:
        constraints: The constraints that are enforced.
        given: The user's tree. Its lengths are NaN unless they are to be used.
        perturbations: How many branches of the starting tree each chain resolves anew, at random.
        dating: The settings of a dated tree. Without them the tree is unrooted.
    """

    constraints: tuple[Constraint, ...] = ()
    given: Tree | None = None
    role: Literal["start", "fixed topology", "fixed lengths"] = "start"
    perturbations: int = 0
    dating: Dating | None = None


@dataclass(frozen=True)
class Summaries:
    """How MrBayes's files are to be written.

    Attributes:
        name: The stem of the files' names, with no folder. By default it is the input file's name.
        has_all_compatible: Whether the consensus has all compatible splits, as with `contype=allcompat`.
        is_simple: Whether the consensus is written in the simple format, as with `conformat=simple`.
        least_frequency: The least frequency of a split that is listed, which is MrBayes's `minpartfreq`.
        sump_name: The stem of the files of `sump`, if `outputname` gives them their own.
        sumt_name: The stem of the files of `sumt`, if `outputname` gives them their own.
    """

    name: str | None = None
    has_all_compatible: bool = False
    is_simple: bool = False
    least_frequency: float = 0.1
    has_hpd: bool = True
    sump_name: str | None = None
    sumt_name: str | None = None


@dataclass(frozen=True)
class Analysis:
    """The model, the tree and the run of one analysis.

    Attributes:
        subsets: The subsets, in MrBayes's order. One with no sites keeps its number.
        origin: Where the model came from, such as "from the MrBayes block". It is empty if the user gave it.
        has_outgroup: Whether the user named the outgroup.
        appends: Whether it continues an earlier run of the same model.
    """

    subsets: tuple[Subset, ...]
    origin: str = ""
    deleted: frozenset[int] = frozenset()
    outgroup: int = 0
    has_outgroup: bool = False
    trees: TreeSettings = field(default_factory=TreeSettings)
    options: RunOptions = field(default_factory=RunOptions)
    summaries: Summaries = field(default_factory=Summaries)
    seed: int | None = None
    appends: bool = False
