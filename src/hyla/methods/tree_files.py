"""MrBayes's files for a tree run, with what its block asks to `report`."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

from hyla.core.arrays import Floats
from hyla.methods.outcome import Outcome
from hyla.phylo.model import PhyloModel
from hyla.posterior.export.mrbayes.files import write_mrbayes_files
from hyla.posterior.export.mrbayes.names import file_stem
from hyla.posterior.stones import evidence, write_stones
from hyla.posterior.storage.checkpoints import drafted


def write_tree_files(outcome: Outcome, folder: Path) -> None:
    run = outcome.run
    if not run.length:
        return
    reports = cast(PhyloModel, outcome.model).reports() if run.origin.model else None

    def rows(number: int) -> Iterator[Floats]:
        assert reports
        lengths = (run.substitutions(number, slice(draw, draw + 1))[0] for draw in range(run.length))
        return map(reports.row, run.draws["values"][number], run.draws["parents"][number], lengths)

    write_mrbayes_files(run, folder, (reports.names, rows) if reports and reports.names else None)
    if evidence(run):
        with drafted(folder / f"{file_stem(run.origin.settings.get('stem', run.origin.name))}.ss") as draft:
            write_stones(run, draft)
