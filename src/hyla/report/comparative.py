"""What a report says about a regression across species: the trait on the tree, and each tree's estimates."""

from dataclasses import dataclass, replace

import numpy as np

from hyla.core.arrays import Floats
from hyla.posterior import presentation
from hyla.posterior.estimates import summarise_by_tree
from hyla.posterior.run import SIGNAL_SECTION, Run
from hyla.posterior.trees.sample import TreeSample
from hyla.report import marginals
from hyla.report.chart import GREY, Chart, Mark, Scale
from hyla.report.packing import packed_chart
from hyla.report.panels import Panel, gallery
from hyla.report.phylogram import Phylogram, colour_of, phylogram
from hyla.report.tree_contents import drawing, tree_panel

_MOST_TIPS, _MOST_CHARTS, _BINS, _DRAWS = 1000, 12, 32, 2000  # These keep the page small.


@dataclass(frozen=True, eq=False)
class Trait:
    trees: TreeSample
    values: dict[int, Floats]  # Each node of the consensus has its draws, under its clade.
    label: str
    observed: Floats | None  # This is the mean response of each species.

    def drawn(self) -> Phylogram:
        """Each branch has the colour of the value at its lower end."""
        tree = phylogram(self.trees.consensus(), self.trees)
        means = np.array([own.mean() for own in self.values.values()])
        low, high = float(means.min()), float(means.max())
        shades = np.interp(means, [low, high], [-1, 1]).tolist()
        texts = [presentation.figure(each, (high - low) * 10) for each in (low, (low + high) / 2, high)]
        legend = dict(zip([f"{self.label}: {texts[0]}", *texts[1:]], map(colour_of, (-1, 0, 1)), strict=True))
        taxa = tree.taxa
        if self.observed is not None:
            taxa = tuple(f"{taxon}  {value:.3g}" for taxon, value in zip(taxa, self.observed, strict=True))
        colours = dict(enumerate(map(colour_of, shades)))
        return replace(tree, taxa=taxa, colours=colours, legend=legend, unit="of the mean depth")


def trait_on_the_tree(trait: Trait) -> list[Panel]:
    title, trees = "The trait on the tree", trait.trees
    if len(trees.taxa) > _MOST_TIPS:
        return [Panel("text", title, f"It has over {_MOST_TIPS:,} species: use fit.ancestral_values().")]
    drawn, name = trait.drawn(), "Majority-rule consensus" if len(trees) > 1 else "The tree"
    charts = {
        split: packed_chart(marginals.lengths("", own[:: len(own) // _DRAWS + 1], _BINS, trait.label))
        for split, own in trait.values.items()
    }
    caption = (
        "Colours show what the tree itself accounts for: the value at each branch's lower end, with the "
        "predictors at their means. Click a branch for its distribution."
    )
    if trait.observed is not None:
        caption += " After each name is the species' mean response."
    drawings = [drawing(trees, name, trees.consensus(), drawn)]
    return [tree_panel(title, caption, drawn.taxa, drawings, charts, "the value at its lower end")]


def tree_by_tree(run: Run, name: str, prob: float) -> Chart:
    draws, ends = np.asarray(run.column(name)).reshape(run.pooled_trees, -1), [(1 - prob) / 2, (1 + prob) / 2]
    order = draws.mean(axis=1).argsort()
    (lower, upper), along = np.quantile(draws[order], ends, axis=1), np.arange(1, len(draws) + 1)
    gaps, edges = np.full(len(draws), np.nan), [0, len(draws) + 1]
    bottom, top = np.quantile(draws, ends)
    names = [f"tree {each + 1}" for each in order.tolist()]
    marks = [
        Mark("area", edges, [top, top], [bottom, bottom], colour=GREY),
        Mark("thread", np.ravel([along, along, gaps], "F"), np.ravel([lower, upper, gaps], "F")),
        Mark("points", along, draws[order].mean(axis=1), names=names),
    ]
    share = f"{summarise_by_tree(run)[name].tree_share:.0%} of the variance is from the tree"
    return Chart(name, marks, Scale("trees, by their estimate", (0, len(draws) + 1), {}), note=share)


def estimates_by_tree(run: Run, prob: float) -> list[Panel]:
    caption = (
        f"Each tree's mean and {presentation.percent(prob)} interval, over the pooled interval in grey. "
        "Where the trees agree, not knowing the tree costs little."
    )
    names = [*presentation.coefficients(run), *run.origin.sections.get(SIGNAL_SECTION, ())]
    return gallery("Tree by tree", caption, (tree_by_tree(run, name, prob) for name in names[:_MOST_CHARTS]))
