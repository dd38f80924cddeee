"""Random arguments, from the ordinary to the extreme. A Python int stands for a Stan int."""

import math
from collections.abc import Callable

from numpy.random import Generator

Sampler = Callable[[Generator], float]
LARGEST_INT = 2**31 - 2


def sizes(most: float) -> Sampler:
    """Positive numbers, up to so many powers of ten from 1. Some are halves, which end some series."""

    def draw(random: Generator) -> float:
        if random.random() < 0.1:
            return float(random.integers(1, 12) / 2)
        reach = min(random.choice([1.5, 1.5, 1.5, 6, 20, 20, most]), most)
        return float(10 ** random.uniform(-reach, reach))

    return draw


def signed(sampler: Sampler) -> Sampler:
    return lambda random: sampler(random) * float(random.choice([-1, 1]))


def counts(most: int, least: int = 0) -> Sampler:
    def draw(random: Generator) -> int:
        top = min(random.choice([8, 100, most]), most)
        return least + int(math.exp(random.uniform(0, math.log(top - least + 1)))) - 1

    return draw


def between(lower: float, upper: float) -> Sampler:
    return lambda random: float(random.uniform(lower, upper))


# Within these sizes, a product of five numbers neither overflows nor underflows.
positive = sizes(60)
real = signed(positive)
any_positive = sizes(300)
any_real = signed(any_positive)
count = counts(LARGEST_INT)


def probability(random: Generator) -> float:
    odds = positive(random)
    return min(odds / (1 + odds), 1 - 1e-12)


def log_odds(random: Generator) -> float:
    return float(random.choice([3, 50, 690]) * random.uniform(-1, 1))


def near(random: Generator, centre: float, spread: float) -> float:
    """In the bulk of a distribution, or some way into a tail."""
    return float(centre + spread * random.choice([0.01, 1, 3, 30]) * random.normal())
