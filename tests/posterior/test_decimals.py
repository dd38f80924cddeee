import numpy as np

from hyla.posterior.export.decimals import csv_lines


def test_numbers_are_written_as_python_writes_them():
    random, powers = np.random.default_rng(1), 10.0 ** np.arange(-7, 19)
    any_size = random.normal(size=12_000) * 10.0 ** random.integers(-6, 10, 12_000)
    ties = np.arange(1, 2000) / 2.0 ** random.integers(30, size=1999)
    odd = [0.0, -0.0, np.nan, np.inf, -np.inf, 5e-324, -1.7e308, 10_000.5, 12e6]
    edges = [powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf)]
    rows = np.resize(np.concatenate([odd, *edges, ties, any_size, any_size.round(2)]), (9000, 3))
    expected = [",".join(f"{value:.17g}" for value in row) + "\n" for row in rows.tolist()]
    assert "".join(csv_lines(rows)).splitlines(keepends=True) == expected
