"""A run's draws as files for other programs."""

import os
from itertools import islice
from os import PathLike
from pathlib import Path

from hyla.core.errors import InputError
from hyla.formats.newick import write_newick
from hyla.posterior.run import Run
from hyla.posterior.verdict import Verdict

# Newick has no place for a verdict, so a bad one is kept in this file beside the trees.
UNTRUSTED = "untrusted.md"


def require_draws(run: Run) -> None:
    if not run.has_estimates:
        cause = "The run stopped before its tuning ended, so it has no draws to export."
        raise InputError(cause, "Run it again, for longer.")


def new_files(folder: str | PathLike[str], names: list[str]) -> list[Path]:
    """Paths that are free, in a folder that now exists."""
    paths = [Path(folder) / name for name in names]
    for path in filter(os.path.lexists, paths):  # A link to no file would create one when it is written.
        raise InputError("The file is already there.", "Name another folder.", path)
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"The folder cannot be made ({error.strerror})."
        raise InputError(cause, "Choose another place.", folder) from None
    return paths


def write_trees(run: Run, folder: str | PathLike[str], verdict: Verdict) -> list[Path]:
    """The consensus, and then the kept trees of each independent run: Newick, with a tree on each line."""
    require_draws(run)
    trees = run.require_trees()
    kept = len(trees) // run.runs

    paths = new_files(folder, ["consensus.nwk", *(f"run{number + 1}.nwk" for number in range(run.runs))])
    if not verdict.converged:
        new_files(folder, [UNTRUSTED])[0].write_text(f"{verdict}\n", encoding="utf-8", newline="\n")
    paths[0].write_text(trees.consensus().newick + "\n", encoding="utf-8", newline="\n")
    lines = (write_newick(tree) + "\n" for tree in trees)
    for path in paths[1:]:
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(islice(lines, kept))
    return paths
