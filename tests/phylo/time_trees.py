"""Dated trees drawn directly from each process, with no MCMC and none of Hyla's formulas.

A tree is the parents and the ages of its nodes: the tips first, and each other node after its children.
"""

import math

import numpy as np


class Growing:
    def __init__(self, tip_ages):
        self.ages, self.parents = list(tip_ages), [-1] * len(tip_ages)

    def join(self, first, second, age):
        self.parents[first] = self.parents[second] = len(self.ages)
        self.ages.append(age)
        self.parents.append(-1)
        return len(self.ages) - 1

    def join_any(self, waiting, age, random):
        """Two of the waiting nodes that are younger than `age`."""
        pair = random.sample([node for node in waiting if self.ages[node] < age], 2)
        waiting[:] = [*(node for node in waiting if node not in pair), self.join(*pair, age)]

    def join_uniformly(self, nodes, top, random):
        """Ronquist et al. (2012), as their paper tells it."""
        waiting, starts = list(nodes), sorted(self.ages[node] for node in nodes)[1:-1]
        for age in [*sorted(random.uniform(start, top) for start in starts), top]:
            self.join_any(waiting, age, random)
        return waiting[0]

    @property
    def arrays(self):
        return self.parents, self.ages


def uniform(tip_ages, root, random, clade=(), clade_age=None):
    tree = Growing(tip_ages)
    inner = [tree.join_uniformly(clade, clade_age, random)] if clade else []
    tree.join_uniformly([tip for tip in range(len(tip_ages)) if tip not in clade] + inner, root, random)
    return tree.arrays


def coalescent(tip_ages, size, random):
    tree, waiting, age = Growing(tip_ages), list(range(len(tip_ages))), 0.0
    while len(waiting) > 1:
        pairs = math.comb(sum(tree.ages[node] <= age for node in waiting), 2)
        sampling = min((each for each in tip_ages if each > age), default=math.inf)
        age += random.expovariate(pairs / size) if pairs else math.inf
        if age < sampling:
            tree.join_any(waiting, age, random)
        age = min(age, sampling)
    return tree.arrays


class TooManyError(Exception):
    pass


def _lineage(age, process, random, room):
    """What is sampled of it: None, a tip's age, or a node's age with its two children."""
    rates_at, highest, sampled, removes = process
    while (age := age - random.expovariate(highest)) > 0:
        birth, death, fossil = rates_at(age)
        event = random.random() * highest
        if event < birth:
            left, right = (_lineage(age, process, random, room) for _ in range(2))
            return right if left is None else left if right is None else (age, left, right)
        if event < birth + death:
            return None
        if event < birth + death + fossil:
            room[1] -= 1
            if room[1] < 0:
                raise TooManyError
            later = None if removes else _lineage(age, process, random, room)
            return age if later is None else (age, age, later)
    if random.random() >= sampled:
        return None
    room[0] -= 1
    if room[0] < 0:
        raise TooManyError
    return 0.0


def _forks(nested):
    return [nested[0], *_forks(nested[1]), *_forks(nested[2])] if isinstance(nested, tuple) else []


def _tips(nested):
    return [*_tips(nested[1]), *_tips(nested[2])] if isinstance(nested, tuple) else [nested]


def _oldest_part(nested, cut):
    if not isinstance(nested, tuple) or nested[0] < cut:
        return 0.0
    return nested[0], _oldest_part(nested[1], cut), _oldest_part(nested[2], cut)


def _labelled(nested, random):
    """At random, with the living tips before the fossils."""
    ages = _tips(nested)
    order = sorted(range(len(ages)), key=lambda place: (ages[place] > 0, random.random()))
    tree, labels = Growing([ages[place] for place in order]), iter(np.argsort(order).tolist())

    def node_of(part):
        return (
            tree.join(node_of(part[1]), node_of(part[2]), part[0])
            if isinstance(part, tuple)
            else next(labels)
        )

    node_of(nested)
    return tree.arrays


def birth_death(root, rates_at, living, fossils, random, sampled=1.0, removes=False, most_diverse=None):
    """Forwards from the root, again and again until both sides are sampled, and just these numbers."""
    process = rates_at, max(sum(rates_at(age)) for age in (0, root)), sampled, removes
    while True:
        room = [living, fossils]
        try:
            sides = [_lineage(root, process, random, room) for _ in range(2)]
        except TooManyError:
            continue
        if room == [0, 0] and None not in sides:
            nested = root, *sides
            cut = sorted(_forks(nested))[1 - most_diverse] if most_diverse else None
            return _labelled(_oldest_part(nested, cut) if cut else nested, random)


def clades_of(parents):
    """The tips below each node, as bits: (tree, node)."""
    trees, nodes = parents.shape
    clades, rows = np.zeros((trees, nodes + 1), int), np.arange(trees)
    for tip in range(nodes // 2 + 1):
        node = np.full(trees, tip)
        while (node >= 0).any():
            clades[rows, node] |= 1 << tip
            node = np.where(node < 0, -1, parents[rows, node])
    return clades[:, :-1]


def features(parents, ages, levels):
    """Indicators: of each clade; of each tip and each ranked node being under `levels`; of sampled ancestors."""
    tips, clades = parents.shape[1] // 2 + 1, clades_of(parents)
    is_ancestor = np.take_along_axis(ages, parents[:, :tips], 1) == ages[:, :tips]
    return np.column_stack(
        [
            (clades[:, tips:, None] == np.arange(1 << tips)).any(axis=1),
            (ranked(ages)[..., None] < levels.T).reshape(len(ages), -1),
            is_ancestor,
            is_ancestor.sum(axis=1, keepdims=True) == np.arange(tips),
        ]
    )


def ranked(ages):
    tips = ages.shape[1] // 2 + 1
    return np.column_stack([ages[:, :tips], np.sort(ages[:, tips:])])
