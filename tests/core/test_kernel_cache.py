"""Whatever has happened to the cache, a kernel is compiled again and gives its result."""

import errno
from pathlib import Path

import numba
import pytest

from hyla.core.kernel_cache import KernelCache


def doubled(x):
    return 2 * x


def call(folder, x=21):
    """As a new process would: the result, and whether it came from the cache."""
    kernel = numba.njit(doubled)
    kernel._cache = KernelCache(doubled, folder)
    return kernel(x), bool(kernel.stats.cache_hits)


def test_each_signature_is_kept(tmp_path):
    assert [call(tmp_path, x) for x in (21, 0.25, 21, 0.25)] == [
        (42, False),
        (0.5, False),
        (42, True),
        (0.5, True),
    ]


@pytest.mark.parametrize("damage", ["emptied", "cut", "zeroed in the middle"])
def test_a_damaged_file_is_replaced(tmp_path, damage):
    call(tmp_path)
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    half = len(whole) // 2
    damaged = {
        "emptied": b"",
        "cut": whole[:half],
        "zeroed in the middle": whole[:500] + bytes(half) + whole[500 + half :],
    }
    path.write_bytes(damaged[damage])
    assert [call(tmp_path), call(tmp_path)] == [(42, False), (42, True)]


def test_a_folder_that_cannot_be_made_gets_one_note(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert [call(tmp_path / "file" / "kernels") for _ in range(2)] == [(42, False)] * 2
    assert caplog.text.count("Set HYLA_CACHE") == 1


def test_a_full_disk_leaves_nothing_behind(tmp_path, monkeypatch):
    def fill(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert call(tmp_path) == (42, False)
    assert list(tmp_path.iterdir()) == []
