"""What a method gives back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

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
    import xarray

    from hyla.report.checks import Checks
    from hyla.report.figures import Plots


class Fit(HasRun):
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

    def __init__(self, outcome: Outcome) -> None:
        self._outcome, self._run = outcome, outcome.run

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._outcome,)

    @cached_property
    def earlier(self) -> tuple["Fit", ...]:
        """The fits before this one, if a MrBayes file has several `mcmc` or `ss` commands."""
        return tuple(map(Fit, self._outcome.earlier))

    def keys(self) -> list[str]:
        """The names of the variables. `for name in fit` goes through the same names.

        Returns:
            The names in the order of the draws. Those that end in `__` are the sampler's own.

        Examples:
            >>> [name for name in hyla.load("nuts").keys() if not name.endswith("__")]
            ['mu', 'sigma', 'y_new']
        """
        return [variable.name for variable in self._run.variables]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: object) -> bool:
        return name in self._run.columns or name in self.keys()

    def __getitem__(self, name: str) -> NDArray[Any]:
        """The draws of one variable, without the warm-up and the burn-in.

        Args:
            name: A variable such as "theta", or one of its elements such as "theta[1,2]", counted from 1.

        Returns:
            A copy of the draws, shaped (chain or run, draw, ...). A grid's axis of words gives words.

        Examples:
            >>> chains, draws = hyla.load("nuts")["mu"].shape
            >>> chains
            4
        """
        run = self._run
        for axis in run.grid.axes if run.grid else ():
            if axis.name == name and axis.labels:
                return np.array(axis.labels)[run.column(name).astype(int)]
        for variable, columns in run.spans:
            if variable.name == name:
                return variable.shaped(np.array(run.kept()[..., columns]))
        for column in (name, str(name).replace(" ", "")):
            if column in run.columns:
                return run.column(column).copy()
        remedy = suggest(str(name), self.keys(), "See fit.keys() for the names.")
        raise KeyError(f"There is no '{name}'. {remedy}")

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """The estimates of every quantity, with their diagnostics.

        Args:
            prob: The probability that each interval holds.

        Returns:
            A row for each quantity. The columns are `mean`, `sd`, `variance` and `median`; the two
            ends of the equal-tailed interval (`eti`) and of the highest-density interval (`hpd`); `rhat`,
            `ess_bulk` and `ess_tail`; and the Monte Carlo errors (`mcse`). A grid and an optimum add `map`.
            A figure that does not exist is NaN.

        Examples:
            >>> table = hyla.load("nuts").summary(prob=0.89)
            >>> round(table.loc["mu", "mean"])
            153
        """
        import pandas as pd

        rows, modes = {}, presentation.modes(self._run)
        for name, estimate in summarise(self._run, prob).items():
            row = rows[name] = {"map": modes.get(name, np.nan)} if modes else {}
            for figure, value in vars(estimate).items():
                if isinstance(value, tuple):
                    row[f"{figure}_lower"], row[f"{figure}_upper"] = value
                else:
                    row[figure] = value
                if figure == "sd":
                    row["variance"] = value**2
        return pd.DataFrame.from_dict(rows, orient="index")

    @cached_property
    def verdict(self) -> Verdict:
        """Whether to trust the run and, if not, what to do."""
        return judge(self._run, summarise(self._run))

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

    def to_arviz(self) -> "xarray.DataTree":
        """The draws in the layout of ArviZ. This needs `pip install "hyla[arviz]"`.

        Returns:
            The groups `posterior` and `sample_stats`. The dropped draws are in groups that start `warmup_`.

        Examples:
            >>> hyla.load("nuts").to_arviz()["posterior"]["mu"].dims
            ('chain', 'draw')
        """
        from hyla.posterior.export.arviz import to_arviz

        return to_arviz(self._run)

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

    def export(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the kept draws for other programs: trees in Newick, and all else as CmdStan's CSV files.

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
        return self.to_cmdstan(folder)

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

    def hypothesis(self, *claims: str, alpha: float = 0.05) -> "pd.DataFrame":
        """The posterior probability of claims about the parameters.

        Args:
            *claims: Comparisons with <, > or =, such as "Days > 0". A coefficient needs no prefix `b_`.
            alpha: As in brms, the interval holds 1 - alpha for an equality, and otherwise 1 - 2 alpha.

        Returns:
            A row for each claim, with the estimate and the interval of its left side minus its right side,
            and the probability of an inequality.

        Examples:
            >>> hyla.load("nuts").hypothesis("mu > 140")["probability"].tolist()
            [1.0]
        """
        from hyla.results.hypothesis import weigh

        return weigh(self._run, claims, alpha)

    def to_json(self, prob: float = 0.95) -> dict[str, Any]:
        """The results as plain values, as `--json` prints them.

        Args:
            prob: The probability that each interval holds.

        Returns:
            The `parameters`, the `verdict`, and what the method adds. A figure that does not exist is None.

        Examples:
            >>> round(hyla.load("nuts").to_json()["parameters"]["mu"]["mean"])
            153
        """
        earlier = {"earlier": [each.to_json(prob) for each in self.earlier]} if self.earlier else {}
        return presentation.as_json(self._run, prob) | earlier

    def to_text(self, prob: float = 0.95) -> str:
        """The summary and the verdict as text, as `print(fit)` shows them.

        Args:
            prob: The probability that each interval holds.

        Returns:
            The method, the table of estimates, any consensus tree, and the verdict.

        Examples:
            >>> print(hyla.load("nuts").to_text(prob=0.89))
            NUTS: 4 chains, ...
            You can trust this run: ...
        """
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
        """How much each result depends on the prior, and how much on the likelihood.

        Each is made a little stronger and weaker by reweighting the draws (Kallioinen et al. 2024),
        so nothing is sampled again.

        Args:
            names: The variables or elements to try. The default is all but the log densities.

        Returns:
            A row for each quantity that varies, the most sensitive first. `prior` and `likelihood` are its
            sensitivities, which are notable from 0.05. `pull` is about how many SDs the prior has moved the
            mean. `diagnosis` is empty where the prior does not matter.

        Examples:
            >>> list(hyla.load("nuts").sensitivity("mu").columns)
            ['prior', 'likelihood', 'pull', 'diagnosis']
        """
        import pandas as pd

        from hyla.report.quantities import require_draws, result_names

        require_draws(self._run)
        found, _ = self._checks.sensitivities(result_names(self._run, names))
        rows = {name: asdict(each) for name, each in found.items()}
        return pd.DataFrame.from_dict(rows, orient="index")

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
