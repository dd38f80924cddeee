"""Whether to trust a run and, if not, what to do: in plain words. Each kind of check has a file."""

import math
from collections.abc import Mapping

import numpy as np

from hyla.core.problem import Problem
from hyla.posterior.estimates import Estimate, summarise_ages, tree_shares
from hyla.posterior.methods import facts_of
from hyla.posterior.run import Run
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.verdict.findings import Findings, Verdict, listed
from hyla.posterior.verdict.grid import judge_grid
from hyla.posterior.verdict.mixing import MIN_ESS, judge_mixing, with_checks_by_tree
from hyla.posterior.verdict.peaks import judge_peaks, judge_survey
from hyla.posterior.verdict.sampler import judge_swaps, judge_trajectories
from hyla.posterior.verdict.stones import judge_stones
from hyla.posterior.verdict.tails import judge_tails
from hyla.posterior.verdict.trees import judge_trees, note_vague_ages

__all__ = ["MIN_ESS", "Verdict", "judge"]

_FEWEST_JUDGED = 10  # R-hat and ESS halve each chain, and mean nothing for halves of under five draws.


def _note_too_few_trees(findings: Findings) -> None:
    """The trees that were fitted are themselves a sample, which no length of chain makes larger."""
    run = findings.run
    count, offered, shares = run.pooled_trees, run.origin.settings["trees"]["offered"], tree_shares(run)
    if loose := [name for name, share in shares.items() if share * (1 - count / offered) * MIN_ESS > count]:
        wanted = min(math.ceil(max(shares[name] for name in loose) * MIN_ESS / 50) * 50, offered)
        findings.notes.append(
            f"The trees differ enough about {listed(loose)} that another {count:,} could move the mean by "
            f"over a twentieth of its SD; for more precision, try {findings.spelt(f'--max-trees {wanted}')}."
        )


def _note_missing_values(findings: Findings, estimates: Mapping[str, Estimate]) -> None:
    run = findings.run
    derived = [each for each in run.variables if each.role == "derived"]
    blank = [name for each in derived for name in each.column_names() if math.isnan(estimates[name].mean)]
    missing = {name: draws for name in blank if (draws := np.isnan(run.column(name))).any()}
    if not missing:
        return
    if run.origin.is_optimum:
        names = [each.name for each in derived if not missing.keys().isdisjoint(each.column_names())]
        findings.notes.append(f"There is no MAP of {listed(names)}: random or undefined values have none.")
    else:
        affected = np.any(list(missing.values()), axis=0)
        findings.notes.append(
            f"In {affected.sum()} of {affected.size} draws a value is missing (NaN), so there is no summary "
            f"of {listed(list(missing))}: look for a root, a log or an argument that is out of range."
        )


def _judge_draws(findings: Findings, estimates: Mapping[str, Estimate], judges_ages: bool) -> None:
    run = findings.run
    judge_peaks(findings)
    ages = summarise_ages(run.trees) if judges_ages and isinstance(run.trees, DatedTrees) else {}
    judge_mixing(findings, with_checks_by_tree(run, estimates) | ages)
    judge_tails(findings, estimates)
    if run.pooled_trees > 1:
        _note_too_few_trees(findings)
    note_vague_ages(findings, estimates)
    if run.trees:
        judge_trees(findings, run.trees)
    if "divergent__" in run.columns:
        judge_trajectories(findings)
    judge_swaps(findings)
    if run.origin.standardised_effects and any(each.cure != "length" for each in findings.problems):
        plain = findings.spelt("--method nuts")
        findings.notes.append(f"A few models mix better if their effects are not standardised: try {plain}.")


def _judge_chains(findings: Findings, estimates: Mapping[str, Estimate], judges_ages: bool) -> None:
    run = findings.run
    if not (kept := run.length - run.skipped):
        findings.too_short("The run stopped before its tuning ended, so it has no estimates")
    elif run.is_provisional:
        findings.too_short(
            "The estimates are provisional. The likelihood has levelled off, but they use draws from the "
            "tuning, which need not follow the posterior exactly"
        )
        _judge_draws(findings, estimates, judges_ages)
    elif kept < _FEWEST_JUDGED:
        findings.too_short(f"Each chain kept {kept} draws, too few to judge")
    else:
        _judge_draws(findings, estimates, judges_ages)
    if not run.finished and run.has_estimates:
        findings.notes.append("The run has not reached its planned length; this judges the draws so far.")


def known_beforehand(run: Run) -> Findings:
    """What was found in the model and its data before sampling, and in warm-up."""
    settings = run.origin.settings
    notes = [*run.notes, *settings.get("notes", ()), *settings.get("trees", {}).get("doubts", ())]
    findings = Findings(run, [Problem(*each) for each in settings.get("problems", ())], notes)
    if run.origin.prior_only:
        findings.notes.insert(0, "The likelihood was left out, so this is the prior and not the posterior.")
    judge_survey(findings)
    return findings


def judge(run: Run, estimates: Mapping[str, Estimate], judges_ages: bool = True) -> Verdict:
    findings = known_beforehand(run)
    if run.origin.is_stepping_stones:
        judge_stones(findings)
    else:
        _note_missing_values(findings, estimates)
        if run.grid:
            judge_grid(findings, run.grid)
        elif run.is_mcmc:
            _judge_chains(findings, estimates, judges_ages)
        else:
            findings.grounds = facts_of(run).grounds
    if run.is_mcmc and findings.measures and run.runs == run.pooled_trees:
        findings.notes.append("A single run cannot show that it missed a peak; two or more can.")
    return findings.verdict()
