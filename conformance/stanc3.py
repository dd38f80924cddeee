"""Does Hyla accept and refuse the programs of stanc3's own tests as stanc3 does?

Programs in older syntax, which Hyla accepts on purpose, are left out. So are those with complex numbers, DAEs
or external C++, which it refuses by name.
"""

import re
from collections import Counter
from pathlib import Path

from hyla import InputError
from hyla.formats.text import read_text
from hyla.stan.checking.program import check
from hyla.stan.syntax.parser import parse

REFUSED_BY_NAME = re.compile(
    "does not support (complex numbers|differential-algebraic|functions written in C)"
)


def outcome(path: Path) -> tuple[str, str]:
    try:
        program = check(parse(read_text(path), str(path)))
    except InputError as error:
        verdict = "left out" if REFUSED_BY_NAME.search(error.cause) else "refused"
        return verdict, f"{error.line}: {error.cause}"
    return "left out" if program.older_syntax else "accepted", ""


def main(checkout: Path) -> bool:
    agreed = total = 0
    for folder, expected in (("good", "accepted"), ("bad", "refused")):
        counts, root = Counter(), checkout / "test" / "integration" / folder
        for path in sorted(root.rglob("*.stan")):
            found, reason = outcome(path)
            counts[found] += 1
            if found not in (expected, "left out"):
                print(f"{folder}/{path.relative_to(root)} is {found} {reason}")
        judged = counts["accepted"] + counts["refused"]
        print(f"{folder}: {counts[expected]} of {judged} {expected}; {counts['left out']} left out\n")
        agreed, total = agreed + counts[expected], total + judged
    print(f"In all, {agreed} of {total} ({agreed / total:.1%}) are judged as by stanc3.")
    return agreed >= 0.95 * total
