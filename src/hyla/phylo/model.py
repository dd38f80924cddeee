"""A phylogenetic model: an alignment, a model of substitution, and priors."""

import json
import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.chain import Sampler
from hyla.core.errors import InputError
from hyla.core.tree import Tree
from hyla.formats.alignment import alignment_of, parse_alignment
from hyla.formats.newick import parse_newick
from hyla.formats.nexus import Block
from hyla.formats.nexus_matrix import write_matrix
from hyla.formats.text import read_text
from hyla.phylo import pruning
from hyla.phylo.mrbayes import find_taxon, read_analysis
from hyla.phylo.parameters import TREE_LENGTH, ParameterTable
from hyla.phylo.patterns import Patterns
from hyla.phylo.planning import RunOptions, make_plan
from hyla.phylo.substitution import parse_model
from hyla.phylo.target import MoveMix, TreeTarget

DEFAULT_MODEL = "GTR+G"

_NOTABLE_MEMORY = 2e9

_log = logging.getLogger("hyla")


class PhyloModel:
    """An alignment of DNA under a model of substitution, with MrBayes's priors.

    `alignment` is a NEXUS, FASTA or PHYLIP file, or a mapping from name to sequence. `model` is in IQ-TREE's
    notation, such as "GTR+I+G" or "HKY{8}+G4{0.6}": braces fix a value, and the rest is estimated. Without
    it the file's MrBayes block is obeyed or, if there is none, the model is GTR+G. `outgroup` names the
    taxon from which trees are drawn; it does not change the posterior.
    """

    def __init__(
        self,
        alignment: str | PathLike[str] | Mapping[str, str],
        model: str | None = None,
        outgroup: str | None = None,
    ) -> None:
        blocks: list[Block] = []
        if isinstance(alignment, Mapping):
            self._file, self._alignment = None, alignment_of(alignment)
            self._text = write_matrix(self._alignment)
        else:
            self._file, self._text = str(alignment), read_text(alignment)
            self._alignment, blocks = parse_alignment(self._text, self._file)
        self.taxa = self._alignment.taxa
        self._patterns = Patterns.of(self._alignment)
        self._analysis = block = read_analysis(blocks, self.taxa, self._patterns, model is not None)
        self._given = {"model": model, "outgroup": outgroup}

        self._model = (
            block.model
            if model is None and block.model
            else parse_model(DEFAULT_MODEL if model is None else model)
        )
        self._table = ParameterTable()
        self._links = self._table.add_model(self._model)
        self.outgroup = block.outgroup if outgroup is None else find_taxon(str(outgroup), self.taxa)
        self._give_notes(model)

    def _give_notes(self, model: str | None) -> None:
        block = self._analysis
        for line, note in block.notes:
            _log.warning("%s%s: %s", self._file, f", line {line}" if line else "", note)
        if model is not None and block.model:
            _log.warning(
                "The model %s overrides the MrBayes block's substitution model and its priors.", model
            )
        if block.outgroup not in (0, self.outgroup):
            _log.warning("The outgroup overrides the MrBayes block's, %s.", self.taxa[block.outgroup])
        for taxon in np.flatnonzero(self._patterns.tips.all(axis=(1, 2))):
            _log.warning("'%s' has only gaps and missing data, so it can go anywhere.", self.taxa[taxon])

    @property
    def name(self) -> str:
        return Path(self._file).stem if self._file else "alignment"

    def describe(self) -> str:
        if self._given["model"] is not None:
            origin = ""
        elif self._analysis.model:
            origin = ", from the MrBayes block"
        else:
            origin = ", the default, since no model was given"
        sites, patterns = self._alignment.sites, len(self._patterns.weights)
        lines = {
            "Data": f"{len(self.taxa)} taxa, {sites} sites of DNA, {patterns} site patterns",
            "Model": self._model.name + origin,
            **{name: str(prior) for name, prior in self._model.parameters().items()},
            "Topology": f"uniform on unrooted trees, drawn from {self.taxa[self.outgroup]}",
            "Branch lengths": str(self._analysis.branch_prior),
        }
        width = max(map(len, lines)) + 1
        return "\n".join(f"{name + ':':{width}} {text}" for name, text in lines.items())

    def sources(self) -> dict[str, str]:
        """The alignment as it was read and, if `model` or `outgroup` was given, "options.json" with them."""
        sources = {Path(self._file).name if self._file else "alignment.nex": self._text}
        given = {name: value for name, value in self._given.items() if value is not None}
        return sources | ({"options.json": json.dumps(given, ensure_ascii=False)} if given else {})

    def log_likelihood(self, newick: str) -> float:
        """The log likelihood of a tree with branch lengths, in double precision. It may be rooted."""
        return pruning.log_likelihood(self._tree(newick), self._patterns, self._process())

    def partials(self, newick: str) -> dict[tuple[str, ...], Floats]:
        """Each node's conditional likelihoods: the probability of the tips below it, given its state.

        A node is named by the taxa below it, in the alignment's order. Children come before their parent,
        so the root is last. An array is (site, state) over A, C, G and T or, with +G, (site, rate, state).
        """
        tree = self._tree(newick)
        children, found = tree.children(), {}
        below: dict[int, list[int]] = {}
        for node, partial, exponent in pruning.partials(tree, self._patterns, self._process()):
            below[node] = sorted(tip for child in children[node] for tip in below[child]) or [node]
            by_site = (partial * np.exp2(exponent)).transpose(1, 0, 2)[self._patterns.of_site]
            found[tuple(self.taxa[tip] for tip in below[node])] = (
                by_site if self._model.shape else by_site[:, 0]
            )
        return found

    def sampler(
        self,
        *,
        runs: int | None = None,
        chains: int | None = None,
        generations: int | None = None,
        samplefreq: int | None = None,
        temp: float | None = None,
        burnin: float | None = None,
        prior_only: bool = False,
    ) -> Sampler:
        """The tree sampler, under these options, then the file's MrBayes block, then the defaults."""
        if len(self.taxa) < 3:
            cause = f"A tree needs 3 taxa or more, but the alignment has {len(self.taxa)}."
            raise InputError(cause, "Add sequences; 4 are the fewest with a choice of trees.", self._file)
        given = RunOptions(runs, chains, generations, samplefreq, temp, burnin, prior_only or None)
        options = given.overriding(self._analysis.options)
        partitions = ((self._patterns, self._links),)
        target = TreeTarget(
            self.taxa, self._table, partitions, self._analysis.branch_prior, bool(options.prior_only)
        )
        plan = make_plan(target, options)

        from hyla.phylo.sampler import TreeSampler  # loads Numba

        sampler = TreeSampler(target, plan, MoveMix.suited_to(target, plan.tuning))
        if sampler.memory > _NOTABLE_MEMORY:
            _log.warning(
                "The chains need %.0f GB of memory. Fewer runs or chains need less.", sampler.memory / 1e9
            )
        return sampler

    def _process(self) -> pruning.Process:
        free = [self._table.rows[row].name for row in self._table.free if row != TREE_LENGTH]
        if free:
            raise InputError(
                f"A likelihood needs a value for every parameter, but these are free: {', '.join(free)}.",
                "Fix them in braces, as in GTR{1,8,1,1,9}+F{0.3,0.3,0.1,0.3}+I{0.1}+G4{0.6}.",
            )
        return pruning.Process(self._links, self._table.values)

    def _tree(self, newick: str) -> Tree:
        tree = parse_newick(newick, self.taxa)
        if not (tree.lengths >= 0).all():
            cause = "A branch of the tree has no length, or a negative one."
            raise InputError(cause, "Give every branch a length of 0 or more, as in (a:0.1,b:0.2,c:0.3);")
        return tree
