import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyla import InputError
from hyla.core.tree import Tree
from hyla.formats.logs.tree_batch import TipNumbers, parse_trees, unroot
from hyla.formats.newick import parse_newick, quoted

TAXA = ("a", "2", "1", "c d", "it's", "x,(y):[z];", "Ñ")


def clades(tree):
    below, children = {}, tree.children()
    for node in tree.postorder():
        below[node] = frozenset().union(*map(below.get, children[node])) or frozenset([tree.taxa[node]])
    return {below[node]: f"{tree.lengths[node]:.12g}" for node in below}


def parsed(texts, taxa):
    return [Tree(tuple(taxa), *rows) for rows in zip(*parse_trees(texts, TipNumbers(taxa, str)), strict=True)]


@st.composite
def newick(draw):
    comment = st.sampled_from(["", "", " ", "\n", "[&rate=0.1,set={1,2}]", '[&at="a;b"]', "[x[y]z]"])
    length = st.sampled_from(["0.5", "1.250000e-02", "7.8E-4", "3", "-0.1"])

    def branch(text):
        return text + draw(comment) + (f":{draw(comment)}{draw(length)}" if draw(st.integers(0, 5)) else "")

    loose = [branch(quoted(name)) for name in draw(st.permutations(TAXA))]
    while len(loose) > (size := draw(st.integers(2, 3))):
        loose = [
            *loose[size:],
            branch(f"({','.join(loose[:size])}){draw(st.sampled_from(['', '0.95', '1']))}"),
        ]
        loose = draw(st.permutations(loose))
    return f"({','.join(loose)});"


@given(st.lists(newick(), min_size=1, max_size=3))
def test_a_batch_equals_its_trees_parsed_one_by_one(texts):
    assert list(map(clades, parsed(texts, TAXA))) == [clades(parse_newick(text, TAXA)) for text in texts]


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("(((a:1)b:2,c:4):1,d:5);", "(((a:1,b:0):2,c:4):1,d:5);"),
        ("((((a:1)b:1)c:1)d:7);", "(((a:1,b:0):1,c:0):1,d:0);"),
        ("(((((a:1):1)x:1,b:3):1,(c:1,d:1):3):9);", "((a:3,b:3):1,(c:1,d:1):3);"),
        ("(((a:1)b:1,b:2):1,(c:1,d:1):2);", "((a:2,b:2):1,(c:1,d:1):2);"),
    ],
)
def test_a_node_with_one_child_is_a_sampled_ancestor_or_nothing(text, plain):
    assert [clades(tree) for tree in parsed([text, plain, text], "abcd")] == [clades(parse_newick(plain))] * 3


def test_unrooting_joins_the_two_branches_at_the_root():
    texts = ["((a:1,b:1):2,(c:1,d:1):3);", "(a:1,(b:1,c:1,d:1):2);", "(a:1,b:1,(c:1,d:1):5);"]
    parents, lengths = parse_trees(texts, TipNumbers("abcd", str))
    unroot(parents, lengths)
    assert np.array_equal(parents[:2], [[4, 4, 5, 5, 5, -1, -1], [4, 4, 4, 4, -1, -1, -1]])
    assert np.array_equal(lengths, [[1, 1, 1, 1, 5, 0, 0], [3, 1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 5, 0, 0]])


@given(st.text("(),:;[]' ab1", max_size=14))
def test_any_text_is_a_tree_or_an_input_error(text):
    try:
        parsed(["(a,b);", text], "ab")
    except InputError:
        return
    assert "a" in text and "b" in text
