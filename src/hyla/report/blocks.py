"""The pieces of which a page is made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hyla.report.chart import Chart
from hyla.report.packing import packed_chart


@dataclass(frozen=True)
class Block:
    """A heading and a caption over one thing. The script draws `data`; the template writes `rows`."""

    kind: Literal["gallery", "stack", "pairs", "tree", "table", "text"]
    title: str
    caption: str
    data: Any = None
    rows: Sequence[Sequence[str]] = ()  # the first is the header, and one of a single cell is a title
    flagged: frozenset[str] = field(default_factory=frozenset)  # the first cells of rows that need a look


def gallery(title: str, caption: str, charts: Iterable[Chart | None], is_stack: bool = False) -> list[Block]:
    """Nothing, if there is no chart."""
    data = [packed_chart(chart) for chart in charts if chart]
    return [Block("stack" if is_stack else "gallery", title, caption, data)] if data else []
