"""The ways in which a fit is kept, or handed to other programs."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hyla.posterior.export.cmdstan import write_cmdstan_csv
from hyla.posterior.export.coda import write_coda
from hyla.posterior.export.newick import write_trees
from hyla.results.base import FitBase

if TYPE_CHECKING:
    import pandas as pd
    import xarray


class Exporting(FitBase):
    def to_pandas(self) -> "pd.DataFrame":
        """The kept draws as a table.

        Returns:
            A row for each draw, indexed by chain and draw from 1, and a column for each quantity.

        Examples:
            >>> draws = hyla.load("nuts").to_pandas()
            >>> draws.index.names
            FrozenList(['chain', 'draw'])
            >>> round(draws["mu"].median())
            153
        """
        import pandas as pd

        chains, draws, width = self._run.kept().shape
        numbers = [range(1, chains + 1), range(1, draws + 1)]
        index = pd.MultiIndex.from_product(numbers, names=["chain", "draw"])
        values = np.array(self._run.kept()).reshape(len(index), width)
        table = pd.DataFrame(values, index, list(self._run.columns), copy=False)
        for axis in self._run.grid.axes if self._run.grid else ():
            if axis.labels:
                table[axis.name] = self[axis.name].ravel()
        return table

    def to_arviz(self, *, pointwise: bool | None = None) -> "xarray.DataTree":
        """The draws and the data in the layout of ArviZ. This needs `pip install "hyla[arviz]"`.

        Args:
            pointwise: Whether to add the log likelihood and a prediction of each row, in each draw. By
                default they are added unless each would have over 50 million values.

        Returns:
            The groups `posterior` and `sample_stats`; and where the model has them, `log_likelihood`,
            `posterior_predictive`, `observed_data` and `constant_data`. The dropped draws are in groups that
            start `warmup_`.

        Examples:
            >>> hyla.load("nuts").to_arviz()["posterior"]["mu"].dims
            ('chain', 'draw')
            >>> hyla.load("species").to_arviz()["log_likelihood"]["log(mass)"].dims
            ('chain', 'draw', 'row')
        """
        from hyla.posterior.export.arviz import to_arviz
        from hyla.results.arviz_groups import data_groups

        return to_arviz(self._run, lambda: data_groups(self._checks.responses(), pointwise))

    def to_cmdstan(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the kept draws as CmdStan's CSV files, which cmdstanpy and ArviZ read.

        Args:
            folder: Where to write them. It is made if need be, and no file in it is overwritten.

        Returns:
            The path of each chain's file.

        Examples:
            >>> hyla.load("nuts").to_cmdstan("for-cmdstan")[0].name
            'heights-1.csv'
        """
        return write_cmdstan_csv(self._run, folder)

    def to_coda(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the kept draws as JAGS does, for R's coda. If some nodes are monitored, it writes those.

        Args:
            folder: Where to write them. It is made if need be, and no file in it is overwritten.

        Returns:
            The path of the index, and then that of each chain's file.

        Examples:
            >>> [path.name for path in hyla.load("nuts").to_coda("for-coda")[:2]]
            ['CODAindex.txt', 'CODAchain1.txt']
        """
        return write_coda(self._run, folder)

    def export(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the kept draws for other programs: Newick for trees, CODA for BUGS, and else CmdStan's CSV.

        If the trees are not to be trusted, the verdict goes into `untrusted.md` beside them.

        Args:
            folder: Where to write them. It is made if need be, and no file in it is overwritten.

        Returns:
            The paths of the files of draws. For trees, the consensus comes first.

        Examples:
            >>> [path.name for path in hyla.load("trees").export("newick")]
            ['consensus.nwk', 'run1.nwk', 'run2.nwk']
        """
        if self._run.is_phylogeny:
            return write_trees(self._run, folder, self.verdict)
        return self.to_coda(folder) if self._run.origin.model == "jags" else self.to_cmdstan(folder)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a run folder, which `hyla.load` reads. A run of trees also gets MrBayes's files.

        Args:
            folder: A new or empty folder. Hyla never overwrites a run.

        Examples:
            >>> hyla.load("nuts").save("copy")
            >>> hyla.load("copy").name
            'heights'
        """
        self._outcome.save(folder)
        if self._run.is_phylogeny:
            from hyla.methods.tree_files import write_tree_files

            write_tree_files(self._outcome, Path(folder))
