"""From what the user and the file ask for to the plan of a job.

A *tour* is the number of generations in which the sampler visits every branch in both directions. Lengths in
tours suit trees of any size. Those here are judgements, which trade time and space against precision.
"""

import logging
import math
from dataclasses import replace

from hyla.core.chain import Plan
from hyla.core.errors import InputError
from hyla.phylo.run_options import RunOptions
from hyla.phylo.sampler.stones import Stones
from hyla.phylo.target import TreeTarget

DEFAULT_RUNS, DEFAULT_CHAINS, DEFAULT_BURNIN = 2, 4, 0.25  # These are MrBayes's defaults.

# With no length given, a job is first judged after this many generations, within these limits in tours. A
# small tree costs little, and has the more time to find a rare island.
_FIRST_STOP, _FEWEST_TOURS, _MOST_TOURS = 300_000, 1000, 3000
# It then grows by this share at a time. It gives up after this many tours, or after as few as the second
# number, where more would have to be thinned.
_GROWTH, _CAP, _LEAST_CAP = 0.25, 100_000, 15_000

# A chain climbs from a random tree in this many tours times the root of the taxa, and no fewer than so many
# generations. That was ample on real data. The search has up to so many turns, in this share of the tuning.
_TOURS_TO_CLIMB, _SHORTEST_TURN = 2.5, 600
_MOST_TURNS, _SEARCH_SHARE = 16, 0.75
# With fewer taxa, working heated chains find islands better than a search with too few turns for all chains.
_TAXA_BEYOND_HEAT = 100
_TOURS_BETWEEN_RESTING_SWAPS = 4  # Each swap brings another chain's messages into the cache.
# Tuning finds a `temp` near this, over the root of the taxa. Resting chains move too little to tune it.
_TEMP = 0.7

# More tours of tuning gain nothing, and a long run that is stopped while it tunes has no estimates.
_MOST_TUNING = 5000

# Past the least cap, a run gives up when its draws hold this many tree nodes.
_MOST_NODES = 10_000_000
# A draw comes after each tour, or after one for every so many taxa. That bounds a run's size at its cap.
_TAXA_FOR_EACH_TOUR = 500

# With a length but no `samplefreq`, a run keeps about this many draws at most.
_MOST_DRAWS = 20_000
_FEWEST_DRAWS = 500  # Two runs with fewer could hardly reach the verdict's ESS after the burn-in.

DEFAULT_STONES, DEFAULT_STONE_SHAPE = 50, 0.4  # These are MrBayes's defaults.
# With no length given, each stone gets this many tours and draws.
_TOURS_ON_A_STONE, _DRAWS_ON_A_STONE = 2000, 100

# Reports on every site make each draw slow to write, so fewer are kept.
_THINNER_FOR_REPORTS = 3

# Python's part in a round of swaps is negligible once each chain has stepped over this many site patterns.
_WORK_BETWEEN_SWAPS = 40_000


def _burnin(options: RunOptions) -> float:
    return DEFAULT_BURNIN if options.burnin is None else options.burnin


def make_stones(options: RunOptions) -> Stones | None:
    if not options.stones:
        return None
    shape = options.stone_shape or DEFAULT_STONE_SHAPE
    return Stones(options.stones, shape, bool(options.from_prior), _burnin(options))


def _swap_interval(target: TreeTarget) -> int:
    work = target.tour * sum(len(each.patterns.weights) * each.links.categories for each in target.divisions)
    return target.tour * min(math.ceil(_WORK_BETWEEN_SWAPS / work), 8)


