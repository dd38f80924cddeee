"""Each call in the manual's Python reference has typed and described parameters, and an example."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import hyla

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/python.md"


def names_in_the_reference():
    """A class that is written with `()` is one that users do not make, so only its members count as calls."""
    text, names, unmade = PAGE.read_text(encoding="utf-8"), [], set()
    for name, brackets, members in re.findall(r"(?m)^\.\. auto\w+:: ([\w.]+)(\(\))?\n((?:   .*\n)*)", text):
        names += [name, *(f"{name}.{each}" for each in re.findall(r"\w+", members.partition(":members:")[2]))]
        if brackets:
            unmade.add(name)
    return names, unmade


NAMES, UNMADE = names_in_the_reference()
CALLS = [name for name in NAMES if name not in UNMADE and callable(pkgutil.resolve_name(name))]


def docstring(name):
    """A class is described by its own docstring and that of its constructor."""
    found = pkgutil.resolve_name(name)
    parts = [found, found.__init__] if inspect.isclass(found) and found.__init__.__doc__ else [found]
    return "\n\n".join(inspect.getdoc(each) or "" for each in parts)


def parameters(name):
    signature = inspect.signature(pkgutil.resolve_name(name))
    return [each for each in signature.parameters.values() if each.name != "self"]


def test_the_reference_has_all_that_hyla_exports():
    assert {f"hyla.{name}" for name in hyla.__all__} <= set(NAMES)


def test_everything_in_the_reference_has_a_docstring():
    assert [name for name in NAMES if not inspect.getdoc(pkgutil.resolve_name(name))] == []


@pytest.mark.parametrize("name", CALLS)
def test_every_parameter_has_a_type(name):
    vague = [
        each.name
        for each in parameters(name)
        if each.annotation is each.empty or str(each.annotation) in ("Any", "typing.Any")
    ]
    assert vague == []


@pytest.mark.parametrize("name", CALLS)
def test_every_parameter_is_described(name):
    section = re.search(r"(?m)^Args:\n((?:    .*\n?|\n)*)|\Z", docstring(name))[1] or ""
    assert set(re.findall(r"(?m)^    \**(\w+):", section)) == {each.name for each in parameters(name)}


@pytest.mark.parametrize("name", CALLS)
def test_there_is_an_example(name):
    assert re.search(r"(?m)^Examples:\n(.*\n)*?    >>> ", docstring(name))
