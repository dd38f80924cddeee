"""The method `nuts`: the no-U-turn sampler."""

import math
from dataclasses import replace
from typing import cast

from hyla.core.chain import Plan, Sampler
from hyla.core.description import Reference
from hyla.core.discrete import MixedTarget
from hyla.core.errors import InputError
from hyla.core.target import Init, PooledTarget, Target
from hyla.methods import multilevel
from hyla.methods.chains import ChainMethod, Lengths
from hyla.methods.density import DensityRequest
from hyla.posterior.estimates import summarise
from hyla.posterior.run import Origin, Run
from hyla.posterior.verdict import MIN_ESS, judge
from hyla.posterior.verdict.length import cap_reached

# The draws are Stan's default. The warm-up is half of Stan's, since the metric learns from gradients too.
_LENGTHS = Lengths(warmup=500, draws=1000, most_draws=20_000)
# Discrete unknowns that are sampled make the draws far more alike.
_LENGTHS_WITHIN_GIBBS = Lengths(warmup=1000, draws=2000, most_draws=100_000)
# Each of several trees has its own chains. They need less warm-up if they start from a pilot chain's.
_CHAINS_ON_A_TREE, _FEWEST_DRAWS_ON_A_TREE = 2, 250
_WARMUP_ON_A_TREE, _WARMUP_AFTER_A_PILOT = 300, 100
# A chain that missed a peak which another found may start again this often.
_RESTARTS = 2
# A low ESS is a rough guide to the steps that are needed, so a thinned run has room for this many times more.
_SPARE_STEPS = 4

_HOFFMAN = Reference(
    "Hoffman and Gelman 2014",
    "Hoffman MD, Gelman A (2014). The No-U-Turn sampler: adaptively setting path lengths in Hamiltonian "
    "Monte Carlo. Journal of Machine Learning Research 15:1593-1623.",
)
_BETANCOURT = Reference(
    "Betancourt 2017",
    "Betancourt M (2017). A conceptual introduction to Hamiltonian Monte Carlo. arXiv:1701.02434.",
)


class Nuts(ChainMethod):
    name, uses_gradient = "nuts", True
    algorithm = f"the no-U-turn sampler ({_HOFFMAN}; {_BETANCOURT})"
    references = (_HOFFMAN, _BETANCOURT, multilevel.REFERENCE)

    def __init__(self, is_plain: bool = True) -> None:
        self._is_plain = is_plain

    def account(self, run: Run) -> str:
        if not run.origin.standardised_effects:
            return super().account(run)
        return (
            f"{super().account(run)} The coefficients and group effects were sampled in coordinates "
            f"that standardise them given their scales, which is exact ({multilevel.REFERENCE}). "
            "Trajectories had a fixed length wherever a few steps sufficed."
        )

    def _described(self, origin: Origin) -> str:
        if not (count := origin.standardised_effects):
            return origin.description
        return (
            f"{origin.description}\n\nMultilevel: its {count:,} effects will be sampled in standardised form."
        )

    def plan(self, request: DensityRequest) -> Plan:
        lengths, trees = _LENGTHS, request.origin.pooled_trees
        if trees > 1:
            has_pilot = cast(PooledTarget, request.target).shares_coordinates
            lengths = lengths._replace(
                warmup=_WARMUP_AFTER_A_PILOT if has_pilot else _WARMUP_ON_A_TREE,
                draws=max(2 * lengths.draws // trees, _FEWEST_DRAWS_ON_A_TREE),
                chains=_CHAINS_ON_A_TREE,
            )
        elif isinstance(request.target, MixedTarget):
            lengths, request.origin.settings["within_gibbs"] = _LENGTHS_WITHIN_GIBBS, True
        elif not self._is_plain and (structure := multilevel.structure_of(request.target)):
            request.origin.settings["standardised_effects"] = structure.effects
            lengths = multilevel.lengths_for(structure, lengths)
        runs = trees * request.options.get("chains", lengths.chains)
        plan = replace(self._plan(request, lengths, runs), restarts=_RESTARTS)
        if plan.cap == "storage" and request.origin.standardised_effects:
            # Its first stop may come early, but it may store as much as plain NUTS does by its own.
            return replace(plan, max_steps=max(plan.max_steps, plan.tuning + _LENGTHS.draws * plan.thin))
        return plan

    def thinned_plan(self, run: Run) -> Plan | None:
        """Start again if the draws filled their storage while more would still help."""
        if cap_reached(run) != "storage" or run.thin > 1 or run.pooled_trees > 1:
            return None
        estimates, plan = summarise(run), Plan(**run.origin.settings["plan"])
        if not judge(run, estimates).needs_more_draws:
            return None
        least = min((each.least_ess for each in estimates.values() if each.least_ess > 0), default=1.0)
        stored = plan.max_steps - plan.tuning
        needed = stored * max(MIN_ESS / least, 1 + plan.growth)
        thin = math.ceil(min(_SPARE_STEPS * needed, _LENGTHS.most_draws) / stored)
        steps = plan.tuning + math.ceil((1 + plan.growth) * stored / thin) * thin
        return replace(plan, thin=thin, steps=steps, max_steps=plan.tuning + stored * thin)

    def _sampler(self, origin: Origin, target: Target, plan: Plan, starts: tuple[Init, ...]) -> Sampler:
        if not target.has_gradient:
            raise InputError(
                "NUTS needs the gradient of the function.", "Give gradient=, or leave method out."
            )
        from hyla.inference.hmc import nuts, pooled

        settings = origin.settings
        tuning = {name: settings[name] for name in ("adapt_delta", "max_treedepth") if name in settings}
        sampler = nuts.Nuts(target, plan, starts, **tuning)
        if origin.pooled_trees > 1:
            trees = cast(PooledTarget, target)
            seed = origin.seed if trees.shares_coordinates else None
            sampler = pooled.PooledNuts(
                target, plan, starts, targets=trees.by_tree, pilot_seed=seed, **tuning
            )
        elif isinstance(target, MixedTarget):
            from hyla.inference.gibbs.chain import NutsWithinGibbs

            sampler = NutsWithinGibbs(target, plan, starts, **tuning)
        elif origin.standardised_effects and (structure := multilevel.structure_of(target)):
            from hyla.inference.multilevel.chain import MultilevelNuts

            sampler = MultilevelNuts(target, plan, starts, structure=structure, **tuning)
        settings.update(adapt_delta=sampler.adapt_delta, max_treedepth=sampler.max_treedepth)
        return sampler
