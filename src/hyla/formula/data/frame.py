"""The columns that a formula uses, each with its type."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from hyla.core.errors import InputError
from hyla.formula.data.columns import Column, Factor

if TYPE_CHECKING:
    import pandas as pd

RowLabels: TypeAlias = "range | pd.Index"  # These are what the user calls each row.


@dataclass(frozen=True)
class Frame:
    columns: dict[str, Column]
    index: RowLabels
    file: str | None = None
    lines: Sequence[int] = field(default=(), repr=False)
    headings: dict[str, str] = field(default_factory=dict)  # The formula spells these otherwise.
    # A run that was stored without this was fitted with NumPy's round() and log(x, base), and keeps them.
    has_r_arithmetic: bool = True
    # The contrasts that the user chose for some factors. A fit learns them, so they are not stored here.
    codings: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.index)

    def error(self, row: int, cause: str, remedy: str) -> InputError:
        if self.file:
            return InputError(cause, remedy, self.file, self.lines[row])
        return InputError(f"Row {self.index[row]}: {cause}", remedy)

    def to_json(self) -> str:
        columns = {name: _plain(column) for name, column in self.columns.items()}
        stored = {"index": _plain_index(self.index), "headings": self.headings, "columns": columns}
        return json.dumps(stored | ({"arithmetic": "R"} if self.has_r_arithmetic else {}), default=str)

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        columns = {name: _column(each) for name, each in stored["columns"].items()}
        index, has_r_arithmetic = _index(stored["index"]), "arithmetic" in stored
        return cls(columns, index, headings=stored["headings"], has_r_arithmetic=has_r_arithmetic)


def _plain_index(index: RowLabels) -> dict[str, Any]:
    if isinstance(index, range):
        return {"start": index.start, "stop": index.stop}
    return {"values": index.tolist(), "names": list(index.names), "type": str(index.dtype)}


def _index(plain: dict[str, Any]) -> RowLabels:
    if "start" in plain:
        return range(plain["start"], plain["stop"])
    import pandas as pd

    if len(plain["names"]) > 1:
        return pd.MultiIndex.from_tuples(map(tuple, plain["values"]), names=plain["names"])
    is_time = plain["type"].startswith(("datetime", "timedelta", "period"))
    return pd.Index(plain["values"], plain["type"] if is_time else None, name=plain["names"][0])


def _plain(column: Column) -> Any:
    if isinstance(column, Factor):
        return {"levels": column.levels, "ordered": column.ordered, "codes": column.codes.tolist()}
    with np.errstate(all="ignore"):
        whole = column.astype(np.int32)
    if whole.astype(float).tobytes() == column.tobytes():  # Whole numbers are far quicker to write.
        return whole.tolist()
    return [None if math.isnan(value) else value for value in column.tolist()]


def _column(plain: Any) -> Column:
    if isinstance(plain, list):
        return np.array(plain, float)
    return Factor(np.array(plain["codes"], np.intp), tuple(plain["levels"]), plain["ordered"])
