import numpy as np
from scipy import stats

from hyla.core.seeding import new_stream
from hyla.core.stream import below, next_word, normal, uniform


def test_first_word_follows_the_definition():
    assert next_word(np.array([1, 2, 3, 4], np.uint64)) == ((1 + 4) << 23) + 1


def test_variates_have_their_distributions():
    stream = new_stream(1)
    assert stats.kstest([uniform(stream) for _ in range(20_000)], "uniform").pvalue > 1e-3
    assert stats.kstest([normal(stream) for _ in range(20_000)], "norm").pvalue > 1e-3
    assert stats.chisquare(np.bincount([below(stream, 7) for _ in range(20_000)])).pvalue > 1e-3


def test_streams_differ_by_seed_and_by_key():
    keys = [(1,), (2,), (1, 0), (1, 1), (1, 0, 1), (1, 1, 0)]
    assert len({new_stream(*key).tobytes() for key in keys}) == len(keys)
