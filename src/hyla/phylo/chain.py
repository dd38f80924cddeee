"""One tree chain: its random start, and its passage between Python and the compiled sweep."""

import math
from dataclasses import asdict

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Plan, Rung
from hyla.core.tree import Tree
from hyla.phylo import tuning
from hyla.phylo.kernels.density import recompute
from hyla.phylo.kernels.messages import Precision
from hyla.phylo.kernels.partition import Partition
from hyla.phylo.kernels.state import Density, Priors, Proposals, Schedule, State
from hyla.phylo.kernels.sweep import sweep
from hyla.phylo.kernels.topology import Topology
from hyla.phylo.parameters import BRANCH_LIMITS, TREE_LENGTH, ParameterTable, limited
from hyla.phylo.priors import Terms
from hyla.phylo.target import MoveMix, TreeTarget

_STATE_FIELDS = ("stream", "step", "values", "log_likelihood")
_TREE_FIELDS = ("focus", "across", "lengths")


def _near(centre: float, terms: Terms, random: np.random.Generator) -> float:
    """Within a factor of 3 of `centre`, or as near as the prior's limits allow."""
    centre = min(max(centre, terms.lower), terms.upper)
    return random.uniform(max(centre / 3, terms.lower), min(centre * 3, terms.upper))


def random_tree(target: TreeTarget, random: np.random.Generator) -> Tree:
    """A uniform topology, made by adding each taxon to a random branch, with short random branches."""
    taxa = len(target.taxa)
    parents = np.full(2 * taxa - 2, -1, np.int32)
    parents[:3] = taxa
    for tip in range(3, taxa):
        sister, joint = random.choice(np.flatnonzero(parents >= 0)), taxa + tip - 2
        parents[joint] = parents[sister]
        parents[[tip, sister]] = joint
    terms = target.branch_prior.terms(taxa)
    lengths = [
        _near(0.02, terms.external if node < taxa else terms.internal, random) for node in range(len(parents))
    ]
    return Tree(target.taxa, parents, np.where(parents >= 0, lengths, 0.0))


def random_values(table: ParameterTable, random: np.random.Generator) -> Floats:
    values = np.array([_near(row.value, row.terms, random) if row.terms else row.value for row in table.rows])
    for simplex in table.simplexes:
        values[simplex] /= values[simplex].sum()
    return values


def _priors(target: TreeTarget) -> Priors:
    branches, rows = target.branch_prior.terms(len(target.taxa)), target.table.rows
    terms = [row.terms or Terms() for row in rows]
    terms[TREE_LENGTH] = branches.total
    return Priors(
        topology=-float(target.log_topologies),
        internal=Density.of(limited(branches.internal, BRANCH_LIMITS)),
        external=Density.of(limited(branches.external, BRANCH_LIMITS)),
        rows=tuple(map(Density.of, terms)),
        row_count=len(rows),
        free=np.array(target.table.free, np.int64),
        free_count=len(target.table.free),
        simplex_starts=np.array([row.simplex.start for row in rows], np.int64),
        simplex_stops=np.array([row.simplex.stop for row in rows], np.int64),
    )


class TreeChain:
    """A `core.chain.Chain` whose heat multiplies the log likelihood, and not the prior."""

    def __init__(
        self,
        target: TreeTarget,
        plan: Plan,
        mix: MoveMix,
        precision: Precision,
        stream: Stream,
        start: tuple[Tree, Floats] | None = None,
    ) -> None:
        random = np.random.default_rng(stream)
        tree, values = start or (random_tree(target, random), random_values(target.table, random))
        values[TREE_LENGTH] = tree.lengths.sum()
        topology = Topology.of(tree)
        partitions = tuple(Partition.of(*partition, precision, topology) for partition in target.partitions)
        self._state = State(
            stream=stream,
            step=0,
            tree=topology,
            values=values,
            log_likelihood=math.nan,
            heat=1.0,
            partitions=partitions,
            partition_count=0 if target.prior_only else len(partitions),
            priors=_priors(target),
            schedule=Schedule(**asdict(mix), tuning=plan.tuning, thin=plan.thin),
            saved_values=np.zeros_like(values),
            saved_lengths=np.zeros_like(topology.lengths),
            standardised=np.zeros_like(values),
            path=np.zeros(topology.nodes, np.int64),
        )
        self._state.load({"log_likelihood": recompute(self._state)}, "log_likelihood")
        self._table, self._plan = target.table, plan
        self._columns, self._nodes = 2 + len(target.table.free), topology.nodes
        self._refits = tuning.refit_steps(plan.tuning)
        self._step = 0
        self._views: dict[tuple[int, ...], Proposals] = {}

    @property
    def tempered(self) -> float:
        return self._state.log_likelihood

    def advance(self, steps: int, rung: Rung, record: bool) -> Arrays:
        end = self._step + steps
        for refit in self._refits:
            if self._step < refit <= end:
                before = self._sweep_to(refit, rung, record)
                tuning.refit(rung.tuning, self._table)
                after = self.advance(end - refit, rung, record)
                return {name: np.concatenate([before[name], after[name]]) for name in before}
        return self._sweep_to(end, rung, record)

    def save(self) -> Arrays:
        return self._state.snapshot(*_STATE_FIELDS) | self._state.tree.snapshot(*_TREE_FIELDS)

    def restore(self, state: Arrays) -> None:
        self._state.load(state, *_STATE_FIELDS)
        self._state.tree.load(state, *_TREE_FIELDS)
        recompute(self._state)  # the saved likelihood stays: summed at another edge, it may round otherwise
        self._step = int(state["step"])

    def _sweep_to(self, step: int, rung: Rung, record: bool) -> Arrays:
        due = step // self._plan.thin - self._step // self._plan.thin if record else 0
        values, nodes = np.empty((due, self._columns)), (due, self._nodes)
        parents, lengths = np.empty(nodes, np.int32), np.empty(nodes)
        sweep(self._state, self._view_of(rung), float(rung.heat), step - self._step, values, parents, lengths)
        self._step = step
        return {"values": values, "parents": parents, "lengths": lengths}

    def _view_of(self, rung: Rung) -> Proposals:
        """A view holds on to its arrays, so their ids cannot come to mean others while it is kept."""
        key = (id(rung.proposed), id(rung.accepted), *map(id, rung.tuning.values()))
        if key not in self._views:
            if len(self._views) > self._plan.heats:
                self._views.clear()
            self._views[key] = Proposals(**rung.tuning, proposed=rung.proposed, accepted=rung.accepted)
        return self._views[key]
