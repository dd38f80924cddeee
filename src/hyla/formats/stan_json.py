"""Stan's JSON: one object that maps names to numbers or nested lists."""

import json
import re
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

import numpy as np

from hyla.core.errors import InputError

_EXAMPLE = 'The file should look like {"N": 2, "y": [1.5, 2.5]}, with double quotes and decimal points.'


def read_stan_json(
    text: str, file: str | PathLike[str]
) -> tuple[dict[str, Any], Callable[[str], int | None]]:
    """The values, and a function that finds the line of a name."""

    def line_of(name: str, occurrence: int = 0) -> int | None:
        found = list(re.finditer(rf'"{re.escape(name)}"\s*:', text))
        return text.count("\n", 0, found[occurrence].start()) + 1 if found else None

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, value in pairs:
            if name in values:
                raise InputError(f"'{name}' is given twice.", "Keep one.", file, line_of(name, -1))
            values[name] = value
        return values

    # CmdStan also writes Inf without quotes.
    spelled_out = re.sub(r"(?<=[\s\[,:-])Inf(?=\s*[,\]}])", "Infinity", text)
    try:
        values = json.loads(spelled_out, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        found = spelled_out[error.pos : error.pos + 12].split("\n")[0]
        where = f"at {found!r}" if found else "at the end"
        cause = f"This is not valid JSON {where}: {error.msg}."
        raise InputError(cause, _EXAMPLE, file, error.lineno) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError("The JSON is nested too deeply, or has an endless number.", _EXAMPLE, file) from None
    if not isinstance(values, dict):
        raise InputError("The JSON is not an object of names and values.", _EXAMPLE, file, 1)
    return values, line_of


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return {str(number): _plain(item) for number, item in enumerate(value, 1)}
    return list(map(_plain, value)) if isinstance(value, list) else np.asarray(value).tolist()


def _text(value: Any) -> str:
    """Writing a float is slow, so each distinct one is written once. The columns of a design have few."""
    if not (isinstance(value, np.ndarray) and value.dtype == float and value.ndim and value.size):
        return json.dumps(_plain(value))
    bits = value.ravel().view(np.int64)  # As numbers, -0.0 would be taken for 0.0.
    ordered = np.sort(bits)
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if 2 * len(distinct) > len(bits):
        return json.dumps(value.tolist())
    words = np.array(json.dumps(distinct.view(float).tolist())[1:-1].split(", "), object)
    texts = words[np.searchsorted(distinct, bits)].tolist()
    for extent in reversed(value.shape):
        texts = [f"[{', '.join(texts[start : start + extent])}]" for start in range(0, len(texts), extent)]
    return str(texts[0])


def write_stan_json(values: Mapping[str, Any]) -> str:
    lines = (f" {json.dumps(name)}: {_text(value)}" for name, value in values.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"
