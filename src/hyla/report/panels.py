"""The pieces of which a page is made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from hyla.report.chart import Chart
from hyla.report.packing import packed_chart


@dataclass(frozen=True)
class Panel:
    """A heading and a caption over one thing. The script draws `data`; the template writes `rows`."""

    kind: Literal["gallery", "stack", "pairs", "tree", "table", "text"]
    title: str
    caption: str
    data: Any = None
    rows: Sequence[Sequence[str]] = ()  # The first is the header, and one of a single cell is a title.
    flagged: frozenset[str] = frozenset()  # These are the first cells of the rows that need a look.


def table_panel(
    title: str, caption: str, rows: Sequence[Sequence[str]], flagged: Iterable[str] = ()
) -> Panel:
    return Panel("table", title, caption, None, rows, frozenset(flagged))


def gallery(title: str, caption: str, charts: Iterable[Chart | None], is_stack: bool = False) -> list[Panel]:
    """A panel of the charts, or no panel if there are none."""
    data = [packed_chart(chart) for chart in charts if chart]
    return [Panel("stack" if is_stack else "gallery", title, caption, data)] if data else []
