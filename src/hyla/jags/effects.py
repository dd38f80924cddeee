"""Group effects in standardised coordinates, which `hyla.inference.hmc.standardise` explains.

An effect has a normal prior whose precision is estimated. Neither that nor the mean may depend on an effect.
"""

import numpy as np

from hyla.core.arrays import Floats, Ints
from hyla.jags.building.plates import joined
from hyla.jags.distributions.univariate import NORMAL
from hyla.jags.graph.programs import CompiledGraph, compile_density, compile_values
from hyla.jags.graph.tracing import traced
from hyla.jags.graph.traversal import reached, substituted
from hyla.jags.posterior import Posterior
from hyla.stan.lowering.effects import from_standardised


def group_effects(posterior: Posterior) -> tuple[Ints, Ints, Ints]:
    """The effects' coordinates, means and precisions. Of nested levels, the largest is taken."""
    graph, found = posterior.graph, list[list[Ints]]()
    is_barred = np.zeros(graph.size, bool)  # No prior of an effect may read these.
    is_barred[posterior.variables] = True
    is_source = np.zeros(graph.size, bool)
    for each in sorted(posterior.parameters, key=lambda each: -len(each.plate)):
        if each.plate.distribution is not NORMAL or not each.is_unbounded(graph):
            continue
        own = np.broadcast_arrays(each.free, *(posterior.new[argument] for argument in each.plate.arguments))
        sources = reached(graph, joined(own[1:]))
        is_tied = (sources & is_barred).any() or (sources | is_source)[each.free].any()
        if not (is_tied or graph.is_constant(own[2]).all()):
            found.append(list(own))
            is_barred[each.free], is_source = True, is_source | sources
    effects, means, precisions = (joined(each[number] for each in found) for number in range(3))
    return effects, means, precisions


class StandardisedGraph:
    """The graph's form of `hyla.core.target.Standardised`."""

    def __init__(
        self, posterior: Posterior, likelihood: Ints, effects: Ints, means: Ints, precisions: Ints
    ) -> None:
        graph, inputs, self._discrete = posterior.graph, posterior.coordinates.copy(), len(posterior.sampled)
        order = inputs.argsort()
        self.effects = order[inputs[order].searchsorted(effects)]
        self.effect_priors_function = compile_values(
            graph, posterior.coordinates, joined([means, precisions])
        )
        inputs[self.effects], evidence = graph.leaves(len(effects)), graph.leaves(3, len(effects))
        parts = inputs[self.effects], means, precisions, *evidence
        values, log_jacobians = traced(graph, lambda call, *own: from_standardised(*own), *parts)
        prior = joined([posterior.prior.nodes, posterior.log_jacobians])
        new = substituted(graph, joined([prior, likelihood]), effects, values)
        held = joined([posterior.sampled, evidence])
        self.compiled: CompiledGraph = compile_density(
            graph, inputs, joined([new[prior], log_jacobians]), new[likelihood], gradient=True, held=held
        )
        self.address, self.context, self.operations = (
            self.compiled.address,
            self.compiled.context,
            self.compiled.operations,
        )
        self.new_workspace, self.explain = self.compiled.new_workspace, self.compiled.explain

    def __call__(self, position: Floats, gradient: Floats, workspace: Floats) -> int:
        return self.compiled(position, gradient, workspace)

    def held_in(self, workspace: Floats) -> Floats:
        return self.compiled.held_in(workspace)[: self._discrete]

    def evidence_in(self, workspace: Floats) -> Floats:
        return self.compiled.held_in(workspace)[self._discrete :].reshape(3, -1)

    def effect_priors(self, points: Floats) -> tuple[Floats, Floats]:
        means, precisions = np.hsplit(self.effect_priors_function.on_rows(points), 2)
        return means, precisions
