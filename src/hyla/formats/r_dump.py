"""R's dump format, as written for Stan and JAGS, and the `list(...)` of BUGS. Each is parsed, never run."""

import math
import re
from collections.abc import Callable, Collection
from os import PathLike
from typing import Any

import numpy as np

from hyla.core.errors import InputError

_TOKEN = re.compile(
    r"#.*|<-|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?|-?[\w.]+|\"(?:[^\"\\\n]|\\.)*\"|`[^`\n]*`|'[^'\n]*'|\S"
)
_WORDS = {"Inf": math.inf, "-Inf": -math.inf, "NaN": math.nan, "TRUE": 1.0, "FALSE": 0.0}
_MISSING = {"NA", "NA_real_", "NA_integer_"}
_EXAMPLE = "The file should look like: y <- c(1.5, 2.5) or X <- structure(c(1, 2, 3, 4), .Dim = c(2, 2))"
_MOST_IN_RANGES, _MOST_NESTING, _MOST_DIMENSIONS = 10**8, 20, 32  # These bound the memory and the stack.
_LABELS = (".Dimnames", "dimnames", ".Names", "names")

_BLANK, _NAME = r"(?:\s|#.*\n)*", r"[\"'`]?[\w.]+[\"'`]?\s*"
_LIST = re.compile(rf"list\s*\({_BLANK}{_NAME}=")
LOOKS_LIKE = re.compile(rf"\A{_BLANK}(?:{_NAME}(?:<-|=\s*[-+.\w])|{_LIST.pattern})")


