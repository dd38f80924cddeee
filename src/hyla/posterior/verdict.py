"""Whether to trust a run and, if not, what to do: in plain words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from hyla.core.grid import Grid
from hyla.core.terminal import escaped
from hyla.posterior.dated_trees import DatedTrees
from hyla.posterior.estimates import Estimate, summarise_ages, summarise_by_tree, tree_shares
from hyla.posterior.run import Run
from hyla.posterior.stones import evidence
from hyla.posterior.trees import TreeSample

MIN_ESS, _LEAST_ESS_ON_A_TREE = 400, 100
MAX_ASDSF = 0.01
MAX_SPLIT_DIFFERENCE = 0.1
MAX_DIVERGENT_SHARE = 0.001
MIN_BFMI = 0.2
MIN_SWAP_RATE = 0.02
MAX_MASS_OUTSIDE = 0.001
MAX_EVIDENCE_ERROR, MIN_DRAWS_ON_A_STONE = 0.5, 10
# On one point of a grid: the share of a marginal, whose quantiles are points, and of each line of cells.
MAX_MARGINAL_SHARE, MAX_LINE_SHARE = 0.18, 0.45
# An R-hat this high means separate peaks or a drift, seldom mere noise.
_FAR_APART = 1.2
_FEWEST_FOR_BFMI = 100
_VAGUE_AGE = 10  # the ratio of the two ends of an interval
_LONGER = "\0longer"  # stands for the advice on length, until the worst problem is known


class Measure(NamedTuple):
    """One figure on which a verdict rests."""

    name: str
    value: str
    wanted: str
    is_met: bool


@dataclass
class Verdict:
    """`problems` are reasons to distrust the run. `notes` are worth knowing, and are no such reason."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    needs_more_draws: bool = False
    factor: float = field(default=2.0, repr=False)
    grounds: str = ""  # what was checked, said when all is well
    measures: list[Measure] = field(default_factory=list, repr=False)

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def headline(self) -> str:
        return f"You can trust this run: {self.grounds}." if self.converged else "Do not trust this run yet."

    def meets(self, name: str, value: str, wanted: str, is_met: bool) -> bool:
        self.measures.append(Measure(name, value, wanted, bool(is_met)))
        return is_met

    def too_short(self, problem: str, factor: float = 2) -> None:
        """A run `factor` times as long should mend it. All problems get the advice of the worst."""
        self.problems.append(problem)
        self.needs_more_draws, self.factor = True, max(self.factor, min(factor, 100))

    def __str__(self) -> str:
        problems = [f"- {problem}" for problem in self.problems]
        return escaped("\n".join([self.headline, *problems, *(f"Note: {note}" for note in self.notes)]))


def rhat_limit(quantities: int) -> float:
    """1.01 up to ten quantities. Beyond, it grows as the largest of so many chance values does.

    The excess of R-hat over 1 is near a scaled chi-square on 7 degrees of freedom for four split chains,
    whose Bonferroni quantile gains about 0.3 of its value at ten with each factor of ten.
    """
    return 1 + 0.01 * (1 + 0.3 * math.log10(max(quantities, 10) / 10))


def listed(names: list[str]) -> str:
    shown = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def _longer(run: Run, factor: float = 2) -> str:
    """The advice to run about `factor` times as long, as an option with a round number."""
    if run.origin.method == "foreign":
        return f"run it about {float(f'{min(max(factor, 2), 100):.0e}'):.0f} times as long"
    option, now = ("generations", run.length * run.thin) if run.taxa else ("draws", run.length - run.skipped)
    wanted = max(now * min(max(factor, 2), 100), 1000)
    return f"run longer (try --{option} {int(float(f'{wanted:.1e}'))})"


def _option(run: Run, name: str, value: float) -> str:
    return f"{name}={value}" if run.origin.method == "foreign" else f"--{name.replace('_', '-')} {value}"


