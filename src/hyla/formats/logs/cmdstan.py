"""The CSV file of one chain of CmdStan, or of RStan's `sample_file`."""

import math
import re
from pathlib import Path

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.errors import InputError
from hyla.formats.logs.log import Trace
from hyla.formats.logs.table import Rows, Table

_SETTING = re.compile(r'^"?#\s*(\w+)\s*=[ \t]*([^\s,;"]+)', re.MULTILINE)
_ELEMENT = re.compile(r"([^.]+)\.(\d+(?:\.\d+)*)")


def _bracketed(name: str) -> str:
    """theta.1.2 is theta[1,2]. Parts of tuples and of complex numbers keep CmdStan's names."""
    found = _ELEMENT.fullmatch(name)
    return f"{found[1]}[{found[2].replace('.', ',')}]" if found else name


def _steps_within_chains(table: Table, rows: Rows, planned: int) -> Ints:
    """Files that were joined start again at each heading; or without those, after the planned draws."""
    counter = np.arange(len(rows.lines))
    if table.repeated_headings:
        files = np.searchsorted(sorted(table.repeated_headings), rows.lines)
        return counter - np.searchsorted(files, files)
    return counter % planned if planned and len(counter) % planned == 0 else counter


def read_cmdstan(path: Path) -> list[Trace]:
    table = Table(path)
    settings = dict(_SETTING.findall("".join(table.comments))[::-1])
    if (method := settings.get("method", "sample")) not in ("sample", "sampling"):
        cause = f"This is the output of CmdStan's method '{method}', which is not a Markov chain."
        raise InputError(cause, "Name the files that its method 'sample' wrote.", path)

    def setting(*names: str) -> float | None:
        text = next((settings[name] for name in names if name in settings), None)
        if text is not None and not re.fullmatch(r"\d{1,15}(\.\d*)?", text):
            cause = f"The setting {names[0]} is '{text}', not a number."
            raise InputError(cause, "Copy the file again.", path)
        return None if text is None else float(text)

    thin = int(setting("thin") or 1)
    # The sampler for fixed parameters has no warm-up, whatever the settings say.
    has_warmup = settings.get("save_warmup") in ("1", "true") and "stepsize__" in table.names
    warmup = math.ceil((setting("num_warmup", "warmup") or 0) / thin) if has_warmup else 0
    planned = warmup + math.ceil((setting("num_samples") or 0) / thin)
    rows = table.rows()
    steps = _steps_within_chains(table, rows, planned if "num_samples" in settings else 0)
    chains = table.chains(rows, steps)
    notes = table.note_on_words(list(rows.words)) + table.notes_on_gaps(rows)
    if "num_samples" in settings and (longest := max(len(each.rows) for each in chains)) > planned:
        notes.append(
            f"{path.name} has {longest:,} draws where its settings give {planned:,}; they were read as one "
            "chain, so if several were joined, name their own files."
        )
    depth, delta = setting("max_depth", "max_treedepth"), setting("delta", "adapt_delta")
    found = {"max_treedepth": depth and int(depth), "adapt_delta": delta}
    columns = table.quantities(rows)
    return [
        Trace(
            path=path,
            program="CmdStan",
            steps=thin * np.arange(1, len(kept) + 1),
            notes=own_notes + notes,
            is_finished=bool(rows.is_whole[-1]) and len(kept) >= planned,
            names=[_bracketed(rows.names[column]) for column in columns],
            values=rows.values[np.ix_(kept, np.array(columns, np.intp))],
            line=table.line,
            warmup=warmup,
            settings={name: value for name, value in found.items() if value},
        )
        for kept, own_notes in chains
    ]
