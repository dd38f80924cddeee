"""Runs every case at random points, and prints what is wrong."""

from zlib import crc32

from numpy.random import default_rng

from conformance.library import distributions, functions
from conformance.library.case import Case

CASES = [*functions.CASES, *distributions.CASES]
_MOST_SHOWN = 4


def faults(case: Case, points: int, seed: int) -> list[str]:
    """The forms of one distribution get the same points, and so share their reference values."""
    random = default_rng([seed, crc32(case.name.rpartition("_")[0].encode())])
    return list(filter(None, (case.fault(case.draw(random)) for _ in range(points))))


def main(points: int, seed: int, only: list[str]) -> bool:
    """`only` holds the starts of names."""
    cases, wrong = [case for case in CASES if case.name.startswith(tuple(only) or "")], 0
    for case in cases:
        if found := faults(case, points, seed):
            wrong += len(found)
            print(
                f"{case.name}: {len(found)} of {points} points", *found[:_MOST_SHOWN], sep="\n  ", flush=True
            )
    print(f"{len(cases)} functions at {points} points each: {wrong} points are wrong.")
    return not wrong
