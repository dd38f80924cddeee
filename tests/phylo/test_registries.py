"""What must hold for every tree prior and clock, including the next one to be added."""

import inspect
from pathlib import Path

import pytest
from click.testing import CliRunner

from hyla.cli.commands import hyla
from hyla.core import jit
from hyla.phylo.clocks.kinds import CLOCKS
from hyla.phylo.tree_priors import registry


@pytest.mark.parametrize("name", registry.CLASSES)
def test_a_tree_prior_knows_its_name_and_its_file_is_in_the_key_of_the_cache(name, monkeypatch):
    prior = registry.named(name)
    assert prior.name == name
    file, read = Path(inspect.getfile(type(prior))), Path.read_bytes
    before = jit._cache_folder.__wrapped__("phylo")
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + (b"#" if path == file else b""))
    assert jit._cache_folder.__wrapped__("phylo") != before


def test_the_help_lists_every_tree_prior_and_clock():
    words = CliRunner().invoke(hyla, ["phylo", "--help"]).output.replace(",", " ").replace(".", " ").split()
    assert {*registry.CLASSES, *CLOCKS} <= set(words)
