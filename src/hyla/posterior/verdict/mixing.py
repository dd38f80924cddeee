"""Whether the chains agree, and have enough effective draws of each quantity."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hyla.posterior.diagnostics import convergence
from hyla.posterior.estimates import Estimate, summarise_by_tree
from hyla.posterior.run import Run
from hyla.posterior.verdict.findings import Findings

MIN_ESS, _LEAST_ESS_ON_A_TREE = 400, 100
# An R-hat this high means separate peaks or a drift, seldom mere noise.
_FAR_APART = 1.2
# A chain with this ESS by itself has settled, so it would not come to agree with the others by going on.
_SETTLED_ESS = 100
# Chains with less ESS than this after so many steps have not begun to mix. The steps are about a ninth of
# each method's cap, at which they would still be short of the ESS that is needed.
_UNMIXED_ESS, _STEPS_TO_MIX = 20, {"nuts": 2250, "metropolis": 30_000, "mc3": 30_000}
# Draws past this size come only from a density that does not fall off.
_RUNAWAY = 1e100


def rhat_limit(quantities: int) -> float:
    """1.01 up to ten quantities. Beyond, it grows as the largest of so many chance values does.

    The excess of R-hat over 1 is near a scaled chi-square on 7 degrees of freedom for four split chains,
    whose Bonferroni quantile gains about 0.3 of its value at ten with each factor of ten.
    """
    return 1 + 0.01 * (1 + 0.3 * math.log10(max(quantities, 10) / 10))


def mixing_limits(quantities: int, trees: int) -> tuple[float, int]:
    """Of R-hat and ESS. One of many trees weighs less and needs fewer draws, which leave R-hat noisier."""
    least = max(math.ceil(MIN_ESS / trees), _LEAST_ESS_ON_A_TREE)
    return 1 + (rhat_limit(quantities * trees) - 1) * (MIN_ESS / least), least


def _rhats(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """The worst first."""
    found = ((name, each.rhat) for name, each in estimates.items() if not math.isnan(each.rhat))
    return dict(sorted(found, key=lambda item: -item[1]))


def _sizes(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """The lesser of bulk and tail ESS, the worst first."""
    found = ((name, float(np.fmin(each.ess_bulk, each.ess_tail))) for name, each in estimates.items())
    return dict(sorted((item for item in found if not math.isnan(item[1])), key=lambda item: item[1]))


def within_trees(run: Run, estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """With the diagnostics that hold within the trees, if there are several."""
    found = dict(estimates)
    for name, each in summarise_by_tree(run).items() if run.pooled_trees > 1 else ():
        rhat, bulk, tail = each.judged
        found[name] = replace(estimates[name], rhat=rhat, ess_bulk=bulk, ess_tail=tail)
    return found


def least_mixed_tree(run: Run) -> int:
    sizes = [np.fmin(each.ess_bulk, each.ess_tail) for each in summarise_by_tree(run).values()]
    return int(np.nan_to_num(np.fmin.reduce(sizes), nan=np.inf).argmin())


def troubled(run: Run, estimates: Mapping[str, Estimate]) -> list[str]:
    """The quantities whose R-hat or ESS is a problem, the worst first."""
    own = within_trees(run, estimates)
    rhats, sizes = _rhats(own), _sizes(own)
    limit, enough = mixing_limits(len(rhats), run.pooled_trees)
    apart = (name for name in rhats if rhats[name] >= limit)
    return list(dict.fromkeys([*apart, *(name for name in sizes if sizes[name] < enough)]))


def give_a_prior(run: Run) -> str:
    return "give every parameter a proper prior" + (" with --prior" if run.origin.model == "formula" else "")


def cross_between_peaks(run: Run) -> str:
    """The remedy for chains that stay on separate peaks."""
    if run.origin.is_foreign:
        return "compare the runs' traces, and run again with heated chains or with one peak ruled out"
    if run.taxa or run.origin.method == "mc3":
        heats = len(run.heats[0]) if run.heats else 1
        return f"run again with more heated chains (try --chains {max(3 * heats, 12)})"
    if run.origin.method == "metropolis":
        return "use --method mc3, or if the model has a gradient, --method nuts"
    return "rule out all peaks but one with bounds, an order or tighter priors, or try --method mc3"


def _judge_movement(findings: Findings, estimates: Mapping[str, Estimate]) -> None:
    run = findings.run
    variables = [each.column_names() for each in run.variables if each.role == "parameter"]
    free = [name for names in variables for name in names]
    # Some elements of a matrix are constant by its type, such as the diagonal of a correlation matrix.
    still = [name for names in variables if all(estimates[each].sd == 0 for each in names) for name in names]
    # Another program's log does not say which columns are free, but some must be.
    is_still = run.origin.is_foreign and all(each.sd == 0 for each in estimates.values())
    if frozen := list(estimates) if is_still else still:
        findings.add(
            f"The chains never moved in {findings.named(frozen)}",
            "check that the model leaves room to move, and that no window or step size is set too wide",
        )
    runaway = [name for name in free if not abs(estimates[name].mean) + estimates[name].sd < _RUNAWAY]
    if runaway and not findings.is_hopeless:
        names = findings.named(runaway)
        cause = f"The chains ran away to infinity in {names}, so the posterior is probably improper"
        findings.add(cause, give_a_prior(run))


def _has_each_settled(run: Run, name: str) -> bool:
    if name not in run.columns or run.runs == run.pooled_trees:
        return False
    return bool((convergence.ess_bulk(run.column(name)[:, None]) >= _SETTLED_ESS).all())


def _judge_agreement(findings: Findings, rhats: Mapping[str, float], limit: float) -> None:
    run = findings.run
    if not (apart := [name for name in rhats if rhats[name] >= limit]) or findings.is_hopeless:
        return
    who = "The runs" if run.taxa else "The chains"
    who = "The two halves of the run" if run.runs == run.pooled_trees else who
    where = " within a tree" if run.pooled_trees > 1 else ""
    worst = f"{rhats[apart[0]]:.3f}" if rhats[apart[0]] < 10 else "10 and more"
    cause = (
        f"{who} disagree about {findings.named(apart)}{where} "
        f"(R-hat up to {worst}; it should be under {round(limit, 3):g})"
    )
    # A run of trees may still leave a poor island, so it is the splits that show whether to give it up.
    is_open_to_trees = bool(run.taxa) and not run.origin.is_foreign
    if rhats[apart[0]] > _FAR_APART and not is_open_to_trees and _has_each_settled(run, apart[0]):
        findings.add(
            f"{cause}, though each has settled, so they are on separate peaks", cross_between_peaks(run)
        )
    else:
        findings.too_short(cause)


def _judge_sizes(findings: Findings, sizes: Mapping[str, float], enough: int) -> None:
    run = findings.run
    if not (scarce := [name for name in sizes if sizes[name] < enough]) or findings.is_hopeless:
        return
    least, steps = sizes[scarce[0]], (run.length - run.skipped) * run.thin
    names = findings.named(scarce) + (" per tree" if run.pooled_trees > 1 else "")
    figures = f"ESS down to {math.floor(least)}; it should be {enough} or more"
    if least < _UNMIXED_ESS and steps >= _STEPS_TO_MIX.get(run.origin.method, math.inf):
        remedy = f"look at the traces, and if they drift, {give_a_prior(run)} that suits its scale"
        if run.origin.method != "nuts":
            remedy = "leave out any --window, or if the model has a gradient, use --method nuts"
        elif run.origin.model == "formula":
            remedy = "give tighter priors to what the data cannot determine, or simplify the formula"
        findings.add(f"After {steps:,} steps the chains have not begun to mix in {names} ({figures})", remedy)
    else:
        findings.too_short(f"There are too few effective draws of {names} ({figures})", 1.5 * enough / least)


def judge_mixing(findings: Findings, estimates: Mapping[str, Estimate]) -> None:
    run, rhats, sizes = findings.run, _rhats(estimates), _sizes(estimates)
    limit, enough = mixing_limits(len(rhats), run.pooled_trees)
    where, each = (" within a tree", " per tree") if run.pooled_trees > 1 else ("", "")
    if rhats:
        worst, least = max(rhats.values()), min(sizes.values(), default=math.inf)
        shown = f"{least if least >= enough else np.floor(least):,.0f}"
        findings.meets(f"Largest R-hat{where}", f"{worst:.3f}", f"under {round(limit, 3):g}", worst < limit)
        findings.meets(f"Smallest ESS{each}", shown, f"{enough} or more", least >= enough)
    _judge_movement(findings, estimates)
    _judge_agreement(findings, rhats, limit)
    _judge_sizes(findings, sizes, enough)
    if estimates:
        within = f" within each of the {run.pooled_trees:,} trees," if run.pooled_trees > 1 else ""
        findings.grounds = (
            f"R-hat is under {round(limit, 3):g}{within} and ESS at least {enough}{each} for every quantity"
        )
