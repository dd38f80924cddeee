"""The user's names, spelt so that no reader takes a part of one for something else."""

import re
from collections import Counter
from collections.abc import Sequence

_MRBAYES_WORD = re.compile(r"[A-Za-z0-9_.][A-Za-z0-9_.+-]*")
# FigTree and MrBayes start a comment at a square bracket, even between quotes.
_ROUND_BRACKETS = str.maketrans("[]", "()")
_NOT_IN_FILE_NAMES = re.compile(r'[<>:"|?*\x00-\x1f]')


def _plain(name: str) -> str:
    """The name on one line, with the single blanks to which FigTree would reduce it."""
    visible = "".join(letter if letter.isprintable() else " " for letter in name)
    return " ".join(visible.translate(_ROUND_BRACKETS).split()) or "_"


def _distinct(taxa: Sequence[str]) -> list[str]:
    """Plain names that differ in more than case, which NEXUS ignores. Those already plain choose first."""
    names = [_plain(taxon) for taxon in taxa]
    wanted, taken = {name.casefold() for name in names}, set()
    for tip in sorted(range(len(taxa)), key=lambda tip: names[tip] != taxa[tip]):
        base, copy = names[tip], 1
        while names[tip].casefold() in taken or (copy > 1 and names[tip].casefold() in wanted):
            copy += 1
            names[tip] = f"{base}_{copy}"
        taken.add(names[tip].casefold())
    return names


def taxon_words(taxa: Sequence[str]) -> list[str]:
    """NEXUS words: bare where MrBayes, which knows no quotes, can read them, and otherwise quoted."""
    names = _distinct(taxa)
    bare = [name.replace(" ", "_") for name in names]
    uses = Counter(word.casefold() for word in bare)
    quoted = ["'" + name.replace("'", "''") + "'" for name in names]
    return [
        word if _MRBAYES_WORD.fullmatch(word) and uses[word.casefold()] == 1 else in_quotes
        for word, in_quotes in zip(bare, quoted, strict=True)
    ]


def heading(name: str) -> str:
    """A column's name, which may hold the name of a constraint. `sump` parts headings at blanks."""
    return _plain(name).replace(" ", "_")


def file_stem(name: str) -> str:
    """The last part of a path from any system, so that the files stay in their folder."""
    return _NOT_IN_FILE_NAMES.sub("_", re.split(r"[/\\]", name)[-1]).strip(". ") or "trees"
