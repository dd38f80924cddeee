"""How Numba kernels are declared: free of the GIL, compiled on first use, and cached."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from platformdirs import user_cache_path

from hyla.core import clock
from hyla.core.kernel_cache import KernelCache
from hyla.core.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_INNER = {
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
    "forceinline": True,
    "_nrt": False,
}


_COMPILED = re.compile(rb"\bnumba\b|^from hyla\.core\.jit ", re.MULTILINE)
_IMPORTED = re.compile(rb"^from hyla\.([\w.]+) import", re.MULTILINE)


@cache
def _cache_folder(part: str) -> Path:
    """The folder for the compiled kernels of one subpackage.

    Numba does not notice a change to a function or a constant in another file. So the folder's name is a hash
    of the release, of the subpackage's files that have compiled code, and of the files that they import.
    """
    sources = {
        path: path.read_bytes() for folder in ("core", part) for path in (_PACKAGE / folder).rglob("*.py")
    }
    compiled = {path for path, source in sources.items() if _COMPILED.search(source)}
    modules = {name.decode() for path in compiled for name in _IMPORTED.findall(sources[path])}
    imported = {_PACKAGE / f"{name.replace('.', '/')}.py" for name in modules} & sources.keys()
    digest = hashlib.sha256(
        b"".join([__version__.encode(), *map(sources.__getitem__, sorted(compiled | imported))])
    )
    root = Path(os.environ.get("HYLA_CACHE") or user_cache_path("hyla", appauthor=False))
    return root / f"{part}-{digest.hexdigest()[:16]}"


def kernel(function: Function) -> Function:
    """An entry point from Python. It may call helpers of its own subpackage and of `core`."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = KernelCache(function, _cache_folder(function.__module__.split(".")[1]))
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """A function for kernels to call. It is stored as part of them, and needs no cache of its own."""
    return cast(Function, numba.njit(error_model="numpy", no_cfunc_wrapper=True)(function))


def inner_helper(function: Function) -> Function:
    """A helper for innermost loops. It is inlined and counts no references, so it cannot allocate."""
    return cast(Function, numba.njit(**_INNER)(function))


def summing_helper(function: Function) -> Function:
    """An inner helper whose sums may be reordered, so that its loops vectorise.

    Infinities and NaN keep their usual meaning.
    """
    return cast(Function, numba.njit(**_INNER, fastmath={"reassoc", "contract"})(function))


class _CompileClock(event.Listener):  # type: ignore[misc]
    """Times Numba's compiler lock, which covers both compiling a kernel and loading it from the cache."""

    def on_start(self, locking: Any) -> None:
        clock.compiling.start()

    def on_end(self, locking: Any) -> None:
        clock.compiling.stop()


event.register("numba:compiler_lock", _CompileClock())


class _FirstUseNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once for each subpackage, when a kernel is not in the cache."""

    def __init__(self) -> None:
        self.announced: set[str] = set()

    def on_start(self, compilation: Any) -> None:
        package, part, *_ = f"{compilation.data['dispatcher'].py_func.__module__}.".split(".")
        if package == "hyla" and part != "core" and part not in self.announced:
            self.announced.add(part)
            logging.getLogger("hyla").warning(
                "Compiling Hyla's %s code for this computer. This takes some seconds, and is done once.", part
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _FirstUseNotice())
