"""Many models under the same options."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from pathlib import Path
from typing import Any

from hyla.core.errors import InputError
from hyla.core.interrupt import POLL_SECONDS, deferred_interrupt, time_limit
from hyla.methods.outcome import Outcome
from hyla.methods.registry import prepare
from hyla.posterior.storage.folder import RunFolder

_MOST_AT_ONCE = 64  # Each model under way has a thread that waits for the executor's workers.


def sample_all(models: Sequence[object], options: Mapping[str, Any]) -> list[Outcome]:
    """All are checked before any is sampled. They share an executor's workers, or else take turns."""
    out, is_spread = options.get("out"), options.get("executor") is not None
    if out:
        RunFolder.check_place(Path(out))
    own = {**options, "quiet": True} if is_spread else options
    runs = []
    for number, model in enumerate(models, 1):
        try:
            runs.append(prepare(model, **{**own, "out": out and Path(out) / f"model{number}"}))
            runs[-1].try_start()
        except InputError as error:
            cause = f"In model {number}: {error.cause}"
            raise InputError(cause, error.remedy, error.file, error.line, error.excerpt) from None
    # After Ctrl-C, each that is left stops at once, in a folder from which it can be resumed.
    with (
        time_limit(options.get("max_time")),
        deferred_interrupt(),
        ThreadPoolExecutor(_MOST_AT_ONCE if is_spread else 1, "hyla-batch") as pool,
    ):
        outcomes = [pool.submit(copy_context().run, each.run) for each in runs]
        while wait(outcomes, POLL_SECONDS).not_done:
            pass
    return [each.result() for each in outcomes]
