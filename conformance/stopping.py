"""How often a run that stops by itself is trusted, and how often it is then wrong."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import hyla
from conformance.known import deceptive, held_out, sound
from conformance.known.answers import Known

MOST_ERRORS = 4
_MOST_WRONG, _MOST_WRONG_OF_ONE_MODEL, _FEWEST_TRUSTED = 0.01, 0.05, 0.95
# Rarer splits are too few in a run for an error to describe them.
_LEAST_PROBABILITY = 0.02


@dataclass
class Tally:
    runs: int = 0
    trusted: int = 0
    wrong: int = 0  # of the trusted
    seconds: float = 0.0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def line(self, title: str) -> str:
        return f"{title:44}{self.runs:6}{self.trusted:9}{self.wrong:7}{self.seconds / self.runs:12.3f}"


def _split_errors(fit, known: Known) -> Iterator[tuple[float, float]]:
    taxa = frozenset(fit.trees.taxa)
    found = {frozenset(split.taxa): split for split in fit.trees.split_list(0)}
    found |= {taxa - side: split for side, split in found.items()}
    for side, exact in known.answer.items():
        split = found[frozenset(side)]
        yield split.probability - exact, split.mcse
    for side, split in found.items() if known.mirror else ():
        image = found.get(frozenset(known.mirror[taxon] for taxon in side))
        gap = split.probability - (image.probability if image else 0)
        if gap > 0 and split.probability > _LEAST_PROBABILITY:
            # The two are equal in truth, so between them they are off by the whole gap.
            yield gap, split.mcse + (image.mcse if image else 0)


def _marginal_errors(fit, known: Known) -> Iterator[tuple[float, float]]:
    table = fit.summary()
    for name, exact in known.answer.items():
        for figure, truth in zip(("mean", "eti_lower", "eti_upper"), exact, strict=True):
            yield table.at[name, figure] - truth, table.at[name, f"mcse_{figure}"]


def errors_off(fit, known: Known) -> float:
    """By how many of its reported errors the worst figure misses the truth."""
    pairs = (
        _split_errors(fit, known)
        if isinstance(known.model, hyla.PhyloModel)
        else _marginal_errors(fit, known)
    )
    return max((abs(gap) / error if error else math.inf for gap, error in pairs if gap), default=0.0)


def _tally(known: Known, seeds: range) -> Tally:
    total = Tally()
    for seed in seeds:
        started = time.process_time()
        fit = hyla.sample(known.model, seed=seed, quiet=True, threads=1, **known.options)
        is_trusted, seconds = fit.verdict.converged, time.process_time() - started
        total += Tally(1, is_trusted, is_trusted and errors_off(fit, known) > MOST_ERRORS, seconds)
    return total


def _tallies(
    title: str, models: Mapping[str, Callable[[], Known]], seeds: range, chosen: list[str]
) -> list[Tally]:
    print(f"\n{title:44}{'runs':>6}{'trusted':>9}{'wrong':>7}{'CPU s each':>12}")
    found = []
    for name, make in models.items():
        if not chosen or any(part in name for part in chosen):
            found.append(_tally(make(), seeds))
            print(found[-1].line(f"  {name}"), flush=True)
    if found:
        print(sum(found, Tally()).line(f"All {len(found)}"))
    return found


def main(seeds: range, chosen: list[str]) -> bool:
    ordinary = _tallies("Sound", sound.MODELS, seeds, chosen)
    each = _tallies("Built to deceive", deceptive.MODELS, seeds, chosen)
    ordinary += _tallies("Held out, sound", held_out.SOUND, seeds, chosen)
    each += [*ordinary, *_tallies("Held out, built to deceive", held_out.DECEPTIVE, seeds, chosen)]
    total, of_sound = sum(each, Tally()), sum(ordinary, Tally())
    print(f"\nOf {total.runs:,} runs, {total.trusted:,} were trusted, and {total.wrong} of those are wrong.")
    return (
        total.wrong <= _MOST_WRONG * total.trusted
        and all(own.wrong <= _MOST_WRONG_OF_ONE_MODEL * own.trusted for own in each)
        and of_sound.trusted >= _FEWEST_TRUSTED * of_sound.runs
    )
