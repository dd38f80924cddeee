"""`load`: a stored run, of Hyla or of another program."""

import os
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from hyla.core.errors import InputError
from hyla.methods.models import refuse_includes
from hyla.methods.options import check_burnin
from hyla.methods.outcome import Outcome
from hyla.methods.progress import loading_display
from hyla.posterior.foreign.files import expanded
from hyla.posterior.foreign.reading import Report, read_foreign
from hyla.posterior.run import Run
from hyla.posterior.storage.manifest import MANIFEST, folder_of, read_run
from hyla.results.fit import Fit
from hyla.results.kinds import fit_of

_Path: TypeAlias = str | PathLike[str]
_NAME_FILES = "Name a run folder, or another program's output files."


def _checked_paths(given: Iterable[object]) -> list[Path]:
    """As they exist: patterns are expanded, and any list is unpacked."""
    paths = []
    for each in given:
        if isinstance(each, str | PathLike) and "\0" not in str(each):
            paths += expanded(Path(each))
        elif isinstance(each, Iterable) and not isinstance(each, str | bytes):
            paths += _checked_paths(each)
        else:
            raise InputError(f"{each!r} is not the name of a file or folder.", _NAME_FILES)
    return paths


def _is_own(path: Path) -> bool:
    return (
        path.name == MANIFEST or os.path.lexists(path / MANIFEST) or any(path.glob(f"analysis*/{MANIFEST}"))
    )


def _summarise_trees(run: Run, report: Report) -> None:
    """The slow summaries, which are remembered, so that the wait for them is seen."""
    report("Summarising trees", 0, 3)
    if trees := run.trees:
        report("Summarising trees", 1, 3)
        trees.consensus()
        report("Summarising trees", 2, 3)
        _ = trees.ess


def load(*paths: _Path | Iterable[_Path], burnin: float | None = None, progress: bool = False) -> Fit:
    """Read a run folder, or the output of MrBayes, BEAST, RevBayes, CmdStan, JAGS or ArviZ.

    Args:
        *paths: A run folder. For other programs, name files, their folder, their stem or a pattern. Several
            files of one kind are independent runs.
        burnin: The share of each chain to drop, if that is more than its tuning. For the logs of
            phylogenetic programs, the default is 0.25.
        progress: Show a long wait on standard error.

    Returns:
        The fit, with the same summary and verdict as a new one.

    Examples:
        >>> hyla.load("nuts").verdict.converged
        True
        >>> len(hyla.load("trees/frogs.run1.t", "trees/frogs.run2.t", burnin=0.5).trees.taxa)
        10
    """
    share = None if burnin is None else check_burnin(burnin)
    sources: dict[str, str] = {}
    with loading_display(quiet=not progress) as report:
        try:
            if not (named := _checked_paths(paths)):
                raise InputError("There is nothing to load.", _NAME_FILES)
            own = next(filter(_is_own, named), None)
            if own and len(named) > 1:
                raise InputError("A run folder cannot be joined with other runs.", "Name it alone.", own)
            run, sources = read_run(own) if own else (read_foreign(named, report), sources)
        except OSError as error:
            cause = f"It cannot be read ({error.strerror})."
            raise InputError(
                cause, "Check its name, its folder and its permissions.", error.filename
            ) from None
        if own:
            refuse_includes(sources, folder_of(own))
        if share is not None and run.is_mcmc:
            run = replace(run, burnin=share)
        if progress and run.is_phylogeny:
            _summarise_trees(run, report)
    return fit_of(Outcome(run, lambda: sources))
