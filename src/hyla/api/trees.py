"""The files and reports of a tree run."""

from collections.abc import Iterator
from pathlib import Path

from hyla.core.arrays import Floats
from hyla.phylo.reports import Reports
from hyla.posterior.checkpoints import drafted
from hyla.posterior.mrbayes.files import write_mrbayes_files
from hyla.posterior.mrbayes.names import file_stem
from hyla.posterior.run import Run
from hyla.posterior.stones import evidence, write_stones


def write_tree_files(run: Run, folder: Path, reports: Reports | None = None) -> list[Path]:
    if not run.length:
        return []

    def rows(number: int) -> Iterator[Floats]:
        assert reports
        lengths = (run.substitutions(number, slice(draw, draw + 1))[0] for draw in range(run.length))
        return map(reports.row, run.draws["values"][number], run.draws["parents"][number], lengths)

    paths = write_mrbayes_files(run, folder, (reports.names, rows) if reports and reports.names else None)
    if evidence(run):
        paths.append(folder / f"{file_stem(run.origin.settings.get('stem', run.origin.name))}.ss")
        with drafted(paths[-1]) as draft:
            write_stones(run, draft)
    return paths
