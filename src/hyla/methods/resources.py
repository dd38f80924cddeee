"""Whether a job fits in memory and on the disk, judged before it starts."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hyla.core.chain import Sampler
from hyla.core.errors import InputError
from hyla.core.memory import memory_limit

# A job of fewer bytes than the first fits anywhere, and one of more than the second deserves a note.
_SMALL, _NOTABLE = 2e8, 2e9
# No table in memory has more numbers than this, which is 8 GB.
_MOST_NUMBERS = 10**9


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count < 1e11 else f"{count / 1e9:,.0f} GB"


def physical_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().total)


def _memory() -> tuple[int, str]:
    """The bytes that this process may use, and the same in words."""
    total, limit = physical_memory(), memory_limit()
    if limit and limit < total:
        return limit, f"this job or container is limited to {_size(limit)}"
    return total, f"this computer has {_size(total)}"


def require_space(numbers: float) -> None:
    if numbers > _MOST_NUMBERS:
        cause = f"The draws would take {numbers * 8e-9:,.0f} GB; the most is {_MOST_NUMBERS * 8e-9:.0f} GB."
        raise InputError(cause, "Keep fewer draws, or fewer quantities in each.")


def _local_share(options: Mapping[str, Any]) -> float:
    """The share of the chains that this process will hold."""
    if "mpi" in options:
        from hyla.runner.mpi import join

        return float(1 / join().size)
    return 0.0 if "executor" in options else 1.0


def require_space_for(sampler: Sampler, options: Mapping[str, Any], out: Path | None, done: int = 0) -> None:
    """The chains have `done` steps behind them."""
    plan = sampler.plan
    draws = 8.0 * plan.runs * (plan.steps - done) / plan.thin * sampler.numbers_in_a_draw
    chains = _local_share(options) * plan.runs * plan.heats * sampler.memory
    fewer = "Keep fewer draws, with thin or samplefreq, or fewer quantities in each"
    if out:
        # MrBayes's text files take about twice as much again.
        needed = draws * (3 if sampler.taxa else 1)
        free = shutil.disk_usage(next(filter(Path.exists, [out, *out.absolute().parents]))).free
        if needed > max(free, _SMALL):
            cause = f"The draws would take {_size(needed)}, but the disk has {_size(free)} free."
            raise InputError(cause, f"{fewer}; or use another disk.", out)
    held = chains + (0 if out else draws)
    if held <= _SMALL:
        return
    memory, available = _memory()
    if held > memory:
        cause = f"The run needs about {_size(held)} of memory, but {available}."
        if chains < held / 2:
            raise InputError(cause, f"{fewer}; or give out=, so that they go to the disk.")
        remedy = f"Each of its {plan.runs * plan.heats} chains takes {_size(sampler.memory)}. Use fewer "
        raise InputError(cause, remedy + "--chains or --runs, or spread them over computers with --mpi.")
    if held > _NOTABLE:
        logging.getLogger("hyla").warning("The run needs about %s of memory.", _size(held))
