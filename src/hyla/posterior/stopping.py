"""The test by which a run with no given length stops: the verdict, reached cheaply where it is bad."""

from hyla.posterior.estimates import from_draws, summarise
from hyla.posterior.run import Run
from hyla.posterior.verdict import MIN_ESS, judge, rhat_limit, troubled

_MOST_SUSPECTS = 4
_FEW = 16  # quantities, which cost hardly more to summarise than one


def _failing(run: Run, names: list[str], quantities: int) -> list[str]:
    estimates = from_draws(run.kept(), 0.95, [run.columns[name] for name in names])
    return [
        name
        for name, each in zip(names, estimates, strict=True)
        if each.rhat >= rhat_limit(quantities) or each.ess_bulk < MIN_ESS or each.ess_tail < MIN_ESS
    ]


def needs_more_draws(run: Run, suspects: list[str]) -> bool:
    """`suspects` remembers the quantities that failed last. They change the cost, and never the answer.

    Of many quantities, the slowest is most often a lone one, such as the scale of a hierarchy.
    """
    if run.pooled_trees > 1:
        return judge(run, summarise(run)).needs_more_draws
    judged = [each for each in run.variables if each.role != "sampler"]
    quantities = sum(each.size for each in judged)
    lone = [name for each in reversed(judged) if each.size == 1 for name in each.column_names()]
    for names in (suspects, lone[: quantities // 4] * (quantities > _FEW)):
        if run.has_estimates and (failing := _failing(run, names, quantities)):
            suspects[:] = failing[:_MOST_SUSPECTS]
            return True
    suspects[:] = troubled(summarise(run))[:_MOST_SUSPECTS]
    return judge(run, summarise(run)).needs_more_draws
