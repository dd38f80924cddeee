"""Writes docs/stan-functions.md from the library: python -m conformance.functions"""

import re
import textwrap
from collections import defaultdict
from pathlib import Path

from hyla.stan.library import OVERLOADS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "stan-functions.md"
INTRODUCTION = """\
# Stan functions

These mean what they do in Stan's [functions reference](https://mc-stan.org/docs/functions-reference/).
The page is generated from the library by `python -m conformance.functions`.
"""


def page() -> str:
    distributions, functions = defaultdict(set), defaultdict(list)
    for name in sorted(filter(str.isidentifier, OVERLOADS), key=str.lower):
        if name.endswith(("_", "__rng")) or not OVERLOADS[name]:
            continue
        if found := re.fullmatch(r"(\w+)_(lpdf|lpmf|cdf|lcdf|lccdf|rng)", name):
            distributions[found[1]].add(found[2])
        else:
            functions[name[0].upper()].append(f"`{name}`")
    lines = [
        INTRODUCTION,
        "## Distributions\n",
        "| Name | Density | `_cdf`, `_lcdf`, `_lccdf` | `_rng` |",
        "|---|---|---|---|",
    ]
    for name, has in distributions.items():
        density = "".join(f"`_{suffix}`" for suffix in has & {"lpdf", "lpmf"})
        tails, draws = ("yes" if suffix in has else "" for suffix in ("lcdf", "rng"))
        lines.append(f"| `{name}` | {density} | {tails} | {draws} |")
    lines.append("\n## Functions\n")
    lines += [
        textwrap.fill(", ".join(names), 110, initial_indent="- ", subsequent_indent="  ")
        for names in functions.values()
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
