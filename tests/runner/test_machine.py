"""Runs on clusters and in containers: limits on time and memory, and disks without locks."""

import errno
import os
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from helpers import DEMO

import hyla
from hyla.core import clock, memory
from hyla.methods import resources

GIB = 1 << 30


def normal(x):
    return -x * x / 2


@pytest.mark.parametrize("is_compiling", [True, False])
def test_compiling_does_not_use_up_the_time(monkeypatch, is_compiling):
    """The clock moves only once, by an hour, while a chain's thread is at work."""
    now = [0.0]
    monkeypatch.setattr(
        clock, "time", SimpleNamespace(monotonic=lambda: now[0], thread_time=time.thread_time)
    )
    monkeypatch.setattr(clock, "compiling", clock.Stopwatch())

    def slow_at_first(x):
        if not now[0] and threading.current_thread() is not threading.main_thread():
            with (clock.compiling if is_compiling else clock.Stopwatch()).running():
                now[0] += 3600
        return normal(x)

    assert hyla.sample(slow_at_first, warmup=20, draws=20, seed=1, max_time=60).finished == is_compiling


def test_the_clock_stands_still_until_the_last_thread_has_compiled(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(
        clock, "time", SimpleNamespace(monotonic=lambda: now[0], thread_time=time.thread_time)
    )
    watch = clock.Stopwatch()
    with watch.running():
        now[0] += 5
        other = threading.Thread(target=lambda: (watch.start(), watch.stop()))
        other.start()
        other.join()
        now[0] += 5
        assert watch.time_outside() == 100
    now[0] += 1
    assert watch.time_outside() == 101


@pytest.fixture
def limit_by(tmp_path, monkeypatch):
    """Stands in for Linux's files on control groups, and for SLURM's variables."""
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def limit(settings):
        for name, value in settings.items():
            if name.startswith("SLURM_"):
                monkeypatch.setenv(name, str(value))
            else:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(f"{value}\n")

    return limit


@pytest.mark.parametrize(
    "settings",
    [
        {"own": "0::/", "memory.max": GIB},
        {"own": "0::/slurm/job/step", "slurm/job/memory.max": GIB, "slurm/job/step/memory.max": "max"},
        {"own": "5:cpu,cpuacct:/a\n4:memory:/job:7", "memory/memory.limit_in_bytes": 2**63 - 4096, "memory/job/memory.limit_in_bytes": 1, "SLURM_MEM_PER_NODE": 1024},
        {"own": "4:memory:/docker/abc\n0::/", "memory/memory.limit_in_bytes": GIB},
        {"SLURM_MEM_PER_CPU": 256, "SLURM_CPUS_ON_NODE": 4, "SLURM_MEM_PER_NODE": 0},
    ],
    ids=["container", "group above", "node", "older container", "each core"],
)  # fmt: skip
def test_a_run_is_held_to_the_limit_of_its_job(limit_by, monkeypatch, settings):
    limit_by(settings)
    monkeypatch.setattr(resources, "physical_memory", lambda: 512 * GIB)
    assert memory.memory_limit() == GIB
    with pytest.raises(hyla.InputError, match=r"this job or container is limited to 1\.1 GB"):
        hyla.sample(hyla.PhyloModel(DEMO / "frogs.nex"), runs=10, chains=1000, generations=1000)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit")
def test_ulimit_counts_as_a_limit(limit_by, monkeypatch):
    import resource

    monkeypatch.setattr(resource, "getrlimit", lambda kind: (GIB if kind == resource.RLIMIT_AS else -1, -1))
    assert memory.memory_limit() == GIB


def test_a_limit_above_the_computers_memory_gives_no_more(limit_by, monkeypatch):
    limit_by({"own": "0::/", "memory.max": 2**60})
    monkeypatch.setattr(resources, "physical_memory", lambda: GIB)
    with pytest.raises(hyla.InputError, match=r"this computer has 1\.1 GB"):
        hyla.sample(hyla.PhyloModel(DEMO / "frogs.nex"), runs=10, chains=1000, generations=1000)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_disk_without_locks_still_holds_a_run(tmp_path, monkeypatch, caplog, number):
    def refuse(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    hyla.sample(normal, warmup=10, draws=10, seed=1, out=tmp_path)
    assert caplog.text.count("has no file locks") == 1
    (tmp_path / "run.lock").touch()  # A job that is killed leaves this behind.
    assert hyla.resume(tmp_path, function=normal, draws=20)["x"].shape == (4, 20)
