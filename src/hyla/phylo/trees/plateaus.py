"""The *plateaus* of a pruned subtree: the sets of connected places that parsimony finds equally good."""

from hyla.core.jit import helper
from hyla.phylo.trees.topology import Topology, behind


@helper
def find_plateaus(tree: Topology, far_side: int) -> None:
    """Number the places beyond v by their `costs`. The plateaus do not depend on where the subtree hangs."""
    costs, plateaus, joint = tree.costs, tree.plateaus, tree.order[far_side]
    costs[joint], plateaus[joint] = costs[tree.order[far_side + 1]], joint
    for place in range(far_side, tree.listed):
        node = tree.order[place]
        if not tree.is_end[node]:
            left, right = behind(tree, tree.inward[node])
            plateaus[left] = plateaus[node] if costs[left] == costs[node] else left
            plateaus[right] = plateaus[left] if costs[right] == costs[left] else right
            plateaus[right] = plateaus[node] if costs[right] == costs[node] else plateaus[right]
