"""What a method gives back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, check_probability, suggest
from hyla.core.grid import Grid
from hyla.core.model import Model
from hyla.methods.outcome import Outcome
from hyla.posterior import presentation
from hyla.posterior.estimates import summarise
from hyla.posterior.export.cmdstan import write_cmdstan_csv
from hyla.posterior.export.newick import write_trees
from hyla.posterior.run import HasRun
from hyla.posterior.stones import evidence
from hyla.posterior.trees.sample import TreeSample
from hyla.posterior.verdict import Verdict, judge

if TYPE_CHECKING:
    import pandas as pd

    from hyla.report.checks import Checks
    from hyla.report.figures import Plots


class Fit(HasRun):
    """A posterior. `fit["mu"]` gives draws shaped (chain or run, draw, ...); printing it gives a summary."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome, self._run = outcome, outcome.run

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._outcome,)

    @cached_property
    def earlier(self) -> tuple["Fit", ...]:
        """For a file with several `mcmc` or `ss` commands, the fits of those before the last."""
        return tuple(map(Fit, self._outcome.earlier))

    def keys(self) -> list[str]:
        return [variable.name for variable in self._run.variables]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: object) -> bool:
        return name in self._run.columns or name in self.keys()

    def __getitem__(self, name: str) -> Any:
        run, start = self._run, 0
        for axis in run.grid.axes if run.grid else ():
            if axis.name == name and axis.labels:
                return np.array(axis.labels)[run.column(name).astype(int)]
        for variable in run.variables:
            if variable.name == name:
                return variable.shaped(np.array(run.kept()[..., start : start + variable.size]))
            start += variable.size
        for column in (name, str(name).replace(" ", "")):
            if column in run.columns:
                return run.column(column).copy()
        raise KeyError(
            f"There is no '{name}'. {suggest(str(name), self.keys(), 'See fit.keys() for the names.')}"
        )

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """A row for each quantity, with equal-tailed (eti) and highest-density (hpd) intervals."""
        import pandas as pd

        rows, modes = {}, presentation.modes(self._run)
        for name, estimate in summarise(self._run, prob).items():
            row = rows[name] = {"map": modes.get(name, np.nan)} if modes else {}
            for figure, value in asdict(estimate).items():
                is_interval = isinstance(value, tuple)
                row |= (
                    {f"{figure}_lower": value[0], f"{figure}_upper": value[1]}
                    if is_interval
                    else {figure: value}
                )
                row |= {"variance": value**2} if figure == "sd" else {}
        return pd.DataFrame.from_dict(rows, orient="index")

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self._run, summarise(self._run))

    @property
    def finished(self) -> bool:
        """False if Ctrl-C or `max_time` stopped the run."""
        return self._run.finished

    @property
    def name(self) -> str:
        """That of the input file, without its ending."""
        return self._run.origin.name

    @property
    def seed(self) -> int:
        return self._run.origin.seed

    @property
    def acceptance(self) -> dict[str, float | None]:
        """The share of each kind of proposal that the unheated chains accepted after tuning."""
        return dict(self._run.acceptance)

    @property
    def heats(self) -> Floats:
        """Shaped (run, chain); empty if the chains are not coupled."""
        return np.array(self._run.heats, float)

    @property
    def swap_rates(self) -> Floats:
        """Between neighbouring heats, shaped (run, pair)."""
        return np.array(self._run.swap_rates, float)

    @property
    def trees(self) -> TreeSample:
        if not self._run.trees:
            raise InputError("This result has no trees.", "Sample a PhyloModel, past its burn-in.")
        self._run.trees.is_trusted = self.verdict.converged
        return self._run.trees

    @property
    def grid(self) -> Grid:
        """Its `axes`, the probability `mass` of each point, and the `mass_outside` its limits."""
        if not self._run.grid:
            raise InputError("This result is not a grid.", "Use hyla.grid.")
        return self._run.grid

    def marginal(self, name: str) -> "pd.Series":
        """The probability of each value along one axis of a grid."""
        import pandas as pd

        names = [axis.name for axis in self.grid.axes]
        if name not in names:
            raise InputError(f"The grid has no axis '{name}'.", f"Its axes are {', '.join(names)}.")
        axis = self.grid.axes[names.index(name)]
        return pd.Series(
            self.grid.marginal(names.index(name)), pd.Index(axis.labels or axis.points, name=name)
        )

    @property
    def log_evidence(self) -> float | None:
        """From a grid or stepping stones. Where it is withheld, the verdict's notes say why."""
        return self._run.log_evidence

    @property
    def log_evidence_error(self) -> float | None:
        """The standard error of stepping stones."""
        found = evidence(self._run)
        return found.error if found else None

    @property
    def map(self) -> dict[str, Any]:
        """The most probable values, from a grid or the optimiser."""
        if not self._run.mode:
            raise InputError("Draws do not give the MAP.", "Use hyla.optimize or hyla.grid.")
        run, best, start = self._run, {}, 0
        for variable in run.variables:
            values = variable.shaped(np.array(run.mode[start : start + variable.size]))
            best[variable.name], start = values if variable.shape else values.item(), start + variable.size
        labelled = [axis for axis in run.grid.axes if axis.labels] if run.grid else []
        return best | {axis.name: axis.labels[int(best[axis.name])] for axis in labelled}

    def to_pandas(self) -> "pd.DataFrame":
        """The kept draws: a row each, indexed by chain and draw from 1."""
        import pandas as pd

        chains, draws, _ = self._run.kept().shape
        index = pd.MultiIndex.from_product(
            [range(1, chains + 1), range(1, draws + 1)], names=["chain", "draw"]
        )
        return pd.DataFrame({name: Fit.__getitem__(self, name).ravel() for name in self._run.columns}, index)

    def to_arviz(self) -> Any:
        """The draws in ArviZ's layout. This needs the `arviz` extra."""
        from hyla.posterior.export.arviz import to_arviz

        return to_arviz(self._run)

    def to_cmdstan(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the kept draws as CmdStan's CSV files, one for each chain."""
        return write_cmdstan_csv(self._run, folder)

    def export(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the kept draws for other programs: trees in Newick, and all else as CmdStan's CSV files."""
        return write_trees(self._run, folder, self.verdict) if self._run.taxa else self.to_cmdstan(folder)

    def generate(self, code: str, data: Mapping[str, Any] | None = None, seed: int | None = None) -> Self:
        """The same draws of a Stan program, with new generated quantities in place of the old.

        `code` is a `generated quantities` block or its statements. Blocks of functions and of data may come
        before it, and `data` gives the values of the latter. A whole program also serves.
        """
        from hyla.results.generate import generated

        return type(self)(generated(self._outcome, code, data, seed))

    def hypothesis(self, *claims: str, alpha: float = 0.05) -> "pd.DataFrame":
        """The probability of claims such as "Days > 0", and the estimate of their left side less their right.

        As in brms, the interval holds 1 - alpha for an equality, and 1 - 2 alpha for an inequality.
        """
        from hyla.results.hypothesis import weigh

        return weigh(self._run, claims, alpha)

    def to_json(self, prob: float = 0.95) -> dict[str, Any]:
        """What `--json` prints."""
        earlier = {"earlier": [each.to_json(prob) for each in self.earlier]} if self.earlier else {}
        return presentation.as_json(self._run, prob) | earlier

    def to_text(self, prob: float = 0.95) -> str:
        texts = [presentation.as_text(each._run, prob) for each in (*self.earlier, self)]
        if not self.earlier:
            return texts[0]
        return "\n\n".join(f"Analysis {number}\n{text}" for number, text in enumerate(texts, 1))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from hyla.report.page import notebook_html

        return "".join(notebook_html(each._run) for each in (*self.earlier, self))

    @property
    def model(self) -> Model:
        """The model that was fitted. For a loaded run it is built again, on first use."""
        return self._outcome.model

    @cached_property
    def _checks(self) -> "Checks":
        if self._run.origin.model == "trees":
            from hyla.results.checks.trees import TreeChecks

            return TreeChecks(self._outcome)
        if self._run.origin.model == "stan":
            from hyla.results.checks.stan import StanChecks

            return StanChecks(self._outcome)
        from hyla.results.checks.model import RunChecks

        return RunChecks(self._outcome)

    def sensitivity(self, names: str | Sequence[str] | None = None) -> "pd.DataFrame":
        """How much each result moves with the power of the prior, and with that of the likelihood."""
        import pandas as pd

        from hyla.report.quantities import names_of, result_names

        names_of(self._run)  # which needs draws
        found = self._checks.sensitivities(
            result_names(self._run) if names is None else names_of(self._run, names)
        )[0]
        rows = {name: asdict(each) for name, each in found.items()}
        return pd.DataFrame.from_dict(rows, orient="index")

    def calibrations(self, prob: float = 0.95) -> "pd.DataFrame":
        """For each calibrated age: as it was specified, its effective prior, and its posterior.

        Each has a median and an equal-tailed interval. The effective prior takes a run without the data.
        """
        import pandas as pd

        check_probability(prob)
        rows = {
            each.name: {"calibration": each.specified.text}
            | {
                f"{kind}_{figure}": value
                for kind, own in each.intervals(prob).items()
                for figure, value in zip(("median", "lower", "upper"), own.tolist(), strict=True)
            }
            for each in self._checks.calibrations()
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def methods(self) -> str:
        """A paragraph for a paper, and its references."""
        paragraph, references = self._checks.methods_paragraph()
        return "\n\n".join([paragraph, *references])

    @property
    def plot(self) -> "Plots":
        from hyla.report.figures import Plots

        return Plots(self._checks)

    def report(self, path: str | PathLike[str], prob: float = 0.95) -> None:
        """Write one HTML file with the verdict, the estimates and the figures."""
        fits = {f"Analysis {number}": fit for number, fit in enumerate((*self.earlier, self), 1)}
        report(path, self._run.origin.name, fits, prob)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a run folder, which `hyla.load` reads."""
        self._outcome.save(folder)
        if self._run.taxa:
            from hyla.methods.tree_files import write_tree_files

            write_tree_files(self._outcome, Path(folder))


class Optimum(Fit):
    """The MAP: `best["mu"]` is its value."""

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(name)[0, 0]


def report(
    path: str | PathLike[str],
    title: str,
    fits: Mapping[str, Fit],
    prob: float = 0.95,
    links: Mapping[str, str] | None = None,
) -> None:
    """One page with a section for each fit."""
    from hyla.report.page import write_report

    write_report(path, title, {heading: fit._checks for heading, fit in fits.items()}, prob, links or {})
