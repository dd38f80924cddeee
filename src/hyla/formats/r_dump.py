"""R's dump format, as `stan_rdump` and `dump` write it for Stan and JAGS. It is parsed, never run."""

import math
import re
from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np

from hyla.core.errors import InputError

_TOKEN = re.compile(
    r"#.*|<-|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?|-?[\w.]+|\"[^\"\n]*\"|`[^`\n]*`|'[^'\n]*'|\S"
)
_WORDS = {"Inf": math.inf, "-Inf": -math.inf, "NaN": math.nan, "TRUE": 1.0, "FALSE": 0.0}
_MISSING = {"NA", "NA_real_", "NA_integer_"}
_EXAMPLE = "The file should look like: y <- c(1.5, 2.5) or X <- structure(c(1, 2, 3, 4), .Dim = c(2, 2))"
_LONGEST_RANGE, _MOST_NESTING = 10**8, 20

LOOKS_LIKE = re.compile(r"\A(?:\s|#.*\n)*[\"'`]?[\w.]+[\"'`]?\s*(?:<-|=\s*[-+.\w])")


class _Reader:
    def __init__(self, text: str, file: str | PathLike[str]) -> None:
        self.text, self.file = text, file
        self.tokens = (token for token in _TOKEN.finditer(text) if token[0][0] != "#")
        self.word, self.offset = "", 0
        self.take()

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.offset) + 1

    def take(self) -> str:
        taken, token = self.word, next(self.tokens, None)
        self.word, self.offset = (token[0], token.start()) if token else ("", self.offset)
        return taken

    def accept(self, *words: str) -> bool:
        return self.word in words and bool(self.take())

    def error(self, cause: str, remedy: str = _EXAMPLE) -> InputError:
        return InputError(cause, remedy, self.file, self.line)

    def expect(self, *words: str) -> None:
        if not self.accept(*words):
            raise self.error(
                f"Expected '{words[0]}', but found {repr(self.word) if self.word else 'the end'}."
            )

    def number(self) -> float:
        if self.word in _MISSING:
            raise self.error(
                "A value is missing (NA).", "Stan has no missing values: drop it, or make it a parameter."
            )
        try:
            number = _WORDS[self.word] if self.word in _WORDS else float(self.word.removesuffix("L"))
        except ValueError:
            raise self.error(
                f"Expected a number, but found {repr(self.word) if self.word else 'the end'}."
            ) from None
        self.take()
        return number

    def value(self, depth: int = 0) -> Any:
        if depth > _MOST_NESTING:
            raise self.error("The values are nested too deeply.")
        if self.accept("c"):
            self.expect("(")
            items = [] if self.word == ")" else [self.value(depth + 1)]
            while self.accept(","):
                items.append(self.value(depth + 1))
            self.expect(")")
            return (
                np.array(items)
                if all(type(item) is float for item in items)
                else np.hstack(list(map(np.ravel, items)))
            )
        if self.accept("integer", "double", "numeric"):
            self.expect("(")
            self.accept("0")
            self.expect(")")
            return np.empty(0)
        if self.accept("structure"):
            return self.structure(depth)
        first = self.number()
        if not self.accept(":"):
            return first
        last = self.number()
        if not abs(last - first) < _LONGEST_RANGE:
            raise self.error(f"A range can have at most {_LONGEST_RANGE:,} values.", "Check its ends.")
        step = 1 if last >= first else -1
        return np.arange(first, last + step / 2, step)

    def structure(self, depth: int) -> Any:
        self.expect("(")
        values = np.ravel(self.value(depth + 1))
        self.expect(",")
        self.expect(".Dim", "dim")
        self.expect("=")
        shape = np.ravel(self.value(depth + 1)).tolist()
        if not all(extent >= 0 and extent % 1 == 0 for extent in shape) or math.prod(shape) != len(values):
            raise self.error(
                f"There are {len(values)} values, which do not fill the dimensions.", "Check .Dim."
            )
        self.expect(")")
        return values.reshape(list(map(int, shape)), order="F")


def read_r_dump(text: str, file: str | PathLike[str]) -> tuple[dict[str, Any], Callable[[str], int | None]]:
    """The values, and a function that finds the line of a name."""
    reader, values, lines = _Reader(text, file), {}, {}
    while reader.word:
        name = reader.word.strip("\"'`")
        if name in values:
            raise reader.error(f"'{name}' is given twice.", "Keep one.")
        lines[name] = reader.line
        reader.take()
        reader.expect("<-", "=")
        values[name] = reader.value()
        reader.accept(";")
    return values, lines.get
