"""The `.con.tre` file, with FigTree's comments or in the simple format."""

from collections.abc import Callable, Iterator

from hyla.core.tree import Tree
from hyla.posterior.export.mrbayes.branches import Branches
from hyla.posterior.export.mrbayes.output import Output

# The notes have as many lines as MrBayes's, since scripts pick the trees out by line number.
_FIRST_NOTE = """\
   [Note: The consensus, with median branch lengths.
          The label of each inner node is the posterior
          probability of the branch that leads to it.]"""
_SECOND_NOTE = """
   [Note: The same tree without the probabilities,
          for programs that cannot read labels on inner nodes.]"""


def preamble(output: Output) -> Iterator[str]:
    yield from ("begin taxa;", f"\tdimensions ntax={len(output.taxa)};", "\ttaxlabels")
    yield from (f"\t\t{word}" for word in output.taxa)
    yield from ("\t\t;", "end;", "begin trees;", "\ttranslate")
    yield ",\n".join(f"\t\t{number}\t{word}" for number, word in enumerate(output.taxa, 1))
    yield "\t\t;"


def consensus_lines(tree: Tree, outgroup: int, branches: Branches, output: Output) -> Iterator[str]:
    yield from preamble(output)
    splits = branches.trees.splits_of(tree).tolist()
    branches.summarise(split for split in splits if split)
    support = branches.frequencies[:, splits].mean(0)
    # MrBayes's order: the outgroup, other tips, and then clades from the most probable.
    base = sorted(tree.children()[tree.root], key=lambda node: (node != outgroup, -support[node], node))

    def length(node: int) -> str:
        return f":{branches.summary(splits[node]).median:.6e}"

    def labelled(node: int) -> str:
        return (f"{support[node]:.3f}" if node >= len(tree.taxa) else "") + length(node)

    def annotated(node: int) -> str:
        split = splits[node]
        return support_comment(branches, split) + length(node) + _length_comment(branches, split, output)

    start = f"   tree {output.consensus_name} = "
    if output.is_simple:
        yield from (_FIRST_NOTE, start + newick_of(tree, base, labelled))
        yield from (_SECOND_NOTE, start + newick_of(tree, base, length))
    else:
        yield f"{start}[&U] {newick_of(tree, base, annotated)}"
    yield "end;"


def newick_of(tree: Tree, base: list[int], after: Callable[[int], str]) -> str:
    """The root's children come in the order of `base`, and other clades in that of their first taxa."""
    children = tree.children()
    done: dict[int, tuple[int, str]] = {}
    for node in tree.postorder()[:-1]:
        below = sorted(done.pop(child) for child in children[node])
        text = "(" + ",".join(text for _, text in below) + ")" if below else str(node + 1)
        done[node] = below[0][0] if below else node, text + after(node)
    return "(" + ",".join(done[node][1] for node in base) + ");"


def support_comment(branches: Branches, split: int) -> str:
    shares = branches.frequencies[:, split]
    percent = int(100 * shares.mean() + 0.5)
    if len(shares) == 1:
        return f'[&prob={shares.mean():.8e},prob(percent)="{percent}"]'
    spread = shares.std(ddof=1)
    return (
        f"[&prob={shares.mean():.8e},prob_stddev={spread:.8e},"
        f"prob_range={{{shares.min():.8e},{shares.max():.8e}}},"
        f'prob(percent)="{percent}",prob+-sd="{percent}+-{int(100 * spread + 0.5)}"]'
    )


def _length_comment(branches: Branches, split: int, output: Output) -> str:
    found, kind = branches.summary(split), "HPD" if output.has_hpd else "CredInt"
    return (
        f"[&length_mean={found.mean:.8e},length_median={found.median:.8e},"
        f"length_95%{kind}={{{found.lower:.8e},{found.upper:.8e}}}]"
    )
