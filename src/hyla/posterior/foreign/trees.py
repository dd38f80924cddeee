"""The tree logs of several runs as one array of parents and one of lengths."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import numpy as np

from hyla.core.arrays import Ints
from hyla.core.errors import InputError
from hyla.formats.logs.log import UNKNOWN_PROGRAMS, TreeLog
from hyla.formats.logs.tree_batch import TipNumbers, forks_at_root, labels_in, parse_trees, unroot
from hyla.posterior.foreign.rows import common_rows, differences
from hyla.posterior.trees.splits import Reals

# Nodes are counted over all trees of all runs. Each then takes ten bytes, with its split's number.
_MOST_NODES = 50_000_000
_MOST_NODES_IN_DOUBLE_PRECISION = 8_000_000  # Their lengths then take 64 MB.
_CHARACTERS_IN_A_BATCH, _ROWS_IN_A_PIECE = 1 << 18, 500  # These keep the temporary arrays small.


@dataclass(frozen=True)
class Trees:
    taxa: tuple[str, ...]
    parents: Ints  # It is shaped (run, draw, node).
    lengths: Reals
    steps: Ints  # It is shaped (run, draw).
    is_rooted: bool
    notes: list[str]


@contextmanager
def _placed(log: TreeLog, line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.remedy, log.path, line) from None


def _texts(log: TreeLog, places: Ints) -> Iterator[tuple[int, str]]:
    """The lines and texts of these trees. Reading stops after the last, since the file may have grown."""
    texts = zip(count(), log.texts())
    for place in places.tolist():
        found = next((text for number, text in texts if number == place), None)
        if found is None:
            raise InputError("The file changed while it was read.", "Try again.", log.path)
        yield found


def _naming(log: TreeLog) -> tuple[int, list[str], Callable[[str], str]]:
    """The line of the first tree, its taxa, and the taxon that a label stands for."""
    line, text = next(_texts(log, log.places[:1]))
    with _placed(log, line):
        tips, singles = labels_in(text)
    table, positions = log.translation, {str(number): name for number, name in enumerate(log.listed_taxa, 1)}
    # NEXUS lets a taxon's place in the list stand for it, but a number that is a name means that name.
    if not table and set(tips) <= set(positions) and not set(tips) <= set(log.listed_taxa):
        table = positions
    order = {name.replace("_", " "): number for number, name in enumerate(log.listed_taxa)}
    taxa = [table.get(label, label) for label in tips]
    ancestors = (table.get(label, label) for label in singles)
    taxa += (name for name in ancestors if not order or name.replace("_", " ") in order)
    taxa = sorted(dict.fromkeys(taxa), key=lambda name: order.get(name.replace("_", " "), len(order)))
    if len(taxa) < 2:
        raise InputError("The tree has fewer than two taxa.", "Name a file of sampled trees.", log.path, line)
    return line, taxa, lambda label: table.get(label, label)


def _tip_numbers(logs: Sequence[TreeLog]) -> list[TipNumbers]:
    namings = list(map(_naming, logs))
    taxa = namings[0][1]
    for log, (line, own, _) in zip(logs, namings, strict=True):
        if found := differences(*({name.replace("_", " "): name for name in each} for each in (own, taxa))):
            cause = f"The taxa differ from those of {logs[0].path.name}: this file {found}."
            remedy = "Name only runs on the same taxa; load others separately."
            raise InputError(cause, remedy, log.path, line)
    return [TipNumbers(taxa, name_of) for _, _, name_of in namings]


def _batches(texts: Iterator[tuple[int, str]]) -> Iterator[dict[tuple[int, int], str]]:
    batch, size = {}, 0
    for row, (line, text) in enumerate(texts):
        batch[row, line] = text
        if (size := size + len(text)) >= _CHARACTERS_IN_A_BATCH:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _parse(log: TreeLog, places: Ints, numbers: TipNumbers, parents: Ints, lengths: Reals) -> Iterator[int]:
    """Fill the arrays of one run, and yield how many trees are done."""
    done = 0
    for batch in _batches(_texts(log, places)):
        rows = slice(done, done := done + len(batch))
        try:
            parents[rows], lengths[rows] = parse_trees(list(batch.values()), numbers)
        except InputError:
            for (row, line), text in batch.items():
                with _placed(log, line):
                    parents[row : row + 1], lengths[row : row + 1] = parse_trees([text], numbers)
        yield done


def _stated_rooting(logs: Sequence[TreeLog]) -> bool | None:
    stated = {log.is_rooted: log for log in logs if log.is_rooted is not None}
    if len(stated) > 1:
        cause = f"These trees are rooted, but those of {stated[False].path.name} are not."
        raise InputError(cause, "Name only runs of one model; load others separately.", stated[True].path)
    return next(iter(stated), None)


def stack_trees(logs: Sequence[TreeLog], report: Callable[[int, int], None]) -> Trees:
    """`report` is told how many trees have been read, and of how many."""
    numbers, is_rooted = _tip_numbers(logs), _stated_rooting(logs)
    taxa, (chosen, notes) = tuple(numbers[0].taxa), common_rows(logs, "tree")
    nodes, logged = 2 * len(taxa) - 1, len(chosen[0])
    if (stride := -(-len(logs) * logged * nodes // _MOST_NODES)) > 1:
        chosen = [rows[::stride] for rows in chosen]
        notes.append(
            f"The trees were thinned evenly to one in {stride:,}, which leaves {len(chosen[0]):,} of each "
            f"run's {logged:,}, because together they have over {_MOST_NODES:,} nodes."
        )
    runs, draws = len(logs), len(chosen[0])
    parents: Ints = np.empty((runs, draws, nodes), np.int16 if nodes < 2**15 else np.int32)
    precision = np.float32 if parents.size > _MOST_NODES_IN_DOUBLE_PRECISION else float
    lengths: Reals = np.empty(parents.shape, precision)
    for run, log in enumerate(logs):
        for done in _parse(log, log.places[chosen[run]], numbers[run], parents[run], lengths[run]):
            report(run * draws + done, runs * draws)

    starts = range(0, draws, _ROWS_IN_A_PIECE)
    pieces = [(run, slice(start, start + _ROWS_IN_A_PIECE)) for run in range(runs) for start in starts]
    if is_rooted is None:
        is_rooted = all(forks_at_root(parents[piece]).all() for piece in pieces)
        if is_rooted and logs[0].program in UNKNOWN_PROGRAMS:
            notes.append(
                "Every tree forks in two at its base, so they were read as rooted; if they are not, "
                "write [&U] before each."
            )
    if not (is_rooted := is_rooted or len(taxa) == 2):
        for piece in pieces:
            unroot(parents[piece], lengths[piece])
        parents, lengths = parents[..., :-1], lengths[..., :-1]
    steps = np.array([log.steps[rows] for log, rows in zip(logs, chosen, strict=True)])
    return Trees(taxa, parents, lengths, steps, is_rooted, notes)
