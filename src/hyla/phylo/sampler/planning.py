"""From what the user and the file ask for to the plan of a job.

A *tour* is the number of generations in which the sampler visits every branch in both directions. Lengths in
tours suit trees of any size. Those here are judgements, which trade time and space against precision.
"""

import logging
import math

from hyla.core.chain import Plan
from hyla.core.errors import InputError
from hyla.phylo.run_options import RunOptions
from hyla.phylo.sampler.stones import Stones
from hyla.phylo.target import TreeTarget

DEFAULT_RUNS, DEFAULT_CHAINS, DEFAULT_BURNIN = 2, 4, 0.25  # These are MrBayes's defaults.

# With no length given, a job is first judged after this many tours, and gives up after that many.
_FIRST_STOP, _CAP = 3000, 100_000

# More tours of tuning gain nothing, and a long run that is stopped while it tunes has no estimates.
_MOST_TUNING = 5000

# Draws are thinned so that a run at its cap holds no more tree nodes than this.
_MOST_NODES = 10_000_000

# With a length but no `samplefreq`, a run keeps about this many draws at most.
_MOST_DRAWS = 20_000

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
    tour = target.tour
    if generations is None:
        tours = math.ceil(_CAP * 2 * len(target.taxa) / _MOST_NODES)
        return tour * (max(tours, _THINNER_FOR_REPORTS) if is_reporting else tours)
    if generations < 1000 * tour:
        return max(generations // 1000, 1)
    return tour * math.ceil(generations / (_MOST_DRAWS * tour))


def make_plan(target: TreeTarget, options: RunOptions, is_reporting: bool = False) -> Plan:
    if options.stones:
        return _plan_for_stones(target, options, options.stones)
    tour, generations, burnin = target.tour, options.generations, _burnin(options)
    thin = options.samplefreq or _thinning(target, generations, is_reporting)
    if generations and thin > generations:
        cause = f"A sample every {thin} generations gives none in {generations}."
        raise InputError(cause, "Lower samplefreq, or raise the number of generations.")

    first_stop = max(_FIRST_STOP * tour, 1000 * thin)
    max_steps = generations or max(_CAP * tour, 10 * first_stop)
    steps = generations if generations and not options.stop_early else min(first_stop, max_steps)
    if target.prior_only and (options.chains or 1) > 1:
        logging.getLogger("hyla").warning("Heat acts on the likelihood, so without it a run has one chain.")
    heats = 1 if target.prior_only else options.chains or DEFAULT_CHAINS
    return Plan(
        runs=options.runs or DEFAULT_RUNS,
        # Steps that the burn-in would drop anyway may as well tune.
        tuning=min(steps // 4, max(_FIRST_STOP * tour // 4, int(burnin * steps)), _MOST_TUNING * tour),
        steps=steps,
        max_steps=max_steps,
        thin=thin,
        burnin=burnin,
        heats=heats,
        temp=options.temp,
        swap_every=_swap_interval(target),
        records_chains=heats > 1,
        cap="length" if steps < max_steps else "",
    )
