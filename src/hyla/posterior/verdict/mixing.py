"""Whether the chains agree, and have enough effective draws of each quantity."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hyla.core.variable import Variable
from hyla.posterior.diagnostics import convergence
from hyla.posterior.estimates import Estimate, summarise_by_tree
from hyla.posterior.methods import facts_of
from hyla.posterior.run import Run
from hyla.posterior.verdict.findings import Findings

# Vehtari et al. (2021) ask for an R-hat under 1.01, and for an ESS of 100 from each of four chains.
MIN_ESS, _LEAST_ESS_ON_A_TREE = 400, 100
# The next three are judgements. `conformance verdicts` counts the wrong verdicts that they let through.
# An R-hat this high means separate peaks or a drift, seldom mere noise.
_FAR_APART = 1.2
# A chain with this ESS by itself has settled, so it would not come to agree with the others by going on.
_SETTLED_ESS = 100
# Chains with less ESS than this after their method's `steps_to_mix` have not begun to mix.
_UNMIXED_ESS = 20
_SLOWER_WITHIN_GIBBS = 10  # Unknowns that are updated one by one get this many times the steps.
# Draws past this size come only from a density that does not fall off.
_RUNAWAY = 1e100


def rhat_limit(quantities: int) -> float:
    """The limit is 1.01 up to ten quantities. Beyond, it grows as the largest of so many chance values.

    The excess of R-hat over 1 is near a scaled chi-square on 7 degrees of freedom for four split chains,
    whose Bonferroni quantile gains about 0.3 of its value at ten with each factor of ten.
    """
    return 1 + 0.01 * (1 + 0.3 * math.log10(max(quantities, 10) / 10))


def mixing_limits(quantities: int, trees: int) -> tuple[float, int]:
    """The limits of R-hat and ESS. One of many trees needs fewer draws, which leave its R-hat noisier."""
    least = max(math.ceil(MIN_ESS / trees), _LEAST_ESS_ON_A_TREE)
    return 1 + (rhat_limit(quantities * trees) - 1) * (MIN_ESS / least), least


def _rhats(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """Each quantity's R-hat, the worst first."""
    found = ((name, each.rhat) for name, each in estimates.items() if not math.isnan(each.rhat))
    return dict(sorted(found, key=lambda item: -item[1]))


def _sizes(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """The lesser of bulk and tail ESS, the worst first."""
    found = ((name, each.least_ess) for name, each in estimates.items())
    return dict(sorted((item for item in found if not math.isnan(item[1])), key=lambda item: item[1]))


def with_checks_by_tree(run: Run, estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """The estimates, with the diagnostics that hold within each tree if a regression has several."""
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
    own = with_checks_by_tree(run, estimates)
    rhats, sizes = _rhats(own), _sizes(own)
    limit, enough = mixing_limits(len(rhats), run.pooled_trees)
    apart = (name for name in rhats if rhats[name] >= limit)
    return list(dict.fromkeys([*apart, *(name for name in sizes if sizes[name] < enough)]))


def give_a_prior(run: Run) -> str:
    return "give every parameter a proper prior" + (" with --prior" if run.origin.is_formula else "")


def cross_between_peaks(run: Run) -> str:
    """The remedy for chains that stay on separate peaks."""
    heats = len(run.heats[0]) if run.heats else 1
    return facts_of(run).remedy_for_peaks.format(chains=max(3 * heats, 12))


def _is_stuck(variable: Variable, estimates: Mapping[str, Estimate]) -> bool:
    """A type may fix some elements, such as the diagonal of a correlation matrix, or all if its size is 1."""
    own = [estimates[name] for name in variable.column_names()]
    if variable.shape[-1:] == (1,) and all(each.mean in (0, 1) for each in own):
        return False
    return all(each.sd == 0 for each in own)


def _judge_movement(findings: Findings, estimates: Mapping[str, Estimate]) -> None:
    run = findings.run
    variables = (each for each in run.variables if each.role == "parameter" and _is_stuck(each, estimates))
    still = [name for each in variables for name in each.column_names()]
    # Another program's log does not say which columns are free, but some must be.
    is_still = run.origin.is_foreign and all(each.sd == 0 for each in estimates.values())
    if frozen := list(estimates) if is_still else still:
        findings.add(
            f"The chains never moved in {findings.named(frozen)}",
            "check that the model leaves room to move, and that no window or step size is set too wide",
        )
    sizes = {name: abs(estimates[name].mean) + estimates[name].sd for name in run.parameter_names}
    runaway = [name for name, size in sizes.items() if not size < _RUNAWAY]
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
    who = "The runs" if run.is_phylogeny else "The chains"
    who = "The two halves of the run" if run.runs == run.pooled_trees else who
    where = " within a tree" if run.pooled_trees > 1 else ""
    worst = f"{rhats[apart[0]]:.3f}" if rhats[apart[0]] < 10 else "10 and more"
    cause = (
        f"{who} disagree about {findings.named(apart)}{where} "
        f"(R-hat up to {worst}; it should be under {round(limit, 3):g})"
    )
    # A run of trees may still leave a poor island, so it is the splits that show whether to give it up.
    is_judged_by_splits = run.is_phylogeny and not run.origin.is_foreign
    if rhats[apart[0]] > _FAR_APART and not is_judged_by_splits and _has_each_settled(run, apart[0]):
        cause += ", though each has settled, so they are on separate peaks"
        findings.add(cause, cross_between_peaks(run))
    else:
        findings.too_short(cause)


def _judge_sizes(findings: Findings, sizes: Mapping[str, float], enough: int) -> None:
    run = findings.run
    if not (scarce := [name for name in sizes if sizes[name] < enough]) or findings.is_hopeless:
        return
    least, steps = sizes[scarce[0]], (run.length - run.skipped) * run.thin
    names = findings.named(scarce) + (" per tree" if run.pooled_trees > 1 else "")
    figures = f"ESS down to {math.floor(least)}; it should be {enough} or more"
    patience = facts_of(run).steps_to_mix * (_SLOWER_WITHIN_GIBBS if run.origin.is_within_gibbs else 1)
    if least < _UNMIXED_ESS and steps >= patience:
        remedy = f"look at the traces, and if they drift, {give_a_prior(run)} that suits its scale"
        if not facts_of(run).is_nuts:
            remedy = "leave out any --window, or if the model has a gradient, use --method nuts"
        elif run.origin.is_formula:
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
        agreement = f"R-hat is under {round(limit, 3):g}{within}"
        findings.grounds = f"{agreement} and ESS at least {enough}{each} for every quantity"
