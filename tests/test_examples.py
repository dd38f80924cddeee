"""The examples in docstrings run, in the folder that `hyla demo` writes."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

import hyla
from hyla.cli.commands import hyla as command

PACKAGE = Path(hyla.__file__).parent
MODULES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "demo"
    assert CliRunner().invoke(command, ["demo", "--out", str(folder)], catch_exceptions=False).exit_code == 0
    return folder


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_give_what_they_show(module, demo, monkeypatch):
    monkeypatch.chdir(demo)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(import_module(module), globs={"hyla": hyla}, optionflags=flags)
    assert results.attempted
    assert not results.failed
