"""Whatever is done to a valid file, the answer is a result or one `InputError`: no other error, crash or hang."""

import os

import pytest
from mangling.cases import failures
from mangling.samples import SAMPLES

# Fewer where a case that gets through is compiled.
QUICK = {
    "stan": 60,
    "jags": 24,
    "data": 30,
    "formula": 35,
    "table": 10,
    "spreadsheet": 12,
    "block": 120,
    "log": 200,
}


def assert_none_fails(names, folder):
    found = failures(names, folder)
    assert not found, "\n".join(f"{case}\n{report[-3000:]}" for case, report in found.items())


def cases(kind, seed, times=1):
    return [f"{kind}-{seed}-{number}" for number in range(times * QUICK.get(kind, 60))]


def test_mangled_input_is_read_or_refused(tmp_path):
    assert_none_fails([name for kind in SAMPLES for name in cases(kind, 1)], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("kind", SAMPLES)
def test_much_mangled_input_is_read_or_refused(tmp_path, kind):
    assert_none_fails(cases(kind, int(os.environ.get("HYLA_MANGLING_SEED", 2)), times=8), tmp_path)


def test_a_case_that_goes_wrong_is_named_and_the_rest_still_run(tmp_path):
    (tmp_path / "fasta-1-0").mkdir()  # so that its files cannot be laid out
    found = failures(["fasta-1-0", "fasta-1-1"], tmp_path)
    assert list(found) == [tmp_path / "fasta-1-0"]
    assert "FileExistsError" in found[tmp_path / "fasta-1-0"]
