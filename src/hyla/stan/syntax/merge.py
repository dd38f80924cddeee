"""One program from an old one and new generated quantities."""

from hyla.stan.syntax import tree
from hyla.stan.syntax.expressions import BRACE_DEPTHS
from hyla.stan.syntax.parser import parse
from hyla.stan.syntax.tokens import tokenise

_GENERATED = tree.BLOCKS[-1]


def _contents(program: tree.Program, block: str) -> tuple[str, int]:
    """The text between a block's braces, and the line on which it starts."""
    if block not in program.blocks:
        return "", 0
    start, depth = program.blocks[block].place, 0
    for token in tokenise(program.text[start.offset :], None):
        depth += BRACE_DEPTHS.get(token.text, 0)
        if not depth:
            break
    return program.text[start.offset + 1 : start.offset + token.place.offset], start.line


def with_new_quantities(old_text: str, code: str) -> tuple[str, dict[int, int]]:
    """The program, and for each of its lines that came from `code`, the line there.

    `code` is a whole program, which has parameters; or blocks, which are added to the old ones, except that
    generated quantities replace them; or just the statements of generated quantities.
    """
    first = next((token.text for token in tokenise(code, None)), "")
    has_blocks = any(block.split()[0] == first for block in tree.BLOCKS)
    new = parse(parse(code if has_blocks else f"{_GENERATED} {{ {code}\n}}").text)
    if "parameters" in new.blocks:
        return new.text, {line: line for line in range(1, new.text.count("\n") + 2)}
    old, text = parse(old_text, may_include=False), ""
    lines: dict[int, int] = {}
    for block in tree.BLOCKS:
        kept, (added, start) = _contents(old, block)[0] if block != _GENERATED else "", _contents(new, block)
        if kept or added:
            text += f"{block} {{{kept.rstrip()}\n"
            first_line, count = text.count("\n") + 1, added.count("\n") + 1 if added else 0
            lines |= {first_line + number: start + number for number in range(count)}
            text += f"{added}}}\n"
    return text, lines