def _plan_for_stones(target: TreeTarget, options: RunOptions, stones: int) -> Plan:
    """As in MrBayes, the generations are shared out among the stones and one stretch before them."""
    if target.prior_only:
        raise InputError("Stepping stones need the likelihood.", "Leave out --prior-only, or data=no.")
    each = options.generations // (stones + 1) if options.generations else _TOURS_ON_A_STONE * target.tour
    thin = options.samplefreq or max(each // _DRAWS_ON_A_STONE, 1)
    if thin > each:
        cause = f"A sample every {thin} generations gives none on a stone of {each}."
        raise InputError(cause, "Lower samplefreq or nsteps, or raise the number of generations.")
    each -= each % thin
    steps = each * (stones + 1)
    runs, heats, interval = options.runs or DEFAULT_RUNS, options.chains or 1, _swap_interval(target)
    return Plan(runs, each, steps, steps, thin, 0.0, heats, options.temp, interval, keeps_tuning=True)


def _thinning(target: TreeTarget, generations: int | None, is_reporting: bool) -> int:
    if generations is None:
        least = _THINNER_FOR_REPORTS if is_reporting else 1
        return target.tour * max(len(target.taxa) // _TAXA_FOR_EACH_TOUR, least)
    # A chain that assigns its sites must sum them out for each draw, which pays only once in a tour.
    if generations < (_FEWEST_DRAWS if target.gains_by_assigning else 1000) * target.tour:
        return max(generations // 1000, 1)
    return target.tour * math.ceil(generations / (_MOST_DRAWS * target.tour))


def _turn(target: TreeTarget) -> int:
    tours = max(_TOURS_TO_CLIMB * len(target.taxa) ** 0.5, _SHORTEST_TURN / target.tour)
    rounds = math.ceil(tours / _TOURS_BETWEEN_RESTING_SWAPS)
    return rounds * _TOURS_BETWEEN_RESTING_SWAPS * target.tour


def _with_search(plan: Plan, target: TreeTarget) -> Plan:
    """The plan with its heated chains at rest, if the tuning is long enough for the search."""
    turn = _turn(target)
    turns = min(int(_SEARCH_SHARE * plan.tuning / turn) - 1, _MOST_TURNS)
    if turns < (plan.heats if len(target.taxa) < _TAXA_BEYOND_HEAT else 1):
        return plan
    temp, interval = _TEMP / len(target.taxa) ** 0.5, _TOURS_BETWEEN_RESTING_SWAPS * target.tour
    return replace(plan, search=(turns + 1) * turn, turn=turn, temp=round(temp, 3), swap_every=interval)


def make_plan(target: TreeTarget, options: RunOptions, is_reporting: bool = False) -> Plan:
    if options.stones:
        return _plan_for_stones(target, options, options.stones)
    tour, generations, burnin = target.tour, options.generations, _burnin(options)
    thin = options.samplefreq or _thinning(target, generations, is_reporting)
    if generations and thin > generations:
        cause = f"A sample every {thin} generations gives none in {generations}."
        raise InputError(cause, "Lower samplefreq, or raise the number of generations.")

    shortest_search = (DEFAULT_CHAINS + 1) * _turn(target)
    tours = min(max(_FIRST_STOP // tour, _FEWEST_TOURS), _MOST_TOURS)
    tuning = tour * max(tours // 4, math.ceil(shortest_search / _SEARCH_SHARE / tour) + 1)
    first_stop = max(4 * tuning, _FEWEST_DRAWS * thin)
    cap = min(_CAP * tour, max(_MOST_NODES // (2 * len(target.taxa)) * thin, _LEAST_CAP * tour))
    max_steps = generations or max(cap, 10 * first_stop)
    steps = generations if generations and not options.stop_early else min(first_stop, max_steps)
    if target.prior_only and (options.chains or 1) > 1:
        logging.getLogger("hyla").warning("Heat acts on the likelihood, so without it a run has one chain.")
    heats = 1 if target.prior_only else options.chains or DEFAULT_CHAINS
    plan = Plan(
        runs=options.runs or DEFAULT_RUNS,
        # Steps that the burn-in would drop anyway may as well tune.
        tuning=min(steps // 4, max(tuning, int(burnin * steps)), _MOST_TUNING * tour),
        steps=steps,
        max_steps=max_steps,
        thin=thin,
        burnin=burnin,
        heats=heats,
        temp=options.temp,
        swap_every=_swap_interval(target),
        records_chains=heats > 1,
        cap="length" if steps < max_steps else "",
        growth=_GROWTH,
    )
    return plan if options.chains or options.temp or target.prior_only else _with_search(plan, target)
