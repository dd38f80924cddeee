"""Whether to trust an estimate that is made from a run."""

from collections.abc import Sequence

from hyla.posterior.estimates import summarise
from hyla.posterior.run import Run
from hyla.posterior.verdict import Verdict, judge

UNTRUSTED_RUN = "The run itself cannot be trusted yet: see its verdict."


def verdict_on(run: Run) -> Verdict:
    return judge(run, summarise(run))


def judged(problems: Sequence[str], grounds: str) -> str:
    """The verdict on an estimate, in the words of the verdict on a run."""
    if not problems:
        return f"You can trust this: {grounds}."
    return "\n".join(["Do not trust this yet.", *(f"- {each}" for each in problems)])
