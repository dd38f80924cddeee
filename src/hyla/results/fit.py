"""What a method gives back."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError, check_probability
from hyla.core.grid import Grid
from hyla.posterior import presentation
from hyla.posterior.estimates import summarise
from hyla.posterior.selection import Names, selected
from hyla.posterior.stones import evidence
from hyla.posterior.trees.sample import TreeSample
from hyla.results.assessing import Assessing
from hyla.results.exporting import Exporting

if TYPE_CHECKING:
    import pandas as pd

    from hyla.report.figures import Plots


class Fit(Exporting, Assessing):
    """A posterior: the draws of a model, their summary, and a verdict on whether to trust them.

    `hyla.sample`, `hyla.grid` and `hyla.load` each give one. Work with it in this order:

    1. `print(fit)` shows the estimates and the verdict. Do what `fit.verdict` advises before you go on.
    2. `fit["mu"]` gives the draws of one variable, `fit.summary()` a table of all, and `fit.trees` the trees.
    3. `fit.plot` draws figures, and `fit.report("report.html")` puts them all on one page.
    4. `fit.save(folder)` keeps the run, and `fit.methods()` describes it for a paper.

    Examples:
        >>> fit = hyla.load("nuts")
        >>> fit.verdict.converged
        True
        >>> round(fit["mu"].mean())
        153

        A probability is a share of the draws. This is the probability that the mean height is over 140 cm:

        >>> print((fit["mu"] > 140).mean())
        1.0
    """

    @cached_property
    def earlier(self) -> tuple["Fit", ...]:
        """The fits before this one, if a MrBayes file has several `mcmc` or `ss` commands."""
        return tuple(map(Fit, self._outcome.earlier))

    def summary(self, prob: float = 0.95, *, names: Names = None) -> "pd.DataFrame":
        """The estimates of every quantity, with their diagnostics.

        Args:
            prob: The probability that each interval holds.
            names: Only these variables or elements, in this order. A `*` stands for any text, as in "sd_*".

        Returns:
            A row for each quantity. The columns are `mean`, `sd`, `variance` and `median`; the two
            ends of the equal-tailed interval (`eti`) and of the highest-density interval (`hpd`); `rhat`,
            `ess_bulk` and `ess_tail`; and the Monte Carlo errors (`mcse`). A grid and an optimum add `map`.
            A figure that does not exist is NaN.

        Examples:
            >>> table = hyla.load("nuts").summary(prob=0.89)
            >>> round(table.loc["mu", "mean"])
            153
            >>> list(hyla.load("species").summary(names=["b_altitude", "sd_*"]).index)
            ['b_altitude', 'sd_species__Intercept']
        """
        from hyla.results.tables import table_of

        return table_of(selected(self._run, summarise(self._run, prob), names), presentation.modes(self._run))

    @property
    def finished(self) -> bool:
        """Whether the run reached its end. It has not if Ctrl-C or `max_time` stopped it."""
        return self._run.finished

    @property
    def name(self) -> str:
        """The name of the input file, without its ending."""
        return self._run.origin.name

    @property
    def seed(self) -> int:
        """The seed of the run. On the same computer, the same seed and options give the same draws."""
        return self._run.origin.seed

    @property
    def acceptance(self) -> dict[str, float | None]:
        """The share of each kind of proposal that the unheated chains accepted after tuning."""
        return dict(self._run.acceptance)

    @property
    def heats(self) -> Floats:
        """The power to which each coupled chain raises its density, shaped (run, chain); empty if none is."""
        return np.array(self._run.heats, float)

    @property
    def swap_rates(self) -> Floats:
        """The share of swaps that were accepted between neighbouring heats, shaped (run, pair)."""
        return np.array(self._run.swap_rates, float)

    @property
    def trees(self) -> TreeSample:
        """The sampled trees past the burn-in, and their summaries. A clock model gives `DatedTrees`."""
        trees = self._run.require_trees()
        trees.is_trusted = self.verdict.converged
        return trees

    @property
    def grid(self) -> Grid:
        """The grid of `hyla.grid`: its `axes`, the probability `mass` of each point, and `mass_outside`."""
        if not self._run.grid:
            raise InputError("This result is not a grid.", "Use hyla.grid.")
        return self._run.grid

    def marginal(self, name: str) -> "pd.Series":
        """The marginal posterior along one axis of a grid.

        Args:
            name: The parameter of that axis.

        Returns:
            The probability of each point, indexed by the parameter's value. They add up to 1.

        Examples:
            >>> round(hyla.load("grid").marginal("mu").idxmax())
            153
        """
        import pandas as pd

        names = [axis.name for axis in self.grid.axes]
        if name not in names:
            raise InputError(f"The grid has no axis '{name}'.", f"Its axes are {', '.join(names)}.")
        number = names.index(name)
        axis = self.grid.axes[number]
        return pd.Series(self.grid.marginal(number), pd.Index(axis.labels or axis.points, name=name))

    @property
    def log_evidence(self) -> float | None:
        """The log of the marginal likelihood, from a grid or from stepping stones; otherwise None.

        If a grid withholds it, the notes of the verdict say why.
        """
        return self._run.log_evidence

    @property
    def log_evidence_error(self) -> float | None:
        """The standard error of `log_evidence` if that is from stepping stones; otherwise None."""
        found = evidence(self._run)
        return found.error if found else None

    @property
    def map(self) -> dict[str, float | str | Floats]:
        """The most probable value (MAP) of each variable, from a grid or from the optimiser."""
        if not self._run.mode:
            raise InputError("Draws do not give the MAP.", "Use hyla.optimize or hyla.grid.")
        run, best = self._run, dict[str, Any]()
        for variable, columns in run.spans:
            values = variable.shaped(np.array(run.mode[columns]))
            best[variable.name] = values if variable.shape else values.item()
        labelled = [axis for axis in run.grid.axes if axis.labels] if run.grid else []
        return best | {axis.name: axis.labels[int(best[axis.name])] for axis in labelled}

    def generate(self, code: str, data: Mapping[str, object] | None = None, seed: int | None = None) -> Self:
        """Compute new quantities from the draws of a Stan program, without sampling again.

        Args:
            code: A `generated quantities` block, or just its statements. Blocks of functions and of data may
                come before it. A whole program also serves.
            data: The values of any data that `code` declares.
            seed: The seed of the random numbers that `code` draws.

        Returns:
            A fit with the same draws, and with the new generated quantities in place of the old.

        Examples:
            >>> metres = hyla.load("nuts").generate("real mean_in_metres = mu / 100;")
            >>> print(f"{metres['mean_in_metres'].mean():.1f}")
            1.5
        """
        from hyla.results.generate import generated

        return type(self)(generated(self._outcome, code, data, seed))

    def to_json(self, prob: float = 0.95, *, names: Names = None) -> dict[str, Any]:
        """The results as plain values, as `--json` prints them.

        Args:
            prob: The probability that each interval holds.
            names: Only these of the `parameters`, as in `summary`.

        Returns:
            The `parameters`, the `verdict`, and what the method adds. A figure that does not exist is None.

        Examples:
            >>> round(hyla.load("nuts").to_json()["parameters"]["mu"]["mean"])
            153
        """
        earlier = {"earlier": [each.to_json(prob) for each in self.earlier]} if self.earlier else {}
        return presentation.as_json(self._run, prob, names) | earlier

    def to_text(self, prob: float = 0.95, *, names: Names = None) -> str:
        """The summary and the verdict as text, as `print(fit)` shows them.

        Args:
            prob: The probability that each interval holds.
            names: Only these rows of the table, as in `summary`. The verdict is still on the whole run.

        Returns:
            The method, the table of estimates, any consensus tree, and the verdict.

        Examples:
            >>> print(hyla.load("nuts").to_text(prob=0.89))
            NUTS: 4 chains, ...
            You can trust this run: ...
        """
        texts = [presentation.as_text(each._run, prob, names) for each in (*self.earlier, self)]
        if not self.earlier:
            return texts[0]
        return "\n\n".join(f"Analysis {number}\n{text}" for number, text in enumerate(texts, 1))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from hyla.report.page import notebook_html

        return "".join(notebook_html(each._run) for each in (*self.earlier, self))

    def calibrations(self, prob: float = 0.95) -> "pd.DataFrame":
        """What became of each calibration of a dated tree.

        The other priors change a calibration into its effective prior. A run without the data finds that.

        Args:
            prob: The probability that each equal-tailed interval holds.

        Returns:
            A row for each calibrated age. It has the `calibration` as text, and the median and the lower and
            upper ends of three distributions: `specified`, `effective` and `posterior`.

        Examples:
            >>> model = hyla.PhyloModel("frogs.nex", "HKY", calibrations={"root": "uniform(20,30)"})
            >>> fit = hyla.sample(model, generations=1000, chains=1, seed=1)
            >>> fit.calibrations()["specified_median"].round().tolist()
            [25.0]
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
        """A description of the model and the run, for the methods section of a paper.

        Returns:
            One paragraph, followed by its references.

        Examples:
            >>> "no-U-turn sampler" in hyla.load("nuts").methods()
            True
        """
        paragraph, references = self._checks.methods_paragraph()
        return "\n\n".join([paragraph, *references])

    @property
    def plot(self) -> "Plots":
        """The figures of this fit, such as `fit.plot.trace()`. `help(fit.plot)` lists them."""
        from hyla.report.figures import Plots

        return Plots(self._checks)

    def report(self, path: str | PathLike[str], prob: float = 0.95) -> None:
        """Write one HTML file with the verdict, the estimates and the figures. It works offline.

        Args:
            path: The file to write. Its name must end in .html.
            prob: The probability that each interval holds.

        Examples:
            >>> hyla.load("grid").report("heights.html")
        """
        fits = {f"Analysis {number}": fit for number, fit in enumerate((*self.earlier, self), 1)}
        report(path, self._run.origin.name, fits, prob)


class Optimum(Fit):
    """The most probable values (MAP), which `hyla.optimize` finds. A peak says nothing of uncertainty.

    Examples:
        >>> best = hyla.optimize(hyla.StanModel("heights.stan", "heights.json"), seed=1)
        >>> round(best["mu"]), round(best.map["mu"])
        (153, 153)
    """

    def __getitem__(self, name: str) -> float | Floats:  # type: ignore[override]
        """The most probable value of one variable.

        Args:
            name: A variable such as "theta", or one of its elements such as "theta[1,2]", counted from 1.

        Returns:
            A number, or an array in the shape of the variable.

        Examples:
            >>> round(hyla.optimize(lambda x: -((x - 3) ** 2))["x"])
            3
        """
        return super().__getitem__(name)[0, 0]


def report(
    path: str | PathLike[str],
    title: str,
    fits: Mapping[str, Fit],
    prob: float = 0.95,
    links: Mapping[str, str] | None = None,
) -> None:
    """Write one page with a section for each fit."""
    from hyla.report.page import write_report

    write_report(path, title, {heading: fit._checks for heading, fit in fits.items()}, prob, links or {})
