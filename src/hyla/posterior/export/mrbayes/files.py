"""All of MrBayes's files for a run."""

from os import PathLike
from pathlib import Path

import numpy as np

from hyla.posterior.export.mrbayes.output import Output
from hyla.posterior.export.mrbayes.parameters import Extra, write_parameters
from hyla.posterior.export.mrbayes.trees import write_dated_trees, write_unrooted_trees
from hyla.posterior.run import Run


def write_mrbayes_files(run: Run, folder: str | PathLike[str], extra: Extra | None = None) -> list[Path]:
    """Write every draw into an existing folder, with summaries of the kept ones, and return the paths.

    `extra` is `(names, rows)`: more columns for `.p` and `.pstat`. `rows` is called once with each run's
    number, from 0, and yields an array for each of that run's draws, tuning included.
    Stepping stones, and a run with no kept draws, get no summaries. Another program's run gets no files:
    it has its own, and these can hold neither its roots nor its steps.
    """
    if run.origin.is_foreign:
        return []
    output, write_trees = Output(run, folder), write_dated_trees if run.is_dated else write_unrooted_trees
    # A column with an infinite value is summarised as NA, which says all that a warning would.
    with np.errstate(invalid="ignore", over="ignore"):
        write_trees(run, output)
        write_parameters(run, output, extra)
    return output.paths
