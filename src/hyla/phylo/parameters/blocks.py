"""The parameters in groups that are moved together, each of which touches as few divisions as it can."""

from collections.abc import Sequence
from dataclasses import dataclass

from hyla.phylo.parameters import table as parameters
from hyla.phylo.parameters.linking import Division
from hyla.phylo.parameters.table import ONE, TREE_LENGTH, Coupling, ParameterTable

# A simplex with more members than this is slow to fit, and would hold the rest of its block back.
LARGE_SIMPLEX = 12


@dataclass(frozen=True)
class ParameterBlock:
    """Parameters that are moved together.

    Attributes:
        rows: The rows of the parameter table that its moves change.
        divisions: The divisions whose likelihoods then change.
        sets: The set of branch lengths that it stretches, if any.
        rates: The shares of the rate that are moved as products with the tree length. See `absolute_rates`.
        jumps: The prior of the models, if its moves are between models.
    """

    rows: tuple[int, ...]
    divisions: tuple[int, ...]
    couplings: tuple[Coupling, ...]
    sets: range = range(0)
    rates: range = range(0)
    jumps: Coupling | None = None
    simplexes: tuple[range, ...] = ()

    @property
    def dimension(self) -> int:
        """The dimension of its joint moves."""
        return 0 if self.jumps else len(self.rows) - len(self.simplexes)

    @property
    def proposals(self) -> int:
        """How many it makes in a round, until the sampler has learned how fast it mixes."""
        return len(self.rows) if self.jumps else max(min(1 + self.dimension // 2, 6), self.dimension // 5)


def absolute_rates(table: ParameterTable, divisions: Sequence[Division]) -> dict[int, range]:
    """By set of branch lengths, the shares of the rate where every division of the set has one.

    A share times the tree length is that subset's own tree length. It can change while those of the others
    stay as they are, so that only one likelihood changes.
    """
    found = {}
    for lengths in {division.links.lengths for division in divisions}:
        simplex, *others = {
            table.rows[each.links.rate].simplex for each in divisions if each.links.lengths == lengths
        }
        if simplex and not others and table.rows[TREE_LENGTH + lengths].terms:
            found[lengths] = simplex
    return found


def _reach(
    table: ParameterTable, divisions: Sequence[Division], absolute: dict[int, range]
) -> dict[int, set[int]]:
    """For each free row, the divisions that a change of it reaches."""
    reach: dict[int, set[int]] = {row: set() for row in table.free if not table.rows[row].is_of_tree}
    for number, division in enumerate(divisions):
        links = division.links
        scaling = [links.rate]
        if links.lengths not in absolute:
            scaling = [TREE_LENGTH + links.lengths, *table.rows[links.rate].simplex]
        for row in reach.keys() & {*links.rows, *scaling}:
            reach[row].add(number)
    return reach


def make_blocks(table: ParameterTable, divisions: Sequence[Division]) -> tuple[ParameterBlock, ...]:
    absolute = absolute_rates(table, divisions)
    reach, blocks = _reach(table, divisions, absolute), []
    for lengths in absolute:
        del reach[TREE_LENGTH + lengths]
    for coupling in table.couplings:
        if coupling.kind in (parameters.GROUPED, parameters.WEIGHTED_CHOICE):
            rows = [coupling.other]
            if coupling.kind == parameters.GROUPED:  # The row after `other` counts the groups.
                rows = [*range(coupling.start, coupling.stop), coupling.other, coupling.other + 1]
            touched = set().union(*map(reach.pop, rows))
            blocks.append(ParameterBlock(tuple(rows), tuple(sorted(touched)), (coupling,), jumps=coupling))
    # A rate goes with its shape, as the two are closely correlated.
    for links in (division.links for division in divisions):
        sets = {divisions[number].links.lengths for number in reach.get(links.shape, ())}
        if links.lengths in absolute and links.rate != ONE and sets == {links.lengths}:
            reach[links.rate] = reach[links.shape]

    groups: dict[tuple[tuple[int, ...], int], list[int]] = {}
    for row, touched in reach.items():
        simplex = table.rows[row].simplex
        is_apart = len(simplex) > LARGE_SIMPLEX and simplex not in absolute.values()
        groups.setdefault((tuple(sorted(touched)), simplex.start if is_apart else 0), []).append(row)
    return (*(_block(table, rows, touched, absolute) for (touched, _), rows in groups.items()), *blocks)


def _block(
    table: ParameterTable, rows: list[int], touched: tuple[int, ...], absolute: dict[int, range]
) -> ParameterBlock:
    couplings = tuple(
        each for each in table.couplings if {*range(each.start, each.stop), each.other}.intersection(rows)
    )
    simplexes = dict.fromkeys(table.rows[row].simplex for row in rows if table.rows[row].simplex)
    stretched = [row - TREE_LENGTH for row in rows if row < TREE_LENGTH + table.sets]
    stretched += [lengths for lengths, rates in absolute.items() if rates in simplexes]
    sets = range(stretched[0], stretched[0] + 1) if stretched else range(0)
    rates = absolute.get(sets.start, range(0)) if sets else range(0)
    others = tuple(each for each in simplexes if each != rates)
    return ParameterBlock(tuple(rows), touched, couplings, sets, rates, simplexes=others)
