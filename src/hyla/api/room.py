"""Whether a job fits in memory and on the disk, judged before it starts."""

import logging
import shutil
from pathlib import Path

from hyla.core.chain import Sampler
from hyla.core.errors import InputError
from hyla.core.memory import memory_limit

_SMALL, _NOTABLE = 2e8, 2e9  # bytes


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


def require_room_for(sampler: Sampler, out: Path | None, share: float = 1.0, done: int = 0) -> None:
    """`share` of the chains run in this process, and they have `done` steps behind them."""
    plan, numbers = sampler.plan, sum(variable.size for variable in sampler.variables)
    numbers += getattr(sampler, "tree_numbers", 0)
    draws = 8.0 * plan.runs * (plan.steps - done) / plan.thin * numbers
    chains = share * plan.runs * plan.heats * sampler.memory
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
