"""A run as CODA's files, which R's coda reads: an index, and a file for each chain."""

from os import PathLike
from pathlib import Path

import numpy as np

from hyla.core.errors import InputError
from hyla.posterior.export.newick import new_files, require_draws
from hyla.posterior.run import Run
from hyla.posterior.selection import selected


def _number(value: float) -> str:
    return "NA" if value != value else repr(value).replace("inf", "Inf")


def write_coda(run: Run, folder: str | PathLike[str]) -> list[Path]:
    if run.is_phylogeny:
        raise InputError("CODA's format cannot hold trees.", "Use fit.export(folder) or fit.to_pandas().")
    require_draws(run)
    columns = selected(
        run, {name: run.columns[name] for name in run.summarised_names if name != "lp__"}, None
    )
    paths = new_files(folder, ["CODAindex.txt", *(f"CODAchain{chain + 1}.txt" for chain in range(run.runs))])
    steps = [f"{step * run.thin} " for step in range(run.skipped + 1, run.length + 1)]
    lines = (
        f"{'_'.join(name.split())} {number * len(steps) + 1} {(number + 1) * len(steps)}\n"
        for number, name in enumerate(columns)
    )
    paths[0].write_text("".join(lines), encoding="utf-8", newline="\n")
    for path, draws in zip(paths[1:], map(np.asarray, run.kept()), strict=True):
        with path.open("w", encoding="utf-8", newline="\n") as file:
            for column in columns.values():
                file.writelines(
                    f"{step}{_number(value)}\n"
                    for step, value in zip(steps, draws[:, column].tolist(), strict=True)
                )
    return paths
