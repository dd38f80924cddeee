"""Draw the README's chart from the tables of `docs/speed.md`: python -m benchmarks.chart"""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

PAGE = Path(__file__).resolve().parents[1] / "docs" / "speed.md"
PANELS = {"Stan programs": "Times as fast as stanli", "Trees": "Times as fast as MrBayes"}
COLOUR = "#2a7d5f"


def ratios_under(heading: str) -> dict[str, float]:
    """From the column "Ratio" of each table in that section."""
    section = PAGE.read_text(encoding="utf-8").partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    found = {}
    for table in re.findall(r"(?m)(?:^\|.*\n)+", section):
        head, _, *rows = (
            [cell.strip(" `*") for cell in line.split("|")[1:-1]] for line in table.splitlines()
        )
        if "Ratio" in head:
            found |= {row[0]: float(row[head.index("Ratio")]) for row in rows if "mean" not in row[0]}
    return found


def main() -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (heading, title) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        ratios = ratios_under(heading)
        bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], 0.7, 1, color=COLOUR)
        axes.bar_label(bars, [f"{ratio:g}" for ratio in ratios.values()], padding=3)
        axes.set(xscale="log", xlim=(1, 1500), title=title)
        axes.set_xticks([1, 10, 100, 1000], ["1", "10", "100", "1,000"])
        axes.tick_params(which="minor", bottom=False)
        axes.tick_params(left=False)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hyla"}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})


if __name__ == "__main__":
    main()
