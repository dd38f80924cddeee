"""A run folder stays readable, however its run ends."""

from itertools import count
from pathlib import Path

import pytest

import hyla
from hyla.posterior.storage import checkpoints
from hyla.runner import job


def normal(x):
    return -x * x / 2


def refuse_first(monkeypatch, times, after=0):
    """As on Windows, while another program has the manifest open."""
    replace, calls = Path.replace, count()

    def locked(path, target):
        if after <= next(calls) < after + times:
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", locked)


def test_a_folder_can_be_read_from_its_first_draws_and_after_an_error(tmp_path):
    calls, seen = count(), []

    def failing(x):
        if next(calls) == 3000:
            seen.append(hyla.load(tmp_path).finished)
            raise LookupError("mine")
        return normal(x)

    with pytest.raises(LookupError):
        hyla.sample(failing, chains=1, warmup=0, draws=5000, window=2, seed=1, out=tmp_path)
    loaded = hyla.load(tmp_path)
    assert seen == [loaded.finished] == [False]
    assert loaded["x"].size == (tmp_path / "draws/run1.values.bin").stat().st_size // 8 // len(loaded.keys())
    assert loaded["x"].size > 1
    assert "LookupError" in loaded.verdict.problems[0]


def test_a_locked_manifest_is_tried_again(tmp_path, monkeypatch):
    best = hyla.optimize(normal)
    refuse_first(monkeypatch, 2)
    best.save(tmp_path)
    assert hyla.load(tmp_path)["x"] == best["x"]


def test_a_failed_commit_on_the_way_does_not_end_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_MOST_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_PAUSES", ())
    refuse_first(monkeypatch, 3, after=1)
    hyla.sample(normal, warmup=10, draws=20, out=tmp_path)
    assert hyla.load(tmp_path)["x"].shape == (4, 20)
