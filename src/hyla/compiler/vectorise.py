"""Which loops may run several rounds at once, one in each lane of a vector."""

from hyla.compiler.expression import Buffer, Var, stride, value_of
from hyla.compiler.statements import Add, Assignment, Check, Declare, For, declared, loads, storage_of

_FEWEST_ROUNDS = 3


def is_parallel(loop: For) -> bool:
    """Whether no round reads what another writes. Sums may be reordered, and checks may fail in any order."""
    count, private = value_of(loop.count), declared(loop.body)
    if count is not None and count < _FEWEST_ROUNDS:
        return False
    if not all(isinstance(statement, Assignment | Check | Declare) for statement in loop.body):
        return False
    if any(isinstance(each, Declare) and isinstance(each.storage, Buffer) for each in loop.body):
        return False

    assignments = [statement for statement in loop.body if isinstance(statement, Assignment)]
    loaded = loads(loop.body)
    for storage in loop.writes - private:
        writers = [each for each in assignments if storage_of(each.place) is storage]
        if storage not in loop.reads and all(isinstance(each, Add) for each in writers):
            continue
        if isinstance(storage, Var):
            return False
        place, *others = {
            *(each.place for each in writers),
            *(each for each in loaded if each.buffer is storage),
        }
        if others or not stride(place.args[0], loop.counter, loop.changing):
            return False
    return True