class _Reader:
    def __init__(
        self, text: str, file: str | PathLike[str], wanted: Collection[str] | None, allows_missing: bool
    ) -> None:
        self.text, self.file, self.wanted, self.allows_missing = text, file, wanted, allows_missing
        self.tokens = (token for token in _TOKEN.finditer(text) if token[0][0] != "#")
        self.word, self.offset = "", 0
        self.values: dict[str, Any] = {}
        self.offsets: dict[str, int] = {}
        self.in_ranges = 0.0
        self.is_in_list = False
        self.take()

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def line_of(self, name: str) -> int | None:
        return self.line_at(self.offsets[name]) if name in self.offsets else None

    def take(self) -> str:
        taken, token = self.word, next(self.tokens, None)
        self.word, self.offset = (token[0], token.start()) if token else ("", self.offset)
        return taken

    def accept(self, *words: str) -> bool:
        return self.word in words and bool(self.take())

    def error(self, cause: str, remedy: str = _EXAMPLE) -> InputError:
        return InputError(cause, remedy, self.file, self.line_at(self.offset))

    def unexpected(self, wanted: str, remedy: str = _EXAMPLE) -> InputError:
        found = repr(self.word) if self.word else "the end"
        return self.error(f"Expected {wanted}, but found {found}.", remedy)

    def expect(self, *words: str) -> None:
        if not self.accept(*words):
            raise self.unexpected(f"'{words[0]}'")

    def number(self) -> float:
        if self.allows_missing and self.accept(*_MISSING):
            return math.nan
        if self.word in _MISSING:
            remedy = "Stan has no missing values: drop it, or make it a parameter."
            raise self.error("A value is missing (NA).", remedy)
        try:
            number = _WORDS[self.word] if self.word in _WORDS else float(self.word.removesuffix("L"))
        except ValueError:
            raise self.unexpected("a number") from None
        self.take()
        return number

    def value(self, depth: int = 0) -> Any:
        if depth > _MOST_NESTING:
            raise self.error("The values are nested too deeply.")
        conversion = self.word
        if self.accept("c"):
            self.expect("(")
            items = [] if self.word == ")" else [self.value(depth + 1)]
            while self.accept(","):
                items.append(self.value(depth + 1))
            self.expect(")")
            is_flat = all(type(item) is float for item in items)
            return np.array(items) if is_flat else np.hstack(list(map(np.ravel, items)))
        if self.accept("integer", "double", "numeric"):
            self.expect("(")
            self.accept("0")
            self.expect(")")
            return np.empty(0)
        if self.accept("as.integer", "as.numeric", "as.double"):
            self.expect("(")
            inner = self.value(depth + 1)
            self.expect(")")
            return np.trunc(inner) if conversion == "as.integer" else inner
        if self.accept("structure"):
            return self.structure(depth)
        first = self.number()
        if not self.accept(":"):
            return first
        last = self.number()
        self.in_ranges += abs(last - first) + 1
        if not self.in_ranges <= _MOST_IN_RANGES:
            cause = f"The file's ranges can have at most {_MOST_IN_RANGES:,} values."
            raise self.error(cause, "Check their ends.")
        step = 1 if last >= first else -1
        return np.arange(first, last + step / 2, step)

    def skip_argument(self) -> None:
        brackets = 0
        while self.word and (brackets or self.word not in (",", ")")):
            brackets += {"(": 1, ")": -1}.get(self.take(), 0)

    def skip_value(self) -> None:
        """A word, a call or a range, whatever it holds."""
        self.take()
        if self.accept("("):
            self.skip_argument()
            while self.accept(","):
                self.skip_argument()
            self.expect(")")
        if self.accept(":"):
            self.take()

    def structure(self, depth: int) -> Any:
        self.expect("(")
        names_data = self.accept(".Data")
        if names_data:
            self.expect("=")
        values, shape, is_from_bugs = np.ravel(self.value(depth + 1)), None, False
        while self.accept(","):
            attribute = self.word
            if not self.accept(".Dim", "dim", *_LABELS):
                raise self.unexpected("'.Dim'", "Save plain numbers, as from as.integer() or as.matrix().")
            self.expect("=")
            if attribute in _LABELS:
                self.skip_argument()
            else:
                shape = np.ravel(self.value(depth + 1)).tolist()
                # BUGS needs this spelling, and R never writes it.
                is_from_bugs = self.is_in_list and names_data and attribute == ".Dim"
        shape = [len(values)] if shape is None else shape
        if not all(extent >= 0 and extent % 1 == 0 for extent in shape) or math.prod(shape) != len(values):
            cause = f"There are {len(values)} values, which do not fill the dimensions."
            raise self.error(cause, "Check .Dim.")
        # With one extent of zero, the others are not held down by the number of values.
        if len(shape) > _MOST_DIMENSIONS or math.prod(filter(None, shape)) > 2**53:
            raise self.error("The dimensions are too many or too large.", "Check .Dim.")
        self.expect(")")
        return values.reshape(list(map(int, shape)), order="C" if is_from_bugs else "F")

    def named_value(self) -> None:
        name = self.word.strip("\"'`")
        if name in self.values:
            raise self.error(f"'{name}' is given twice.", "Keep one.")
        self.offsets[name] = self.offset
        self.take()
        self.expect(*(["="] if self.is_in_list else ["<-", "="]))
        if self.wanted is not None and name not in self.wanted and self.word != "list":
            self.skip_value()
            self.values[name] = None
            return
        if self.word == "list":
            raise self.error(
                f"'{name}' is a list, whose arrays R would fill by columns and BUGS by rows.",
                "Start a file from BUGS with list(; from R, save the items with rstan::stan_rdump().",
            )
        self.values[name] = self.value()

    def statement(self) -> None:
        self.is_in_list = bool(_LIST.match(self.text, self.offset))
        if self.is_in_list:
            self.expect("list")
            self.expect("(")
        self.named_value()
        if self.is_in_list:
            while self.accept(","):
                self.named_value()
            self.expect(")")
        self.accept(";")


def read_r_dump(
    text: str, file: str | PathLike[str], wanted: Collection[str] | None = None, allows_missing: bool = False
) -> tuple[dict[str, Any], Callable[[str], int | None]]:
    """The values, and a function that finds the line of a name.

    A name that is not `wanted` gets None, so it may hold text, a factor or missing values.
    With `allows_missing`, NA is read as NaN.
    """
    reader = _Reader(text, file, wanted, allows_missing)
    while reader.word:
        reader.statement()
    return reader.values, reader.line_of
