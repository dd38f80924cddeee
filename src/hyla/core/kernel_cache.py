"""Compiled kernels on the disk. A cache that is damaged or cannot be written costs only a compilation."""

import hashlib
import logging
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _say_once_that_nothing_is_kept(folder: Path, reason: str | None) -> None:
    logging.getLogger("hyla").warning(
        "The compiled code cannot be kept in %s (%s), so the next run compiles it again. "
        "Set HYLA_CACHE to a folder that you can write to.",
        folder,
        reason,
    )


class KernelCache(NullCache):  # type: ignore[misc]
    """A file for each signature of a kernel, which starts with a checksum.

    Numba's own cache has no checksum, so a file that a full disk or a power cut has damaged crashes the
    process. And where its folder cannot be written, it uses another, which may hold outdated code.
    """

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._function, self._folder = function, folder

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        source = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        key = repr((source, versions, codegen.magic_tuple(), signature)).encode() + dumps(captured)
        return self._folder / f"{function.__name__}-{hashlib.sha256(key).hexdigest()[:16]}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The stored kernel, or None, which makes Numba compile it."""
        # Stored code needs only the runtime. `context.refresh` would also import Numba's library, and SciPy.
        rtsys.initialize(context)
        try:
            content = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(payload).digest():
            return None
        stored_signature, compiled = pickle.loads(payload)
        return CompileResult._rebuild(context, *compiled) if stored_signature == signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # Their addresses mean nothing to another process.
            return
        path, payload = self._path(signature, compiled.codegen), dumps((signature, compiled._reduce()))
        draft = path.with_suffix(f".{uuid.uuid4().hex[:16]}")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            _say_once_that_nothing_is_kept(self._folder.parent, error.strerror)
