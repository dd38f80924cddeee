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
from hyla.phylo.dating.describe import for_summaries
from hyla.phylo.dating.settings import Clock
from hyla.phylo.describe import describe
from hyla.phylo.input import notation
from hyla.phylo.input.dating_options import DatingOptions
from hyla.phylo.input.files import OPTIONS_FILE, Files, StoredFiles
from hyla.phylo.input.reading import read_input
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
        last = (
            found[-1]
            if found and each.appends and not (each.options.stones or found[-1].options.stones)
            else None
        )
        if last and (last.subsets, last.deleted, last.trees) == (each.subsets, each.deleted, each.trees):
            found[-1] = replace(each, appends=last.appends, seed=last.seed)
        else:
            found.append(each)
    return found


class PhyloModel(Model):
    """An alignment under models of substitution, with MrBayes's priors.

    `alignment` is a NEXUS, FASTA or PHYLIP file, or a mapping from name to sequence. `model` is in IQ-TREE's
    notation, such as "GTR+I+G" or "HKY{8}+G4{0.6}": braces fix a value, and the rest is estimated. Without
    it the file's MrBayes block is obeyed or, if there is none, the data's type chooses. `partitions` is a
    file of subsets. `outgroup` names the taxon from which trees are drawn; it does not change the posterior.
    `clades` lists the members of groups that every tree must have.

    Any other option asks for a dated tree, on which `outgroup` is the sister of all others. `dates` is
    a table, or a mapping from name to date. `calibrations` gives "root", clades or taxa a prior of their age,
    such as "uniform(60, 70)". `clock` is strict, iln, igr, wn or tk02, `clock_rate` a number or a prior, and
    `tree_prior` coalescent, birthdeath, fossilization or uniform. `sampleprob` is the share of the living
    species that are in the tree.

    `date_column` and `name_column` choose among the columns of the table of dates, by heading or by number.
    The two ends of a range are given as "min_age:max_age".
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
        dates: str | PathLike[str] | Mapping[str, Any] | None = None,
        calibrations: Mapping[str, str] | None = None,
        clock: str | None = None,
        clock_rate: str | float | None = None,
        tree_prior: str | None = None,
        sampleprob: float | None = None,
        date_column: str | None = None,
        name_column: str | None = None,
    ) -> None:
        members = {
            name: each if isinstance(each, str) else list(each) for name, each in (clades or {}).items()
        }
        rate = None if clock_rate is None else str(clock_rate)
        columns = (None if each is None else tidy(str(each)) for each in (date_column, name_column))
        dating = DatingOptions(
            dates, members, dict(calibrations or {}), clock, rate, tree_prior, sampleprob, *columns
        )
        self._read(alignment, model, outgroup, partitions, dating)
        notes = [*self._input.notes, *(note for each in self._assemblies for note in each.notes)]
        for note in dict.fromkeys(notes):
            _log.warning("%s", note)

    def _read(
        self,
        alignment: Any,
        model: str | None,
        outgroup: Any,
        partitions: Any,
        dating: DatingOptions,
        files: Files | None = None,
        notation_version: int = notation.VERSION,
    ) -> None:
        self._input = given = read_input(
            alignment, model, outgroup, partitions, files, dating, notation_version
        )
        self.name = Path(given.file).stem if given.file else "alignment"
        self._given: dict[str, Any] = {"files": given.order, "model": model, "outgroup": outgroup}
        self._given["partitions"] = given.partitions
        self._given["notation"] = notation_version
        self._given["dating"] = asdict(given.dating) if given.dating != DatingOptions() else None
        self._assemblies = [
            assemble(given.alignment, analysis, given.file) for analysis in _merged(given.analyses)
        ]

    @classmethod
    def from_sources(cls, sources: Mapping[str, str], name: str = "model", seed: int | None = 1) -> Self:
        model, given = cls.__new__(cls), json.loads(sources[OPTIONS_FILE])
        (first, *executed), options = given["files"], map(given.get, ("model", "outgroup", "partitions"))
        dating = DatingOptions.stored(given.get("dating", {}))
        files, version = StoredFiles(sources, executed), given.get("notation", 1)
        model._read(first, *options, dating=dating, files=files, notation_version=version)  # type: ignore[misc]
        return model.analyses[given["analysis"] - 1] if "analysis" in given else model

    @property
    def analyses(self) -> list[Self]:
        """A model for each `mcmc` or `ss` command of the file."""
        found = [type(self).__new__(type(self)) for _ in self._assemblies]
        for number, (each, assembly) in enumerate(zip(found, self._assemblies, strict=True), 1):
            each.name, each._input, each._assemblies = self.name, self._input, [assembly]
            each._given = self._given | ({"analysis": number} if len(found) > 1 else {})
        return found

    @property
    def taxa(self) -> tuple[str, ...]:
        return self._assemblies[0].target.taxa

    @property
    def outgroup(self) -> int:
        return self._assemblies[0].outgroup

    @property
    def seed(self) -> int | None:
        """The one that the file sets."""
        return self._assemblies[0].analysis.seed

    @property
    def run_options(self) -> RunOptions:
        """Those that the file sets."""
        return self._assemblies[0].analysis.options

    @property
    def appends(self) -> bool:
        """Whether the file asks to go on with an earlier run."""
        return self._assemblies[0].analysis.appends

    @property
    def fingerprint(self) -> str:
        """The same for the same data and model, whatever the length of the run."""
        models = "\n\n".join(str(describe(each)) for each in self._assemblies)
        digest = hashlib.sha256(f"{models} {self.taxa} {self.target.partings}".encode())
        if layout := self.target.layout:
            digest.update(repr([each.prior for each in layout.dating.calibrations]).encode())
        for division in self.target.divisions:
            digest.update(
                np.packbits(division.patterns.tips).tobytes()
                + division.patterns.weights.astype("<i8").tobytes()
            )
        return digest.hexdigest()[:16]

    @property
    def description(self) -> Description:
        dates = self._input.dating.dates
        return describe(self._assemblies[0], dates.origin if dates else "")

    def describe(self) -> str:
        return "\n\n".join(str(each.description) for each in self.analyses)

    def known_problems(self, prior_only: bool) -> tuple[list[Problem], list[str]]:
        if prior_only or not self.target.layout:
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
        found |= (
            {"dating": for_summaries(self.target.layout, self.target.divisions)} if self.target.layout else {}
        )
        return {name: value for name, value in found.items() if value is not None}

    def sources(self) -> dict[str, str]:
        """Each file as it was read, and one with the options."""
        given = {name: value for name, value in self._given.items() if value is not None}
        return dict(self._input.sources) | {OPTIONS_FILE: json.dumps(given, ensure_ascii=False)}

    @property
    def target(self) -> TreeTarget:
        return self._assemblies[0].target

    @property
    def subsets(self) -> tuple[Subset, ...]:
        return self._assemblies[0].analysis.subsets

    def on_a_strict_clock(self) -> Self:
        """Its ages have the same prior, which is quicker to sample. It has the sources of the whole model."""
        model, analysis = self.analyses[0], self._assemblies[0].analysis
        subsets = tuple(replace(each, clock=Clock()) for each in analysis.subsets)
        strict = replace(analysis, subsets=subsets, options=RunOptions(), appends=False)
        model._assemblies = [assemble(self._input.alignment, strict, self._input.file)]
        return model

    def reports(self) -> Reports:
        assembly = self._assemblies[0]
        return Reports(assembly.target, assembly.analysis.subsets, assembly.ancestors)

    def log_likelihood(self, newick: str, values: Mapping[str, float] | None = None) -> float:
        """Of a tree with branch lengths, in double precision. It may be rooted.

        `values` gives those of the parameters that are not fixed, by the names of their columns.
        """
        tree, known = self._tree(newick), self._values(values or {})
        return sum(pruning.log_likelihood(tree, each, known) for each in self.target.divisions)

    def partials(
        self, newick: str, values: Mapping[str, float] | None = None
    ) -> dict[tuple[str, ...], Floats]:
        """Each node's conditional likelihoods: the probability of the tips below it, given its state.

        A node is named by the taxa below it, in the alignment's order. Children come before their parent,
        so the root is last. An array is (site, state) or, with several rates, (site, rate, state).
        """
        division, *others = (each for each in self.target.divisions if not each.recorded)
        if others:
            raise InputError(
                "These sites have several models or numbers of states.", "Give sites of one kind."
            )
        tree, process = self._tree(newick), pruning.Process(division.links, self._values(values or {}))
        children, found = tree.children(), {}
        below: dict[int, list[int]] = {}
        for node, partial, exponent in pruning.partials(tree, division.patterns, process):
            below[node] = sorted(tip for child in children[node] for tip in below[child]) or [node]
            by_site = (partial * np.exp2(exponent)).transpose(1, 0, 2)[division.patterns.of_site]
            found[tuple(self.taxa[tip] for tip in below[node])] = (
                by_site if len(partial) > 1 else by_site[:, 0]
            )
        return found

    def sampler(self, *, prior_only: bool = False, **options: Any) -> "TreeSampler":
        """The tree sampler, under these `RunOptions`, then the file's MrBayes block, then the defaults."""
        if len(self.taxa) < 3:
            cause = f"A tree needs 3 taxa or more, but the alignment has {len(self.taxa)}."
            raise InputError(
                cause, "Add sequences; 4 are the fewest with a choice of trees.", self._input.file
            )
        assembly = self._assemblies[0]
        chosen = RunOptions(**options, prior_only=prior_only or None).overriding(assembly.analysis.options)
        target = replace(assembly.target, prior_only=bool(chosen.prior_only))
        plan = make_plan(target, chosen, is_reporting=any(each.reports for each in assembly.analysis.subsets))
        return self.sampler_for(plan, target.prior_only, make_stones(chosen))

    def sampler_for(self, plan: Plan, prior_only: bool, stones: Stones | None) -> "TreeSampler":
        from hyla.phylo.sampler.sampler import TreeSampler  # loads Numba

        target = replace(self.target, prior_only=prior_only)
        return TreeSampler(target, plan, MoveMix.suited_to(target, plan.tuning), stones)

    def _values(self, given: Mapping[str, float]) -> Floats:
        table = self.target.table
        free = {table.rows[row].name: row for row in table.recorded}
        for name in given.keys() - {*free, "LnL", "LnPr"}:
            raise InputError(f"The model has no free parameter {name}.", suggest(name, free, "Leave it out."))
        if lacking := [
            name
            for name, row in free.items()
            if row >= TREE_LENGTH + table.sets
            and name not in given
            and not (table.rows[row].is_of_tree or table.rows[row].is_derived)
        ]:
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
