"""What the author of a valid program should still be told about it."""

from collections.abc import Iterator

from hyla.stan.syntax import tree
from hyla.stan.types import INT

_MOST_LISTED = 5


def _integer_divisions(program: tree.Program) -> list[tree.Call]:
    """The integer divisions written with `/`, which stanc also reports. `%/%` says that rounding is meant."""
    nodes = [node for block in program.blocks.values() for node in block.walk()]
    compound = {node.value for node in nodes if isinstance(node, tree.Assignment) and node.sign != "="}
    calls = dict.fromkeys(node for node in nodes if isinstance(node, tree.Call) and node not in compound)
    return [call for call in calls if call.name == "/" and call.type == INT]


def notes_on(program: tree.Program) -> Iterator[str]:
    if older := program.older_syntax:
        forms = "; ".join(f"{form}, line {place.line}" for form, place in older.items())
        yield f"The program uses older Stan ({forms}). Hyla runs it as it is."
    if divisions := _integer_divisions(program):
        shown = divisions[:_MOST_LISTED]
        listed = [f"{' '.join(each.text.split())}, line {each.place.line}" for each in shown]
        if len(divisions) > _MOST_LISTED:
            listed.append(f"and {len(divisions) - _MOST_LISTED} more")
        yield (
            f"Dividing one integer by another drops the fraction, as in Stan ({'; '.join(listed)}). "
            "Write a * 1.0 / b to keep it, or a %/% b if the rounding is meant."
        )
