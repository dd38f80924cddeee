import dendropy
import numpy as np
import pytest

from hyla.core.errors import InputError
from hyla.formats.newick import parse_newick, write_newick


def test_tips_follow_the_given_taxa():
    tree = parse_newick("((a:1,b:2)0.9:3,c:4,d:5):7;", taxa=["d", "c", "b", "a"])
    assert tree.parents.tolist() == [4, 4, 5, 5, -1, 4]
    assert tree.lengths.tolist() == [5, 4, 2, 1, 0, 3]


def test_comments_quotes_and_blanks():
    tree = parse_newick("[&U] ( 'it''s [a]' [x [y] 'z] : 1e-2 ,\n b_c, d )", ["it's [a]", "b c", "d"])
    assert tree.lengths[0] == 0.01
    assert np.isnan(tree.lengths[1:3]).all()


def test_dendropy_reads_what_is_written():
    tree = parse_newick("(('a (1)':0.25,'it''s':1.5):0.125,'x=y':2,d);")
    text = write_newick(tree, {5: "0.97"})
    theirs = dendropy.Tree.get(data=text, schema="newick")
    lengths = {leaf.taxon.label: leaf.edge.length for leaf in theirs.leaf_node_iter()}
    assert lengths == {"a (1)": 0.25, "it's": 1.5, "x=y": 2, "d": None}
    assert theirs.find_node_with_label("0.97").edge.length == 0.125


def test_a_tall_ladder_needs_no_recursion():
    text = "(" * 3000 + "t:1" + "".join(f",t{i}:1):1" for i in range(2999)) + ",last:1);"
    assert write_newick(parse_newick(text)).count("(") == 3000


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("", "no tree", 1),
        ("((a,b),\nc;", "never closed", 2),
        ("(a,b,c));", r"unexpected '\)'", 1),
        ("(a,\nb x,c);", "unexpected 'x'", 2),
        ("(a:one,b,c);", "'one' is not a number", 1),
        ("(a,,c);", "no name", 1),
        ("(a,b,\n\na);", "'a' twice", 3),
        ("(a,b);", "lacks the taxon 'c'", 1),
        ("(a,b,z);", "unknown taxon 'z'", 1),
        ("(a,b,c[);", "comment", 1),
        ("(a,b,c);\n(a,c,b);", "more after", 2),
    ],
)
def test_mistakes_are_named(text, cause, line):
    with pytest.raises(InputError, match=cause) as caught:
        parse_newick(text, ["a", "b", "c"], "x.tre")
    assert (caught.value.file, caught.value.line) == ("x.tre", line)
