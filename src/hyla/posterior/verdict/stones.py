"""Whether stepping stones give the evidence precisely enough."""

from hyla.posterior.stones import evidence
from hyla.posterior.verdict.findings import Findings

# Both are judgements. An error of 0.5 in the log leaves the evidence uncertain by a factor of 1.6.
MAX_EVIDENCE_ERROR, MIN_DRAWS_ON_A_STONE = 0.5, 10


def judge_stones(findings: Findings) -> None:
    if not (found := evidence(findings.run)):
        findings.too_short("The run stopped before its last stone, so it has no estimate")
        return
    limit = MAX_EVIDENCE_ERROR
    if not findings.meets("Standard error", f"{found.error:.2g}", f"under {limit}", found.error <= limit):
        cause = f"The log evidence is uncertain by {found.error:.2g} (it should be under {limit})"
        findings.too_short(cause, (1.5 * found.error / limit) ** 2)
    if found.fewest_effective < MIN_DRAWS_ON_A_STONE:
        cause = f"On one stone the weights rest on about {found.fewest_effective:.0f} draws"
        remedy = "use more stones (--stones), or more draws on each"
        findings.add(f"{cause}, which biases the estimate", remedy, "setting")
    findings.grounds = f"the standard error of the log evidence is {found.error:.2g}"
