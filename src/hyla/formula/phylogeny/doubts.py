"""Whether the run that some trees come from can be trusted. If not, neither can a regression on them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hyla.core.errors import InputError
from hyla.formats.logs.log import UNKNOWN_PROGRAMS
from hyla.formula.phylogeny.tree_set import spelling
from hyla.posterior.estimates import summarise
from hyla.posterior.export.newick import UNTRUSTED
from hyla.posterior.foreign.reading import read_foreign
from hyla.posterior.run import Run
from hyla.posterior.storage.manifest import MANIFEST, read_run
from hyla.posterior.verdict import MIN_ESS, judge

# Other programs' trees are often a few hundred, thinned from a long run. They can have no large ESS, so it
# need only be this share of their number. Fewer trees than this give no ESS to go by.
_LEAST_EFFECTIVE_SHARE, _FEWEST_JUDGED = 0.2, 40


def _is_a_chain(run: Run) -> bool:
    return run.origin.settings["program"] not in UNKNOWN_PROGRAMS


def is_trusted(run: Run) -> bool:
    if not run.origin.is_foreign:
        return judge(run, summarise(run)).converged
    if not (_is_a_chain(run) and run.trees and len(run.trees) >= _FEWEST_JUDGED):
        return True
    sizes = [run.trees.ess, *(each.ess_bulk for each in summarise(run).values())]
    return not any(size < min(MIN_ESS, _LEAST_EFFECTIVE_SHARE * len(run.trees)) for size in sizes if size)


def _own_run_of(path: Path, taxa: Sequence[str]) -> Run | None:
    """The run of Hyla's in whose folder this file of trees lies."""
    for folder in path.absolute().parents[:2]:
        if (folder / MANIFEST).is_file():
            run = read_run(folder)[0]
            return run if {*map(spelling, run.taxa)} == {*map(spelling, taxa)} else None
    return None


def _is_an_untrusted_export(path: Path) -> bool:
    return (path / UNTRUSTED).is_file() or (path.suffix == ".nwk" and (path.parent / UNTRUSTED).is_file())


def are_files_trusted(paths: Sequence[Path], runs: Sequence[Run]) -> bool:
    """Each file was read as the run beside it. Chains in separate files must also agree with one another."""
    if any(map(_is_an_untrusted_export, paths)):
        return False
    pairs = zip(paths, runs, strict=True)
    sources = [(_own_run_of(path, run.taxa) if run.origin.is_foreign else None) or run for path, run in pairs]
    if not all(map(is_trusted, sources)):
        return False
    pairs = zip(paths, sources, strict=True)
    chains = [path for path, run in pairs if run.origin.is_foreign and _is_a_chain(run)]
    if len(chains) < 2:
        return True
    try:
        return is_trusted(replace(read_foreign(chains, lambda *_: None), burnin=runs[0].burnin))
    except InputError:  # They are of different analyses, which need not agree.
        return True
