"""Rules for the source that import-linter's contracts cannot state."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_one_another_in_a_circle():
    """Imports inside functions, and those for type checking, count too."""
    graph = grimp.build_graph("hyla", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "hyla.core.errors" in imports["hyla.api.fitting"]
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
