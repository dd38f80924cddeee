"""A phylogenetic model: an alignment, models of substitution for its subsets, and priors."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.chain import Plan
from hyla.core.description import Description
from hyla.core.errors import InputError, suggest
from hyla.core.model import Model
from hyla.core.problem import Problem
from hyla.core.tree import Tree
from hyla.formats.cells import tidy
from hyla.formats.newick import parse_newick
from hyla.phylo.analysis import Analysis, Subset
from hyla.phylo.assembly import assemble
from hyla.phylo.clocks.kinds import Clock
from hyla.phylo.dating.describe import for_summaries
from hyla.phylo.describe import describe
from hyla.phylo.input import notation
from hyla.phylo.input.dating_options import Dates, DatingOptions
from hyla.phylo.input.files import OPTIONS_FILE, StoredFiles
from hyla.phylo.input.reading import Input, read_input
from hyla.phylo.likelihood import pruning
from hyla.phylo.parameters.table import TREE_LENGTH
from hyla.phylo.reports import Reports
from hyla.phylo.run_options import RunOptions
from hyla.phylo.sampler.planning import make_plan, make_stones
from hyla.phylo.sampler.stones import Stones
from hyla.phylo.substitution import protein
from hyla.phylo.target import MoveMix, TreeTarget

if TYPE_CHECKING:
    from hyla.phylo.sampler.sampler import TreeSampler

_log = logging.getLogger("hyla")


def _merged(analyses: Sequence[Analysis]) -> list[Analysis]:
    """An `mcmc append=yes` after one of the same model makes one longer run of the two."""
    found: list[Analysis] = []
    for each in analyses:
        can_merge = found and each.appends and not (each.options.stones or found[-1].options.stones)
        last = found[-1] if can_merge else None
        if last and (last.subsets, last.deleted, last.trees) == (each.subsets, each.deleted, each.trees):
            found[-1] = replace(each, appends=last.appends, seed=last.seed)
        else:
            found.append(each)
    return found


class PhyloModel(Model):
    """An alignment under models of substitution, with MrBayes's priors.

    The tree is unrooted, unless `dates` or any option after it is given, or a MrBayes block sets a clock.
    Each option overrides the block. Give the model to `hyla.sample` to infer the tree.

    Args:
        alignment: A NEXUS, FASTA or PHYLIP file, or a mapping from name to sequence.
        model: The model of substitution in IQ-TREE's notation, such as "GTR+I+G" or "HKY{8}+G4{0.6}". Braces
            fix a value, and the rest is estimated. By default the file's MrBayes block is obeyed or, if there
            is none, the type of the data chooses.
        outgroup: The taxon from which an unrooted tree is drawn, which does not change the posterior. On a
            dated tree it is the sister of all the other taxa.
        partitions: A file that divides the sites into subsets, in RAxML's or in NEXUS notation.
        clades: For each name, all the members of a group that every tree must have.
        dates: A table of sampling dates or of fossils' ages, or a mapping from name to date.
        calibrations: For "root", a clade or a taxon, the prior of its age, such as "uniform(60, 70)".
        clock: "strict", "iln", "igr", "wn" or "tk02". The default is "strict" with sampling dates, and
            otherwise "iln".
        clock_rate: Substitutions per site and unit of time, as a number or as a prior such as
            "lognormal(-7, 1)". By default it is estimated, or is 1 if nothing is dated.
        tree_prior: One of the names that `hyla phylo --help` lists. The default is "coalescent" with sampling
            dates, "fossilization" with fossils, and otherwise "birthdeath".
        sampleprob: The share of the living species that are in the tree. The default is 1.
        date_column: The heading or number of the table's column of dates. The two ends of a range are given
            as "min_age:max_age". By default Hyla finds the column.
        name_column: The heading or number of the table's column of names.

    Examples:
        >>> model = hyla.PhyloModel("outbreak.fasta", "HKY", dates="outbreak_dates.csv")
        >>> len(model.taxa)
        20
        >>> print(model.describe().splitlines()[1].split())
        ['Model:', 'HKY']
    """

    kind = "trees"

    def __init__(
        self,
        alignment: str | PathLike[str] | Mapping[str, str],
        model: str | None = None,
        outgroup: str | None = None,
        partitions: str | PathLike[str] | None = None,
        *,
        clades: Mapping[str, Sequence[str]] | None = None,
        dates: Dates | None = None,
        calibrations: Mapping[str, str] | None = None,
        clock: str | None = None,
        clock_rate: str | float | None = None,
        tree_prior: str | None = None,
        sampleprob: float | None = None,
        date_column: str | None = None,
        name_column: str | None = None,
    ) -> None:
        members = {name: own if isinstance(own, str) else list(own) for name, own in (clades or {}).items()}
        rate = None if clock_rate is None else str(clock_rate)
        columns = (None if each is None else tidy(str(each)) for each in (date_column, name_column))
        dating = DatingOptions(
            None, members, dict(calibrations or {}), clock, rate, tree_prior, sampleprob, *columns
        )
        given = read_input(alignment, model, outgroup, partitions, dating=dating, dates=dates)
        self._assemble(given, model, outgroup, notation.VERSION)
        notes = [*given.notes, *(note for each in self._assemblies for note in each.notes)]
        for note in dict.fromkeys(notes):
            _log.warning("%s", note)

    def _assemble(self, given: Input, model: str | None, outgroup: str | None, version: int) -> None:
        self._input, self.name = given, Path(given.file).stem if given.file else "alignment"
        self._given: dict[str, Any] = {"files": given.order, "model": model, "outgroup": outgroup}
        self._given |= {"partitions": given.partitions, "notation": version}
        self._given["dating"] = asdict(given.dating) if given.dating != DatingOptions() else None
        self._assemblies = [assemble(given.alignment, each, given.file) for each in _merged(given.analyses)]

    @classmethod
    def from_sources(cls, sources: Mapping[str, str], name: str = "model", seed: int | None = 1) -> Self:
        model, given = cls.__new__(cls), json.loads(sources[OPTIONS_FILE])
        (first, *executed), version = given["files"], given.get("notation", 1)
        text, outgroup, partitions = map(given.get, ("model", "outgroup", "partitions"))
        files, dating = StoredFiles(sources, executed), DatingOptions.stored(given.get("dating", {}))
        read = read_input(first, text, outgroup, partitions, files, dating, notation_version=version)
        model._assemble(read, text, outgroup, version)
        return model.analyses[given["analysis"] - 1] if "analysis" in given else model

    @property
    def analyses(self) -> list[Self]:
        """A model for each `mcmc` or `ss` command of the file. Other properties describe the first."""
        found = [type(self).__new__(type(self)) for _ in self._assemblies]
        for number, (each, assembly) in enumerate(zip(found, self._assemblies, strict=True), 1):
            each.name, each._input, each._assemblies = self.name, self._input, [assembly]
            each._given = self._given | ({"analysis": number} if len(found) > 1 else {})
        return found

    @property
    def taxa(self) -> tuple[str, ...]:
        """The names of the sequences that are analysed, in the order of the alignment."""
        return self.target.taxa

    @property
    def outgroup(self) -> int:
        """The place in `taxa` of the taxon from which an unrooted tree is drawn."""
        return self._assemblies[0].outgroup

    @property
    def seed(self) -> int | None:
        """The seed that the MrBayes block sets, if it sets one."""
        return self._assemblies[0].analysis.seed

    @property
    def run_options(self) -> RunOptions:
        """The settings of the run that the MrBayes block gives, such as its length."""
        return self._assemblies[0].analysis.options

    @property
    def appends(self) -> bool:
        """Whether the file asks to go on with an earlier run."""
        return self._assemblies[0].analysis.appends

    @property
    def fingerprint(self) -> str:
        """A code that is the same for the same data and model, whatever the length of the run."""
        models = "\n\n".join(str(describe(each)) for each in self._assemblies)
        # Stored runs are compared by this text, so it keeps the name under which they hashed each rule.
        rules = repr(self.target.split_rules).replace("SplitRule(", "Parting(")
        digest = hashlib.sha256(f"{models} {self.taxa} {rules}".encode())
        if dated := self.target.dated:
            digest.update(repr([each.prior for each in dated.dating.calibrations]).encode())
        for patterns in (each.patterns for each in self.target.divisions):
            digest.update(np.packbits(patterns.tips).tobytes() + patterns.weights.astype("<i8").tobytes())
        return digest.hexdigest()[:16]

    @property
    def description(self) -> Description:
        dates = self._input.dating.dates
        return describe(self._assemblies[0], dates.origin if dates else "")

    def describe(self) -> str:
        """The effective model and its priors in plain words, as `hyla phylo --check` prints them.

        Returns:
            A paragraph for each analysis, with a line for each part of the model.

        Examples:
            >>> "HKY+G4" in hyla.PhyloModel("frogs.nex", "HKY+G").describe()
            True
        """
        return "\n\n".join(str(each.description) for each in self.analyses)

    def known_problems(self, prior_only: bool) -> tuple[list[Problem], list[str]]:
        if prior_only or not self.target.dated:
            return [], []
        from hyla.phylo.checks.temporal_signal import check_dates

        return check_dates(self.target)

    def settings(self) -> dict[str, Any]:
        analysis = self._assemblies[0].analysis
        found = asdict(analysis.summaries) | {"stem": analysis.summaries.name, "name": None}
        found |= {"fingerprint": self.fingerprint, "has_outgroup": analysis.has_outgroup}
        found |= {"stopval": analysis.options.stopval if analysis.options.stop_early else None}
        is_mixed = any(each.model.matrices and each.model.matrices.names[1:] for each in analysis.subsets)
        found |= {"aamodels": list(protein.MIXED) if is_mixed else None}
        if self.target.dated:
            found["dating"] = for_summaries(self.target.dated, self.target.divisions)
        return {name: value for name, value in found.items() if value is not None}

    def sources(self) -> dict[str, str]:
        """The text of each file as it was read, and of one that holds the options."""
        given = {name: value for name, value in self._given.items() if value is not None}
        return dict(self._input.sources) | {OPTIONS_FILE: json.dumps(given, ensure_ascii=False)}

    @property
    def target(self) -> TreeTarget:
        """The posterior, as the tables that the sampler works on."""
        return self._assemblies[0].target

    @property
    def subsets(self) -> tuple[Subset, ...]:
        """The subsets of the sites, each with its model of substitution."""
        return self._assemblies[0].analysis.subsets

    def on_a_strict_clock(self) -> Self:
        """A copy whose ages have the same prior, which is quicker to sample. It keeps the same sources."""
        model, analysis = self.analyses[0], self._assemblies[0].analysis
        subsets = tuple(replace(each, clock=Clock()) for each in analysis.subsets)
        strict = replace(analysis, subsets=subsets, options=RunOptions(), appends=False)
        model._assemblies = [assemble(self._input.alignment, strict, self._input.file)]
        return model

    def reports(self) -> Reports:
        """What the block's `report` command adds to each draw, such as ancestral states."""
        assembly = self._assemblies[0]
        return Reports(assembly.target, assembly.analysis.subsets, assembly.ancestors)

    def log_likelihood(self, newick: str, values: Mapping[str, float] | None = None) -> float:
        """The log likelihood of a tree, in double precision.

        Args:
            newick: A tree with a length for every branch. It may be rooted.
            values: The value of each parameter that the model does not fix, by the name of its column.

        Returns:
            The natural log of the probability of the alignment.

        Examples:
            >>> model = hyla.PhyloModel({"a": "AC", "b": "AC", "c": "AT"}, "K80")
            >>> round(model.log_likelihood("(a:0.1,b:0.1,c:0.3);", {"kappa": 2}), 3)
            -5.58
        """
        tree, known = self._tree(newick), self._values(values or {})
        return sum(pruning.log_likelihood(tree, each, known) for each in self.target.divisions)

    def partials(
        self, newick: str, values: Mapping[str, float] | None = None
    ) -> dict[tuple[str, ...], Floats]:
        """Each node's conditional likelihoods: the probability of the tips below it, given its state.

        Args:
            newick: A tree with a length for every branch. It may be rooted.
            values: The value of each parameter that the model does not fix, by the name of its column.

        Returns:
            An array for each node, shaped (site, state) or, with several rates, (site, rate, state). A node
            is named by the taxa below it, in the alignment's order. Children come first, and the root last.

        Examples:
            >>> model = hyla.PhyloModel({"a": "AC", "b": "AC", "c": "AT"}, "JC")
            >>> model.partials("((a:0.1,b:0.1):0.1,c:0.2);")["a", "b"][0].round(3).tolist()
            [0.822, 0.001, 0.001, 0.001]
        """
        division, *others = (each for each in self.target.divisions if not each.recorded)
        if others:
            cause = "These sites have several models or numbers of states."
            raise InputError(cause, "Give sites of one kind.")
        tree, process = self._tree(newick), pruning.Process(division.links, self._values(values or {}))
        children, found = tree.children(), {}
        below: dict[int, list[int]] = {}
        for node, partial, exponent in pruning.partials(tree, division.patterns, process):
            below[node] = sorted(tip for child in children[node] for tip in below[child]) or [node]
            by_site = (partial * np.exp2(exponent)).transpose(1, 0, 2)[division.patterns.of_site]
            taxa = tuple(self.taxa[tip] for tip in below[node])
            found[taxa] = by_site if len(partial) > 1 else by_site[:, 0]
        return found

    def sampler(self, *, prior_only: bool = False, **options: Any) -> "TreeSampler":
        """The tree sampler, under these `RunOptions`, then the file's MrBayes block, then the defaults."""
        if len(self.taxa) < 3:
            cause = f"A tree needs 3 taxa or more, but the alignment has {len(self.taxa)}."
            remedy = "Add sequences; 4 are the fewest with a choice of trees."
            raise InputError(cause, remedy, self._input.file)
        assembly = self._assemblies[0]
        chosen = RunOptions(**options, prior_only=prior_only or None).overriding(assembly.analysis.options)
        target = replace(assembly.target, prior_only=bool(chosen.prior_only))
        plan = make_plan(target, chosen, is_reporting=any(each.reports for each in assembly.analysis.subsets))
        return self.sampler_for(plan, target.prior_only, make_stones(chosen))

    def sampler_for(self, plan: Plan, prior_only: bool, stones: Stones | None) -> "TreeSampler":
        """The tree sampler under a plan that is already made, such as that of a stored run."""
        from hyla.phylo.sampler.sampler import TreeSampler  # This loads Numba.

        target = replace(self.target, prior_only=prior_only)
        return TreeSampler(target, plan, MoveMix.suited_to(target, plan), stones)

    def _values(self, given: Mapping[str, float]) -> Floats:
        table = self.target.table
        free = {table.rows[row].name: row for row in table.recorded}
        for name in given.keys() - {*free, "LnL", "LnPr"}:
            raise InputError(f"The model has no free parameter {name}.", suggest(name, free, "Leave it out."))
        needed = (table.rows[row] for row in table.recorded if row >= TREE_LENGTH + table.sets)
        names = (row.name for row in needed if not (row.is_of_tree or row.is_derived))
        if lacking := [name for name in names if name not in given]:
            raise InputError(
                f"A likelihood needs every value, but these are free: {', '.join(lacking[:20])}.",
                "Give them in `values`, or fix them in braces, as in HKY{8}+F{0.3,0.3,0.1,0.3}+G4{0.6}.",
            )
        values = table.values
        for name in given.keys() & free:
            values[free[name]] = given[name] * table.rows[free[name]].unit
        return values

    def _tree(self, newick: str) -> Tree:
        tree = parse_newick(newick, self.taxa)
        if not (tree.lengths >= 0).all():
            cause = "A branch of the tree has no length, or a negative one."
            raise InputError(cause, "Give every branch a length of 0 or more, as in (a:0.1,b:0.2,c:0.3);")
        return tree
