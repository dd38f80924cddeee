"""The limits that a container, a scheduler or a shell sets on this process's memory."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEBIBYTE = 1 << 20


def _of_control_groups() -> Iterator[int]:
    """The limits of Linux's control groups, which containers and most schedulers use.

    A group is also held to the limits of the groups above it.
    """
    try:
        lines = _OWN_GROUPS.read_text(encoding="utf-8", errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, name = _GROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _GROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        own = PurePosixPath(group.lstrip("/"))
        for level in (own, *own.parents):
            with suppress(OSError, ValueError):  # With no limit, the file is absent or says "max".
                yield int((root / level / name).read_bytes())


def _of_slurm() -> Iterator[int]:
    """Slurm's limits. Some clusters enforce them by watching the job, with no control group."""

    def number(name: str) -> int:
        text = os.environ.get(name, "")
        return int(text) if text.isdecimal() else 0

    yield number("SLURM_MEM_PER_NODE") * _MEBIBYTE
    yield number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE") * _MEBIBYTE


def _of_process() -> Iterator[int]:
    """The limits that `ulimit`, Grid Engine and PBS set. Only Linux enforces them."""
    if sys.platform == "linux":
        import resource

        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            yield resource.getrlimit(kind)[0]


def memory_limit() -> int | None:
    """The lowest limit in bytes, if there is any. It may exceed the computer's memory."""
    limits = (*_of_control_groups(), *_of_slurm(), *_of_process())
    return min((limit for limit in limits if limit > 0), default=None)
