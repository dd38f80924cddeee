"""What a fit says of its own model: how well it predicts, its evidence, and the weight of claims."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING

from hyla.report.observations import ColumnChoice, ResponseChoice
from hyla.results.base import FitBase

if TYPE_CHECKING:
    import pandas as pd

    from hyla.results.evidence.estimate import Evidence
    from hyla.results.kfold import KFold
    from hyla.results.loo import Loo


class Assessing(FitBase):
    @cached_property
    def _loos(self) -> dict[tuple[bool | None, str | None], "Loo"]:
        return {}

    def loo(self, *, refit: bool | None = None, resp: str | None = None, threads: int | None = None) -> "Loo":
        """Cross-validate, leaving one row out at a time, by Pareto-smoothed importance sampling.

        A Stan program must give the log likelihood of each observation, as `log_lik`.

        Args:
            refit: Whether to fit the model again without each row whose Pareto k is too high. By default
                that is done if it takes no more than about half a minute's arithmetic.
            resp: For a formula with several responses, the one to score. The default is all together.
            threads: The threads for each refit. The default is the cores that this process may use.

        Returns:
            The expected log predictive density, and each row's Pareto k. It prints whether to trust them.

        Examples:
            >>> list(hyla.load("species").loo(refit=False).pointwise)
            ['elpd_loo', 'p_loo', 'pareto_k']
        """
        from hyla.results.loo import leave_one_out

        if (refit, resp) not in self._loos:
            self._loos[refit, resp] = leave_one_out(
                self._checks.observed(ResponseChoice(resp)), refit, threads
            )
        return self._loos[refit, resp]

    def kfold(
        self,
        k: int | None = None,
        group: ColumnChoice | None = None,
        *,
        folds: ColumnChoice | None = None,
        resp: str | None = None,
        seed: int = 1,
        threads: int | None = None,
    ) -> "KFold":
        """Cross-validate by fitting the model k times, each time without one fold of the rows.

        A Stan program must give the log likelihood of each observation, as `log_lik`.

        Args:
            k: The number of folds. The default is 10, or the number of groups if that is less.
            group: A column of the data, or a value for each row. Each group is left out whole, so the
                score is for predicting a new group.
            folds: In place of `k` and `group`, a column or a value for each row that names its fold.
            resp: For a formula with several responses, the one to score. The default is all together.
            seed: The seed that deals the rows into folds. With one seed, all models get the same folds.
            threads: The threads for each refit. The default is the cores that this process may use.

        Returns:
            The expected log predictive density. It prints whether to trust it, and `hyla.compare` takes it.

        Examples:
            >>> fit = hyla.sample(hyla.FormulaModel("log(mass) ~ (1 | species)", "traits.csv"), seed=1)
            >>> print(fit.kfold(2, group="species"))
            2-fold cross-validation of 40 rows. Each of the 10 groups was left out whole.
            ...
        """
        from hyla.results.kfold import k_fold

        return k_fold(self._checks.observed(ResponseChoice(resp)), k, group, folds, seed, threads)

    def evidence(
        self, *, draws: int | None = None, seed: int | None = None, threads: int | None = None
    ) -> "Evidence":
        """Estimate the marginal likelihood, by bridge sampling. Every prior must be proper.

        A grid and a run of stepping stones give their own.

        Args:
            draws: Sample the model again for this, with so many draws in each chain. By default the fit's own
                draws are used if they suffice.
            seed: The seed of the new draws. The default is that of the run.
            threads: The threads for any new run. The default is the cores that this process may use.

        Returns:
            The `log_evidence` and its `error`. It prints whether to trust them, and `hyla.compare` takes it.

        Examples:
            >>> round(hyla.load("nuts").evidence().log_evidence, 1)
            -110.5
        """
        from hyla.results.evidence.estimate import evidence_of

        return evidence_of(self._checks.observed(ResponseChoice()), draws, seed, threads)

    def hypothesis(self, *claims: str, alpha: float = 0.05) -> "pd.DataFrame":
        """The posterior probability of claims about the parameters.

        Args:
            *claims: Comparisons with <, > or =, such as "Days > 0". A coefficient needs no prefix `b_`.
            alpha: As in brms, the interval holds 1 - alpha for an equality, and otherwise 1 - 2 alpha.

        Returns:
            A row for each claim, with the estimate and the interval of its left side minus its right side,
            its `evidence_ratio` and its `probability`. For an inequality the ratio is the posterior odds.
            For an equality it is the Savage-Dickey ratio, the Bayes factor in its favour, with the Monte
            Carlo error `ratio_error`. Where that is missing or rough, `attrs["notes"]` says why.

        Examples:
            >>> hyla.load("nuts").hypothesis("mu > 140")["probability"].tolist()
            [1.0]
            >>> 12 < hyla.load("nuts").hypothesis("mu = 153")["evidence_ratio"].item() < 15
            True
        """
        from hyla.results.hypothesis import weigh

        return weigh(self._outcome, self._checks, claims, alpha)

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
