"""The peaks that the chains found, each by itself, put side by side; and how the draws fall among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.peaks import APART, NEGLIGIBLE_SHARE, NOTICEABLE_SHARE, Peak, Survey
from hyla.posterior.run import Run


@dataclass(frozen=True, eq=False)
class _MergedPeak:
    peak: Peak
    finders: frozenset[int]


def _straddles(peak: Peak, peaks: Sequence[Peak]) -> bool:
    """A chain that crossed a valley while it explored has one wide peak, which would hide the two."""
    near = [each for each in peaks if each is not peak and not peak.is_apart_from(each)]
    return any(
        ((one.gaps(other) > APART) & (peak.sds > one.sds + other.sds)).any()
        for one, other in combinations(near, 2)
    )


def _merged(surveys: Mapping[int, Survey]) -> list[_MergedPeak]:
    """Each peak once, with the runs that found it, from the largest."""
    groups: list[dict[int, list[Peak]]] = []
    leaders: list[Peak] = []
    found = [(run, peak) for run, survey in surveys.items() for peak in survey.peaks]
    found = [(run, peak) for run, peak in found if math.isfinite(peak.log_mass)]
    peaks = [peak for _, peak in found]
    found = [(run, peak) for run, peak in found if not _straddles(peak, peaks)]
    for run, peak in sorted(found, key=lambda item: -item[1].log_mass):
        alike = (number for number, each in enumerate(leaders) if not peak.is_apart_from(each))
        number = next(alike, len(leaders))
        if number == len(leaders):
            leaders.append(peak)
            groups.append({})
        groups[number].setdefault(run, []).append(peak)
    shared = []
    for leader, group in zip(leaders, groups, strict=True):
        masses = [np.logaddexp.reduce([each.log_mass for each in own]) for own in group.values()]
        error = min(own[0].log_mass_error for own in group.values())
        peak = replace(leader, log_mass=float(np.mean(masses)), log_mass_error=error)
        shared.append(_MergedPeak(peak, frozenset(group)))
    return sorted(shared, key=lambda each: -each.peak.log_mass)


def _by_tree(surveys: Mapping[int, Survey], run: Run) -> list[dict[int, Survey]]:
    """Each tree of a regression has a posterior of its own."""
    groups: list[dict[int, Survey]] = [{} for _ in range(run.pooled_trees)]
    for number, survey in surveys.items():
        groups[number * run.pooled_trees // run.runs][number] = survey
    return groups


def _is_complete(surveys: Mapping[int, Survey]) -> bool:
    """One search may meet a peak late by chance. If most do, there are more to find."""
    return 2 * sum(each.is_complete for each in surveys.values()) > len(surveys)


def runs_that_missed_a_peak(surveys: Mapping[int, Survey], run: Run, may_restart: set[int]) -> list[int]:
    """The runs that should start again. Every noticeable peak stays known to some run that does not."""
    if not _is_complete(surveys) or any(each.unbounded.size for each in surveys.values()):
        return []
    chosen: set[int] = set()
    for own in _by_tree(surveys, run):
        shared = _merged(own)
        peaks = [each.peak for each in shared]
        finders = [each.finders for each in shared if each.peak.greatest_share(peaks) >= NOTICEABLE_SHARE]
        for number in sorted(own.keys() & may_restart):
            has_missed_one = any(number not in each for each in finders)
            if has_missed_one and all(each - chosen - {number} for each in finders):
                chosen.add(number)
    return sorted(chosen)


def _described(shared: Sequence[_MergedPeak], names: Sequence[str], tree: int) -> list[dict[str, Any]]:
    """Each peak's share and place, in the few parameters that best tell the peaks apart."""
    everyone = [each.peak for each in shared]
    peaks = [each for each in everyone if each.greatest_share(everyone) >= NEGLIGIBLE_SHARE]
    columns = dict.fromkeys(
        int(one.gaps(other).argmax()) for last, one in enumerate(peaks) for other in peaks[:last]
    )
    total = np.logaddexp.reduce([each.log_mass for each in peaks])
    return [
        {
            "tree": tree,
            "share": math.exp(each.log_mass - total),
            "greatest_share": each.greatest_share(peaks),
            "at": {names[column]: [float(each.means[column]), float(each.sds[column])] for column in columns},
        }
        for each in (peaks if columns else ())
    ]


def summarise_surveys(surveys: Mapping[int, Survey], run: Run) -> dict[str, Any]:
    """The runs' searches for peaks, in the form of `Run.survey`.

    Peaks are listed only if some one chain saw two. Chains that are merely slow also end warm-up far apart.
    """
    names = run.parameter_names
    unbounded = sorted({column for each in surveys.values() for column in each.unbounded.tolist()})
    peaks = [
        peak
        for tree, own in enumerate(_by_tree(surveys, run))
        if any(len(each.peaks) > 1 for each in own.values())
        for peak in _described(_merged(own), names, tree)
    ]
    return {
        "peaks": peaks,
        "interweaves": all(each.interweaves for each in surveys.values()),
        "is_complete": _is_complete(surveys),
        "unbounded": [names[each] for each in unbounded],
    }


def nearest_peaks(run: Run, peaks: Sequence[Mapping[str, Any]], runs: slice) -> Ints:
    """The number of each kept draw's peak: (run, draw), with each coupled chain's draws together."""
    values = np.stack([run.column(name)[runs] for name in peaks[0]["at"]], axis=-1)
    misfits = []
    for peak in peaks:
        means, sds = np.transpose(list(peak["at"].values()))
        sds = np.maximum(sds, 1e-150)
        # Heavy tails keep the outskirts of a narrow peak from being given to a wide one.
        misfits.append((4 * np.log1p(((values - means) / sds) ** 2 / 7) + np.log(sds)).sum(-1))
    return run.by_chain(np.argmin(misfits, axis=0))
