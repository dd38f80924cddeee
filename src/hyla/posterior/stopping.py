"""The test by which a run with no given length stops: the verdict, reached cheaply where it is bad."""

from hyla.posterior.estimates import from_draws, summarise, within_trees
from hyla.posterior.run import Run
from hyla.posterior.verdict import judge, mixing_limits, troubled

_MOST_SUSPECTS = 4
_FEW = 16  # quantities, which cost hardly more to summarise than one


def _failing(run: Run, names: list[str], quantities: int) -> list[str]:
    if run.pooled_trees > 1:
        checks = [each.judged for each in within_trees(run, names).values()]
    else:
        estimates = from_draws(run.kept(), 0.95, [run.columns[name] for name in names])
        checks = [(each.rhat, each.ess_bulk, each.ess_tail) for each in estimates]
    limit, enough = mixing_limits(quantities, run.pooled_trees)
    return [
        name
        for name, (rhat, bulk, tail) in zip(names, checks, strict=True)
        if rhat >= limit or bulk < enough or tail < enough
    ]


def needs_more_draws(run: Run, suspects: list[str]) -> bool:
    """`suspects` remembers the quantities that failed last. They change the cost, and never the answer.

    Of many quantities, the slowest is most often a lone one, such as the scale of a hierarchy.
    """
    judged = [each for each in run.variables if each.role != "sampler"]
    quantities = sum(each.size for each in judged)
    lone = [name for each in reversed(judged) if each.size == 1 for name in each.column_names()]
    for names in (suspects, lone[: quantities // 4] * (quantities > _FEW)):
        if run.has_estimates and (failing := _failing(run, names, quantities)):
            suspects[:] = failing[:_MOST_SUSPECTS]
            return True
    suspects[:] = troubled(run, summarise(run))[:_MOST_SUSPECTS]
    return judge(run, summarise(run)).needs_more_draws
