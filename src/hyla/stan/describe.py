"""A Stan model in a few lines: what it was given, what it estimates, and what it assumes."""

from collections.abc import Iterable

from hyla.compiler.expression import value_of
from hyla.core.description import Description, Entry, Reference
from hyla.stan.context import show
from hyla.stan.lowering.blocks import Leaf
from hyla.stan.lowering.programs import Programs
from hyla.stan.syntax import tree
from hyla.stan.values import Value

_STAN = Reference(
    "Carpenter et al. 2017",
    "Carpenter B et al. (2017). Stan: a probabilistic programming language. Journal of Statistical Software "
    "76(1).",
)
_IN_A_SENTENCE = {"Likelihood": "likelihood was", "Prior": "priors were", "Other terms": "other terms were"}


def _sized(name: str, extents: Iterable[int]) -> str:
    sizes = ", ".join(map(str, extents))
    return f"{name}[{sizes}]" if sizes else name


def _datum(name: str, value: Value) -> str:
    if value.type.is_scalar:
        return f"{name} = {show(value_of(value.scalar))}"
    return _sized(name, map(value_of, value.shape))


def _quantity(leaf: Leaf) -> str:
    limits = [f"{word} {bound.text}" for word, bound in leaf.sized.bounds.items()]
    limits += [leaf.sized.name] if leaf.sized.is_structured else []
    return _sized(leaf.name, leaf.extents) + (f" ({', '.join(limits)})" if limits else "")


def _terms(nodes: Iterable[tree.Expression]) -> list[str]:
    return [node.text for node in sorted(nodes, key=lambda node: (node.place.file or "", node.place.offset))]


def describe(programs: Programs) -> Description:
    split, data = programs.split, programs.syntax.declarations("data")
    lists = {
        "Data": [_datum(each.name, programs.data[each.symbol]) for each in data],
        "Parameters": list(map(_quantity, programs.parameters)),
        "Transformed parameters": list(map(_quantity, programs.leaves_in("transformed parameters"))),
        "Generated quantities": list(map(_quantity, programs.leaves_in("generated quantities"))),
    }
    terms = {"Prior": _terms(split.prior) or ["flat"], "Likelihood": _terms(split.likelihood)}
    terms["Other terms"] = _terms(split.others)
    entries = [Entry(title, ", ".join(items)) for title, items in lists.items() if items]
    texts = {title: "; ".join(items) for title, items in terms.items() if items}
    entries += [Entry(*each) for each in texts.items()]
    if split.prior and texts["Prior"].isidentifier():
        texts["Prior"] = f"those that the program adds up in {texts['Prior']}"
    sentences = [f"The {words} {texts[title]}." for title, words in _IN_A_SENTENCE.items() if title in texts]
    action = f"The model was written in Stan ({_STAN}) and fitted"
    return Description(entries, action, sentences if programs.parameters else [], [_STAN])
