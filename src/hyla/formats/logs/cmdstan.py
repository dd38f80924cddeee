"""The CSV file of one chain of CmdStan, or of RStan's `sample_file`."""

import math
import re
from pathlib import Path

import numpy as np

from hyla.core.errors import InputError
from hyla.formats.logs.log import Trace
from hyla.formats.logs.table import Table

_SETTING = re.compile(r'^"?#\s*(\w+)\s*=[ \t]*([^\s,;"]+)', re.MULTILINE)
_ELEMENT = re.compile(r"([^.]+)\.(\d+(?:\.\d+)*)")


def _bracketed(name: str) -> str:
    """theta.1.2 is theta[1,2]. Parts of tuples and of complex numbers keep CmdStan's names."""
    found = _ELEMENT.fullmatch(name)
    return f"{found[1]}[{found[2].replace('.', ',')}]" if found else name


def read_cmdstan(path: Path) -> Trace:
    table = Table(path)
    settings = dict(_SETTING.findall("".join(table.comments))[::-1])
    if (method := settings.get("method", "sample")) not in ("sample", "sampling"):
        cause = f"This is the output of CmdStan's method '{method}', which is not a Markov chain."
        raise InputError(cause, "Name the files that its method 'sample' wrote.", path)

    def setting(*names: str) -> float | None:
        text = next((settings[name] for name in names if name in settings), None)
        if text is not None and not re.fullmatch(r"\d{1,15}(\.\d*)?", text):
            raise InputError(
                f"The setting {names[0]} is '{text}', not a number.", "Copy the file again.", path
            )
        return None if text is None else float(text)

    rows = table.rows()
    counter = np.arange(len(rows.lines))
    kept, notes = table.lasting(rows, counter, counter)
    thin = int(setting("thin") or 1)
    # The sampler for fixed parameters has no warm-up, whatever the settings say.
    has_warmup = settings.get("save_warmup") in ("1", "true") and "stepsize__" in table.names
    warmup = math.ceil((setting("num_warmup", "warmup") or 0) / thin) if has_warmup else 0
    planned = warmup + math.ceil((setting("num_samples") or 0) / thin)
    if "num_samples" in settings and len(kept) > planned:
        notes.append(
            f"{path.name} has {len(kept):,} draws where its settings give {planned:,}; they were read as one "
            "chain, so if several were joined, name their own files."
        )
    depth, delta = setting("max_depth", "max_treedepth"), setting("delta", "adapt_delta")
    found = {"max_treedepth": depth and int(depth), "adapt_delta": delta}
    return Trace(
        path=path,
        program="CmdStan",
        steps=thin * (kept + 1),
        notes=notes + table.note_on_words(list(rows.words)),
        is_finished=bool(rows.is_whole[-1]) and len(kept) >= planned,
        names=list(map(_bracketed, rows.names)),
        values=rows.values[: len(kept)],
        line=table.line,
        warmup=warmup,
        settings={name: value for name, value in found.items() if value},
    )
