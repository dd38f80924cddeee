"""A tree prior as the sampler sees it. Its kernels are called by address, so one sampler serves them all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

from hyla.phylo.compiled.structs import Struct, address_of
from hyla.phylo.trees.time_tree import TimeTree

_Own = TypeVar("_Own", bound=TimeTree)


@dataclass(eq=False)
class CompiledPrior(Struct):
    state: int
    node_term: int  # A kernel that the prior lacks has the address 0.
    shared_term: int
    refresh: int
    constant: float

    @classmethod
    def of(
        cls,
        state: _Own,
        node_term: Callable[[_Own, int], float] | None = None,
        shared_term: Callable[[_Own], float] | None = None,
        refresh: Callable[[_Own, int], float] | None = None,
        constant: float = 0.0,
    ) -> Self:
        """The log prior is the sum of a term for each node, one shared term, and a constant.

        The sampler adds the calibrations and the priors of the parameters. Each kernel returns a float.

        Args:
            state: The tree, extended by whatever the kernels need.
            node_term: The term of one node, which may be a tip or the root. The sampler remembers it, and
                asks again only when the node's age or its children change, or a parameter does.
            shared_term: The term that belongs to no one node. The sampler asks for it after any such
                change. `state.undo_log` then lists the nodes that the move touched, with their old ages.
            refresh: Updates what `state` has stored for the other two. It is called before them, and again
                when a change of every term is undone. Its second argument says whether the parameters have
                changed. It returns 1.0 if every node's term has changed, and otherwise 0.0.
            constant: What is only added to the recorded `LnPr`.
        """
        found = cls(
            state.address,
            address_of(node_term, state, 0) if node_term else 0,
            address_of(shared_term, state) if shared_term else 0,
            address_of(refresh, state, 0) if refresh else 0,
            constant,
        )
        found.keep_alive(state)
        return found
