"""Whether the chains have met all that warm-up found: every peak, and an end on every side."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from hyla.core.peaks import NOTICEABLE_SHARE
from hyla.core.problem import shortened
from hyla.posterior.diagnostics.convergence import ess_mean
from hyla.posterior.diagnostics.peaks import nearest_peaks
from hyla.posterior.methods import facts_of
from hyla.posterior.verdict.findings import Findings
from hyla.posterior.verdict.mixing import cross_between_peaks, give_a_prior, mixing_limits

# Each run must enter each noticeable peak this often. A single entry could be its way in from its start.
_FEWEST_ENTRIES = 2
# Independent draws that should fall on a peak this often miss it with a probability of exp(-20), so a chain
# that never got there cannot.
_AMPLE_CHANCES = 20
# A peak is hardly visited if its share of the draws is this many times less than warm-up's lowest estimate.
_MOST_SHORTFALL = 3
_MOST_DESCRIBED = 3


def _place(peak: Mapping[str, Any], name: str) -> str:
    mean, sd = peak["at"][name]
    digits = int(np.clip(np.ceil(np.log10(abs(mean) / sd + 1)), 2, 8)) if sd else 6
    return f"{float(f'{mean:.{digits}g}'):g}"


def _share(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.95 else f"{min(100 * share, 99.9):.1f}%"


def _described(peaks: Sequence[Mapping[str, Any]], name: str, shares: Sequence[float] = ()) -> str:
    order = np.argsort(shares or [each["share"] for each in peaks])[::-1][:_MOST_DESCRIBED]
    places = ", ".join(
        _place(peaks[each], name) + (f" ({_share(shares[each])})" if shares else "") for each in order
    )
    places += " and elsewhere" if peaks[_MOST_DESCRIBED:] else ""
    return f"{len(peaks)} separate peaks, with {shortened(name)} near {places}"


def _judge_visits(findings: Findings, peaks: Sequence[Mapping[str, Any]], runs: slice) -> None:
    run, name = findings.run, next(iter(peaks[0]["at"]))
    numbers = [number for number, peak in enumerate(peaks) if peak["greatest_share"] >= NOTICEABLE_SHARE]
    if len(numbers) < 2:
        return
    noticeable = [peaks[each] for each in numbers]
    is_on = nearest_peaks(run, peaks, runs) == np.array(numbers)[:, None, None]
    # Coupled chains that trade heats have changed no peak, so entries are counted within each chain.
    is_same_chain = np.diff(run.by_chain(run.chains)[runs]) == 0
    entries = (is_on[..., 1:] & ~is_on[..., :-1] & is_same_chain).sum(-1)
    chances = np.array([min(peak["greatest_share"], 0.5) for peak in noticeable]) * is_on.shape[2]
    is_unreached = entries.sum(1) == 0
    if facts_of(run).is_nuts:  # It jumps between peaks, but a chain never jumps to one that it has not found.
        is_unreached |= (entries.min(1) == 0) & (entries.max(1) >= _AMPLE_CHANCES)
    least, enough = np.nan_to_num(ess_mean(is_on.astype(float))).min(), mixing_limits(1, run.pooled_trees)[1]
    is_met = least >= enough and entries.min() >= _FEWEST_ENTRIES
    if not facts_of(run).is_nuts:
        # With no jumps, brief trips into one peak's tail can pass for entries into another.
        least_shares = np.array([peak["share"] ** 2 / peak["greatest_share"] for peak in noticeable])
        is_met &= (is_on.mean(axis=(1, 2)) > least_shares / _MOST_SHORTFALL).all()
    if findings.meets("Smallest ESS of a peak", f"{np.floor(least):,.0f}", f"{enough} or more", is_met):
        if run.pooled_trees == 1:
            found = _described(noticeable, name, is_on.mean(axis=(1, 2)).tolist())
            findings.notes.append(
                f"The posterior has {found}. The chains move between them, but a mean may lie on none."
            )
        return
    findings.named([name])
    # The shares that warm-up estimated are too rough to print beside a verdict.
    found = f"The posterior has {_described(noticeable, name)}"
    if (is_unreached & (chances >= _AMPLE_CHANCES)).any():
        findings.add(f"{found}, and the chains do not move between them all", cross_between_peaks(run))
    else:
        factor = 1.5 * enough / max(least, enough / 4)
        findings.too_short(f"{found}, and the chains have moved between them too seldom", factor)


def judge_survey(findings: Findings) -> None:
    """Judge what the search in warm-up found, which needs no draws."""
    run = findings.run
    if findings.is_hopeless:
        return
    if unbounded := run.survey.get("unbounded"):
        findings.add(
            "The posterior is improper, or too wide to sample, as its density does not fall off in "
            + findings.named(unbounded),
            give_a_prior(run),
        )
    elif not run.survey.get("is_complete", True):
        findings.add(
            "New peaks kept turning up in warm-up, so the posterior has very many, or a ridge with no end",
            "rule most peaks out with bounds or an order, and check that every parameter has a proper prior",
        )


def judge_peaks(findings: Findings) -> None:
    run = findings.run
    each = run.runs // run.pooled_trees
    for tree, peaks in groupby(run.survey.get("peaks", ()), key=lambda peak: peak["tree"]):
        if not (findings.is_hopeless or (tree and findings.problems)):
            _judge_visits(findings, list(peaks), slice(tree * each, (tree + 1) * each))