def _rhats(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """The worst first."""
    found = ((name, each.rhat) for name, each in estimates.items() if not math.isnan(each.rhat))
    return dict(sorted(found, key=lambda item: -item[1]))


def _sizes(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """The lesser of bulk and tail ESS, the worst first."""
    found = ((name, float(np.fmin(each.ess_bulk, each.ess_tail))) for name, each in estimates.items())
    return dict(sorted((item for item in found if not math.isnan(item[1])), key=lambda item: item[1]))


def mixing_limits(quantities: int, trees: int) -> tuple[float, int]:
    """Of R-hat and ESS. One of many trees weighs less and needs fewer draws, which leave R-hat noisier."""
    least = max(math.ceil(MIN_ESS / trees), _LEAST_ESS_ON_A_TREE)
    return 1 + (rhat_limit(quantities * trees) - 1) * (MIN_ESS / least), least


def _judge_mixing(verdict: Verdict, run: Run, estimates: Mapping[str, Estimate]) -> None:
    free = [name for each in run.variables if each.role == "parameter" for name in each.column_names()]
    # Another program's log does not say which columns are free, but some must be.
    is_still = run.origin.method == "foreign" and all(each.sd == 0 for each in estimates.values())
    if frozen := list(estimates) if is_still else [name for name in free if estimates[name].sd == 0]:
        verdict.problems.append(
            f"The chains never moved in {listed(frozen)}: check that the model leaves room to move, "
            "and that any window or step size you set is not too wide."
        )
    if runaway := [name for name in free if not abs(estimates[name].mean) + estimates[name].sd < 1e100]:
        verdict.problems.append(
            f"The chains ran away to infinity in {listed(runaway)}, so the posterior is probably improper: "
            "give every parameter a proper prior."
        )

    rhats, sizes = _rhats(estimates), _sizes(estimates)
    (limit, enough), is_pooled = mixing_limits(len(rhats), run.pooled_trees), run.pooled_trees > 1
    where, each = " within a tree" * is_pooled, " per tree" * is_pooled
    if rhats:
        worst, least = max(rhats.values()), min(sizes.values(), default=math.inf)
        verdict.meets(f"Largest R-hat{where}", f"{worst:.3f}", f"under {round(limit, 3):g}", worst < limit)
        verdict.meets(
            f"Smallest ESS{each}",
            f"{least if least >= enough else np.floor(least):,.0f}",
            f"{enough} or more",
            least >= enough,
        )
    if apart := [name for name in rhats if rhats[name] >= limit]:
        who = "The runs" if run.taxa else "The chains"
        who = "The two halves of the run" if run.runs == run.pooled_trees else who
        advice = _LONGER
        if rhats[apart[0]] > _FAR_APART:
            advice += ", and if that does not help, look at the traces for separate peaks or a drift"
        verdict.too_short(
            f"{who} disagree about {listed(apart)}{where} "
            f"(R-hat up to {rhats[apart[0]]:.3f}; it should be under {round(limit, 3):g}): {advice}."
        )

    if scarce := [name for name in sizes if sizes[name] < enough]:
        least = sizes[scarce[0]]
        verdict.too_short(
            f"There are too few effective draws of {listed(scarce)}{each} "
            f"(ESS down to {math.floor(least)}; it should be {enough} or more): {_LONGER}.",
            1.5 * enough / least,
        )
    if estimates:
        within = f" within each of the {run.pooled_trees:,} trees," * is_pooled
        verdict.grounds = (
            f"R-hat is under {round(limit, 3):g}{within} and ESS at least {enough}{each} for every quantity"
        )


def least_mixed_tree(run: Run) -> int:
    sizes = [np.fmin(each.ess_bulk, each.ess_tail) for each in summarise_by_tree(run).values()]
    return int(np.nan_to_num(np.fmin.reduce(sizes), nan=np.inf).argmin())


def _within_trees(run: Run, estimates: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
    """With the diagnostics that hold within the trees, if there are several."""
    found = dict(estimates)
    for name, each in summarise_by_tree(run).items() if run.pooled_trees > 1 else ():
        rhat, bulk, tail = each.judged
        found[name] = replace(estimates[name], rhat=rhat, ess_bulk=bulk, ess_tail=tail)
    return found


def troubled(run: Run, estimates: Mapping[str, Estimate]) -> list[str]:
    """The quantities whose R-hat or ESS is a problem, the worst first."""
    own = _within_trees(run, estimates)
    rhats, sizes = _rhats(own), _sizes(own)
    limit, enough = mixing_limits(len(rhats), run.pooled_trees)
    apart = (name for name in rhats if rhats[name] >= limit)
    return list(dict.fromkeys([*apart, *(name for name in sizes if sizes[name] < enough)]))


def _note_too_few_trees(verdict: Verdict, run: Run) -> None:
    """The trees that were fitted are themselves a sample, which no length of chain makes larger."""
    count, offered, shares = run.pooled_trees, run.origin.settings["trees"]["offered"], tree_shares(run)
    if loose := [name for name, share in shares.items() if share * (1 - count / offered) * MIN_ESS > count]:
        wanted = min(math.ceil(max(shares[name] for name in loose) * MIN_ESS / 50) * 50, offered)
        verdict.notes.append(
            f"The trees differ enough about {listed(loose)} that another {count:,} could move the mean by "
            f"over a twentieth of its SD; for more precision, try --max-trees {wanted}."
        )


def _judge_trees(verdict: Verdict, run: Run, trees: TreeSample) -> None:
    asdsf, difference = trees.asdsf, trees.largest_difference
    if asdsf is not None and difference is not None:
        limit = min(MAX_ASDSF, run.origin.settings.get("stopval") or MAX_ASDSF)
        most = MAX_SPLIT_DIFFERENCE
        on_average = verdict.meets("ASDSF", f"{asdsf:.4f}", f"under {limit}", asdsf < limit)
        at_worst = verdict.meets("Largest split gap", f"{difference:.3f}", f"under {most}", difference < most)
        if not (on_average and at_worst):
            verdict.too_short(
                f"The runs disagree about the tree (ASDSF {asdsf:.4f}, largest split difference "
                f"{difference:.3f}; they should be under {limit} and {MAX_SPLIT_DIFFERENCE}): "
                f"{_LONGER}.",
                (asdsf / limit) ** 2,
            )
        verdict.grounds += (
            ", and " * bool(verdict.grounds) + f"the runs agree on the tree (ASDSF {asdsf:.4f})"
        )
    verdict.grounds = verdict.grounds or "its topologies pass the one check that they allow"
    if trees.ess is None:
        verdict.meets("Topological ESS", "none", "no split is in doubt", True)
        return
    if not verdict.meets(
        "Topological ESS", f"{math.floor(trees.ess):,}", f"{MIN_ESS} or more", trees.ess >= MIN_ESS
    ):
        verdict.too_short(
            f"There are too few effective draws of the topology (ESS {math.floor(trees.ess)}; it should be "
            f"{MIN_ESS} or more): {_LONGER}.",
            1.5 * MIN_ESS / trees.ess,
        )


def _note_vague_ages(verdict: Verdict, run: Run, estimates: Mapping[str, Estimate]) -> None:
    lower, upper = estimates.get("age(root)", Estimate()).eti
    if upper > _VAGUE_AGE * lower and not run.origin.prior_only:
        verdict.notes.append(
            f"The root's age could be anything from {lower:.3g} to {upper:.3g}, so the dates and "
            "calibrations hardly set the scale of time, and every age follows the priors. Add a calibration "
            "with an upper limit, or what is known of the clock's rate."
        )


def _judge_trajectories(verdict: Verdict, run: Run) -> None:
    divergent = run.column("divergent__")
    cure = "declare the bounds of each parameter, write group effects in non-centred form"
    if run.origin.sections:  # a formula's program already does both
        cure = "narrow the priors, use a link that keeps each parameter in its range"
    count = int(divergent.sum())
    wanted = f"up to {MAX_DIVERGENT_SHARE:.1%} of {divergent.size:,}"
    are_few = verdict.meets(
        "Divergences", f"{count:,}", wanted, count <= MAX_DIVERGENT_SHARE * divergent.size
    )
    if count:
        found = f"{count} of {divergent.size} trajectories diverged"
        if not are_few:
            verdict.problems.append(
                f"{found}, so part of the posterior may be missing: {cure}, or try "
                f"{_option(run, 'adapt_delta', 0.99)}."
            )
        else:
            verdict.notes.append(
                f"{found}; that is few, and {_option(run, 'adapt_delta', 0.95)} may remove them."
            )

    if "energy__" in run.columns and run.length - run.skipped >= _FEWEST_FOR_BFMI:
        _judge_energy(verdict, run)
    depth = run.origin.settings.get("max_treedepth", math.inf)
    if "treedepth__" in run.columns and (share := (run.column("treedepth__") >= depth).mean()) > 0.01:
        verdict.notes.append(
            f"{share:.0%} of the trajectories were cut at the largest tree depth, which costs time but not "
            f"accuracy; try {_option(run, 'max_treedepth', depth + 2)}."
        )


def _judge_energy(verdict: Verdict, run: Run) -> None:
    energy = run.column("energy__")
    with np.errstate(all="ignore"):
        bfmi = float(((np.diff(energy) ** 2).mean(1) / energy.var(1)).min())
    if not (
        math.isnan(bfmi) or verdict.meets("E-BFMI", f"{bfmi:.2f}", f"{MIN_BFMI} or more", bfmi >= MIN_BFMI)
    ):
        verdict.problems.append(
            f"A chain moves too slowly between energies to reach the tails (E-BFMI {bfmi:.2f}; it should be "
            f"{MIN_BFMI} or more): use lighter-tailed priors"
            + ("." if run.origin.sections else ", or write group effects in non-centred form.")
        )


def _judge_swaps(verdict: Verdict, run: Run) -> None:
    rates = [rate for ladder in run.swap_rates for rate in ladder if rate is not None]
    if rates and min(rates) < MIN_SWAP_RATE:
        verdict.notes.append(
            f"Two neighbouring heats swap in only {min(rates):.1%} of their tries, so the hotter chains do "
            "not help: the ladder is too wide (lower --temp), or a heated chain ran away because its "
            "density is improper."
        )


def _judge_chains(verdict: Verdict, run: Run, estimates: Mapping[str, Estimate]) -> None:
    kept = run.length - run.skipped
    if not kept:
        verdict.too_short("The run stopped before its tuning ended, so it has no estimates: resume it.")
    elif kept < 10:
        verdict.too_short(f"Each chain kept {kept} draws, too few to judge: {_LONGER}.")
    else:
        ages = summarise_ages(run.trees) if isinstance(run.trees, DatedTrees) else {}
        _judge_mixing(verdict, run, {**_within_trees(run, estimates), **ages})
        if run.pooled_trees > 1:
            _note_too_few_trees(verdict, run)
        _note_vague_ages(verdict, run, estimates)
        if run.trees:
            _judge_trees(verdict, run, run.trees)
        if "divergent__" in run.columns:
            _judge_trajectories(verdict, run)
        _judge_swaps(verdict, run)
        if run.runs == run.pooled_trees:
            verdict.notes.append("A single run cannot show that it missed a peak; two or more can.")


def _judge_stones(verdict: Verdict, run: Run) -> None:
    found = evidence(run)
    if not found:
        verdict.problems.append("The run stopped before its last stone, so it has no estimate: resume it.")
        return
    limit = MAX_EVIDENCE_ERROR
    if not verdict.meets("Standard error", f"{found.error:.2g}", f"under {limit}", found.error <= limit):
        verdict.problems.append(
            f"The log evidence is uncertain by {found.error:.2g} (it should be under {MAX_EVIDENCE_ERROR}): "
            f"{_longer(run, (1.5 * found.error / MAX_EVIDENCE_ERROR) ** 2)}."
        )
    if found.fewest_effective < MIN_DRAWS_ON_A_STONE:
        verdict.problems.append(
            f"On one stone the weights rest on about {found.fewest_effective:.0f} draws, which biases the "
            "estimate: use more stones (--stones), or more draws on each."
        )
    if run.runs == 1:
        verdict.notes.append("A single run cannot show that it missed a peak; two or more can.")
    verdict.grounds = f"the standard error of the log evidence is {found.error:.2g}"


def _judge_limits(verdict: Verdict, grid: Grid) -> None:
    bounds = "If a limit is a true bound, declare it; a Python function should return -inf beyond a bound."
    if grid.mass_outside is None:
        edges = listed([f"{tail.axis} {tail.side} {tail.limit:g}" for tail in grid.tails])
        verdict.problems.append(
            f"Mass lies beyond the edge of the grid and does not die away ({edges}), so the posterior is "
            f"improper or has very long tails: use proper priors, or --method nuts. {bounds}"
        )
    elif not verdict.meets(
        "Mass cut off",
        f"{grid.mass_outside:.2%}",
        f"under {MAX_MASS_OUTSIDE:.1%}",
        grid.mass_outside <= MAX_MASS_OUTSIDE,
    ):
        noticeable = MAX_MASS_OUTSIDE / len(grid.tails)
        edges = ", ".join(
            f"{tail.mass:.2%} with {tail.axis} {tail.side} {tail.limit:g}"
            for tail in grid.tails
            if tail.mass and tail.mass > noticeable
        )
        verdict.problems.append(
            f"Mass lies beyond the edge of the grid, which cuts off {grid.mass_outside:.2%} of the posterior "
            f"({edges}): widen those limits, or give none and they will be found. {bounds}"
        )


def _is_coarse(grid: Grid, number: int) -> bool:
    """A thin ridge can cross many points of each marginal, yet few of any one line."""
    return bool(
        grid.axes[number].name in grid.unresolved
        or grid.marginal(number).max() > MAX_MARGINAL_SHARE
        or grid.mass.max(number).sum() > MAX_LINE_SHARE
    )


def _judge_grid(verdict: Verdict, grid: Grid) -> None:
    _judge_limits(verdict, grid)
    continuous = [number for number, axis in enumerate(grid.axes) if not axis.discrete]
    if coarse := [grid.axes[number].name for number in continuous if _is_coarse(grid, number)]:
        verdict.problems.append(
            f"The grid is too coarse for {listed(coarse)}, where a peak falls on too few points: "
            "use more points, narrower limits, or --method nuts."
        )
    grounds = []
    if continuous:
        grounds.append(
            f"the grid is fine enough, and a search beyond its limits found under {MAX_MASS_OUTSIDE:.1%} "
            "of the mass"
        )
    if discrete := [axis.name for axis in grid.axes if axis.discrete]:
        grounds.append(f"the sum takes in only the listed values of {listed(discrete)}")
    verdict.grounds = "; ".join(grounds)


def _note_missing_values(verdict: Verdict, run: Run, estimates: Mapping[str, Estimate]) -> None:
    derived = [each for each in run.variables if each.role == "derived"]
    blank = [name for each in derived for name in each.column_names() if math.isnan(estimates[name].mean)]
    missing = {name: draws for name in blank if (draws := np.isnan(run.column(name))).any()}
    if not missing:
        return
    if run.origin.method == "optimize":
        names = [each.name for each in derived if not missing.keys().isdisjoint(each.column_names())]
        verdict.notes.append(f"There is no MAP of {listed(names)}: random or undefined values have none.")
    else:
        affected = np.any(list(missing.values()), axis=0)
        verdict.notes.append(
            f"In {affected.sum()} of {affected.size} draws a value is missing (NaN), so there is no summary "
            f"of {listed(list(missing))}: look for a root, a log or an argument that is out of range."
        )


def judge(run: Run, estimates: Mapping[str, Estimate]) -> Verdict:
    verdict = Verdict(
        list(run.problems), [*run.notes, *run.origin.settings.get("trees", {}).get("doubts", ())]
    )
    if run.origin.prior_only:
        verdict.notes.insert(0, "The likelihood was left out, so this is the prior and not the posterior.")
    if run.origin.method == "stones":
        _judge_stones(verdict, run)
        return verdict
    _note_missing_values(verdict, run, estimates)
    if run.grid:
        _judge_grid(verdict, run.grid)
    elif run.is_mcmc:
        _judge_chains(verdict, run, estimates)
        verdict.problems = [each.replace(_LONGER, _longer(run, verdict.factor)) for each in verdict.problems]
        if not run.finished and run.has_estimates:
            verdict.notes.append("The run has not reached its planned length; this judges the draws so far.")
    elif run.origin.method == "simulation":
        verdict.grounds = "the program has no parameters, so its draws are independent"
    else:
        verdict.grounds = "the optimiser reached a peak, though a peak says nothing of uncertainty"
    return verdict
