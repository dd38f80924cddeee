"""The test by which a run with no given length stops: the verdict, reached cheaply where it is bad."""

from hyla.posterior.estimates import estimates_of, summarise, within_trees
from hyla.posterior.run import Run
from hyla.posterior.trees.dated import DatedTrees
from hyla.posterior.verdict import judge, known_beforehand
from hyla.posterior.verdict.findings import Findings
from hyla.posterior.verdict.mixing import mixing_limits, troubled
from hyla.posterior.verdict.peaks import judge_peaks
from hyla.posterior.verdict.tails import is_too_soon_to_stop
from hyla.posterior.verdict.trees import judge_agreement_of_trees, judge_trees

# These change only the cost of the test. So few quantities take hardly longer to summarise than one.
_MOST_SUSPECTS, _FEW = 4, 32


def _failing(run: Run, names: list[str], quantities: int) -> list[str]:
    if run.pooled_trees > 1:
        checks = [each.judged for each in within_trees(run, names).values()]
    else:
        checks = [(each.rhat, each.ess_bulk, each.ess_tail) for each in estimates_of(run, names, 0.95)]
    limit, enough = mixing_limits(quantities, run.pooled_trees)
    return [
        name
        for name, (rhat, bulk, tail) in zip(names, checks, strict=True)
        if rhat >= limit or bulk < enough or tail < enough
    ]


def _do_splits_fail(run: Run) -> bool:
    """The splits are most often the slowest, and are quicker to judge than the ages. Their ESS comes last."""
    findings = Findings(run)
    if run.trees:
        judge_agreement_of_trees(findings, run.trees)
    if run.trees and not findings.problems:
        judge_trees(findings, run.trees)
    return bool(findings.problems)


def needs_more_draws(run: Run, suspects: list[str], extensions: int) -> bool:
    """`suspects` remembers the quantities that failed last. They change the cost, and never the answer.

    Of many quantities, the slowest is most often a lone one, such as the scale of a hierarchy. To give a run
    up for its mixing takes the whole summary, so that is weighed only after every second extension.
    """
    findings = known_beforehand(run)
    if run.has_estimates:
        judge_peaks(findings)
    if findings.is_hopeless:
        return False
    may_give_up = extensions > 0 and extensions % 2 == 0
    judged = [each for each in run.variables if each.role != "sampler"]
    quantities = sum(each.size for each in judged)
    lone = [name for each in reversed(judged) if each.size == 1 for name in each.column_names()]
    ages = 2 * len(run.taxa) if isinstance(run.trees, DatedTrees) else 0  # The verdict counts no more.
    for names in () if may_give_up else (suspects, lone[: quantities // 4] if quantities > _FEW else []):
        if run.has_estimates and (failing := _failing(run, names, quantities + ages)):
            suspects[:] = failing[:_MOST_SUSPECTS]
            return True
    if run.has_estimates and not may_give_up and _do_splits_fail(run):
        return True
    suspects[:] = troubled(run, summarise(run))[:_MOST_SUSPECTS]
    # The ages of clades take longest to judge, and can only ask for more draws, as failing splits already do.
    verdict = judge(run, summarise(run), judges_ages=not _do_splits_fail(run))
    if verdict.is_hopeless:
        return not may_give_up
    return verdict.needs_more_draws or is_too_soon_to_stop(run, summarise(run))
