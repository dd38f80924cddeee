"""One tree chain: its passage between Python and the compiled sweep."""

from collections.abc import Sequence

import numpy as np

from hyla.core.arrays import Arrays, Floats, Ints, Stream
from hyla.core.chain import Plan, Rung
from hyla.phylo import starts, tuning
from hyla.phylo.compiled_state import new_state
from hyla.phylo.kernels.density import recompute
from hyla.phylo.kernels.lanes import Precision
from hyla.phylo.kernels.state import Proposals
from hyla.phylo.kernels.sweep import sweep
from hyla.phylo.stones import Stones
from hyla.phylo.target import MoveMix, TreeTarget

_STATE_FIELDS = ("stream", "step", "values", "log_likelihood")
_TREE_FIELDS = ("focus", "across", "lengths")


class TreeChain:
    """A `core.chain.Chain` whose heat multiplies the log likelihood, and not the prior."""

    def __init__(
        self,
        target: TreeTarget,
        plan: Plan,
        mix: MoveMix,
        precisions: Sequence[Precision],
        stream: Stream,
        stones: Stones | None = None,
        start: tuple[Ints, Floats, Floats] | None = None,
    ) -> None:
        if start is None:
            random = np.random.default_rng(stream)
            parents = starts.random_topology(target, random)
            lengths = starts.random_lengths(target, parents, random)
            start = parents, lengths, starts.random_values(target, lengths, random)
        self._state = new_state(target, plan, mix, precisions, stream, start)
        recompute(self._state)
        self._target, self._plan, self._stones = target, plan, stones
        self._widths = 2 + len(target.table.free) + 2 * bool(stones), start[0].size, start[1].size
        self._refits = tuning.refit_steps(plan.tuning)
        if stones:  # each stone is fitted to the last, and again to its own start
            each = [stones.after(number * plan.tuning, plan) for number in range(1, stones.count + 1)]
            self._refits = sorted({*self._refits, *(step for stone in each for step in stone[:2])})
        self._step, self._power = 0, 1.0
        self._views: dict[tuple[int, ...], Proposals] = {}

    @property
    def tempered(self) -> float:
        return self._power * self._state.log_likelihood

    def advance(self, steps: int, rung: Rung, record: bool) -> Arrays:
        end, blocks = self._step + steps, []
        for refit in (step for step in self._refits if self._step < step <= end):
            blocks.append(self._sweep_to(refit, rung, record))
            tuning.refit(rung.tuning, self._target.table, self._target.blocks)
            if self._stones and refit % self._plan.tuning == 0:
                rung.tuning["history"][:] = 0
        last = self._sweep_to(end, rung, record)
        return (
            {name: np.concatenate([each[name] for each in (*blocks, last)]) for name in last}
            if blocks
            else last
        )

    def save(self) -> Arrays:
        partitions = self._state.everything.reach.partitions
        likelihoods = {"likelihoods": np.array([each.log_likelihood for each in partitions])}
        return self._state.snapshot(*_STATE_FIELDS) | self._state.tree.snapshot(*_TREE_FIELDS) | likelihoods

    def restore(self, state: Arrays) -> None:
        self._state.load(state, *_STATE_FIELDS)
        self._state.tree.load(state, *_TREE_FIELDS)
        recompute(self._state)
        # The saved likelihoods stay: summed at another edge, they may round otherwise.
        self._state.load(state, "log_likelihood")
        for partition, saved in zip(
            self._state.everything.reach.partitions, state["likelihoods"], strict=True
        ):
            partition.load({"log_likelihood": saved}, "log_likelihood")
        self._step = int(state["step"])

    def _step_on_stone(self, stones: Stones) -> None:
        stone = stones.after(self._step, self._plan)
        settings = {
            "tuning": stone.settled,
            "noted_from": stone.start,
            "noted_to": stone.start + self._plan.tuning,
            "gap": stone.gap,
        }
        self._state.schedule.load(settings, *settings)
        self._power = stone.power

    def _sweep_to(self, step: int, rung: Rung, record: bool) -> Arrays:
        if self._stones:
            self._step_on_stone(self._stones)
        due = step // self._plan.thin - self._step // self._plan.thin if record else 0
        columns, nodes, branches = self._widths
        values, parents, lengths = (
            np.empty((due, columns)),
            np.empty((due, nodes), np.int32),
            np.empty((due, branches)),
        )
        sweep(
            self._state,
            self._view_of(rung),
            rung.heat * self._power,
            step - self._step,
            values,
            parents,
            lengths,
        )
        if self._stones:
            values[:, -2] = self._power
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
