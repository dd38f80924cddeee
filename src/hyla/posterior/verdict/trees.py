"""Whether the runs agree on the tree, and have really moved between the trees in doubt."""

import math
from collections.abc import Mapping

from hyla.posterior.estimates import Estimate
from hyla.posterior.trees.sample import TreeSample
from hyla.posterior.verdict.findings import Findings
from hyla.posterior.verdict.mixing import MIN_ESS, cross_between_peaks

# MrBayes's manual asks for an ASDSF under 0.01, and PhyloBayes's for a largest difference under 0.1.
MAX_ASDSF, MAX_SPLIT_DIFFERENCE = 0.01, 0.1
# This is 7,500 tours. Chains that never cross in this time would probably cross under 40 times by the cap.
_GENERATIONS_PER_TAXON_TO_CROSS = 30_000
_FOREIGN_TREES_TO_CROSS = 750  # Other programs usually keep a thousand or more, and a quarter is burn-in.
_VAGUE_AGE = 10  # An interval whose ends differ by this factor leaves even the order of magnitude open.


def judge_agreement_of_trees(findings: Findings, trees: TreeSample) -> None:
    asdsf, difference = trees.asdsf, trees.largest_difference
    if asdsf is None or difference is None:
        return
    limit = min(MAX_ASDSF, findings.run.origin.settings.get("stopval") or MAX_ASDSF)
    most = MAX_SPLIT_DIFFERENCE
    on_average = findings.meets("ASDSF", f"{asdsf:.4f}", f"under {limit}", asdsf < limit)
    at_worst = findings.meets("Largest split gap", f"{difference:.3f}", f"under {most}", difference < most)
    if not (on_average and at_worst):
        findings.too_short(
            f"The runs disagree about the tree (ASDSF {asdsf:.4f}, largest split difference "
            f"{difference:.3f}; they should be under {limit} and {most})",
            (asdsf / limit) ** 2,
        )
    agreement = f"the runs agree on the tree (ASDSF {asdsf:.4f})"
    findings.grounds = f"{findings.grounds}, and {agreement}" if findings.grounds else agreement


def _judge_splits(findings: Findings, trees: TreeSample) -> None:
    run, slowest = findings.run, trees.slowest_split
    if slowest is None:
        findings.meets("Topological ESS", "none", "no split is in doubt", True)
        return
    size = math.floor(slowest.ess)
    if findings.meets("Topological ESS", f"{size:,}", f"{MIN_ESS} or more", slowest.ess >= MIN_ESS):
        return
    if run.origin.is_foreign:
        has_had_time = len(trees) // run.runs >= _FOREIGN_TREES_TO_CROSS
    else:
        has_had_time = run.length * run.thin >= _GENERATIONS_PER_TAXON_TO_CROSS * len(run.taxa)
    if not slowest.changes and has_had_time:
        findings.add(
            f"The chains are on separate islands of trees. Some always have the split {slowest.name} and the "
            "others never, so its probability is an accident of where they started",
            cross_between_peaks(run),
        )
    else:
        findings.too_short(
            f"There are too few effective draws of the topology, and fewest of the split {slowest.name} "
            f"(ESS {size}; it should be {MIN_ESS} or more)",
            1.5 * MIN_ESS / slowest.ess,
        )


def judge_trees(findings: Findings, trees: TreeSample) -> None:
    judge_agreement_of_trees(findings, trees)
    _judge_splits(findings, trees)
    findings.grounds = findings.grounds or "its topologies pass the one check that they allow"


def note_vague_ages(findings: Findings, estimates: Mapping[str, Estimate]) -> None:
    lower, upper = estimates.get("age(root)", Estimate()).eti
    if upper > _VAGUE_AGE * lower and not (findings.run.origin.prior_only or findings.is_hopeless):
        findings.notes.append(
            f"The root's age could be anything from {lower:.3g} to {upper:.3g}, so the dates and "
            "calibrations hardly set the scale of time, and every age follows the priors. Add a calibration "
            "with an upper limit, or what is known of the clock's rate."
        )
