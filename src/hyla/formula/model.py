"""A regression formula with its table."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hyla.core.description import Description
from hyla.core.errors import InputError
from hyla.core.model import DensityModel
from hyla.core.problem import Problem
from hyla.formats.stan_json import write_stan_json
from hyla.formula import describe
from hyla.formula.data.columns import Rows
from hyla.formula.data.contrasts import Coding, declared_codings
from hyla.formula.data.frame import Frame
from hyla.formula.data.levels import Factors, declared_factors, with_levels
from hyla.formula.data.matrices import Matrix
from hyla.formula.data.reading import read_frame
from hyla.formula.data.sources import Table, source_of
from hyla.formula.outline import Outline
from hyla.formula.parsing.priors import Priors, statements, texts_of
from hyla.formula.parsing.syntax import listed
from hyla.formula.phylogeny.tree_set import TreeSet, names_in
from hyla.formula.program.builder import Program
from hyla.formula.program.priors import Prior, PriorTable
from hyla.formula.program.target import FormulaTarget
from hyla.formula.regression import Regression
from hyla.formula.separation import separation
from hyla.formula.terms.bases.margin import declared_knots
from hyla.stan.data_files import values_in
from hyla.stan.model import DATA_FILE, PROGRAM_FILE, StanModel
from hyla.stan.target import StanTarget

if TYPE_CHECKING:
    from hyla.formula.phylogeny.reading import Trees

FORMULA_FILE, TABLE_FILE, TREES_FILE = "formula.json", "table.json", "trees.json"


def _read(
    formula: str,
    family: str | None,
    data: Table,
    factors: Factors | None,
    ordered: Factors | None,
    contrasts: Mapping[str, Coding] | None,
) -> tuple[Outline, Frame]:
    in_order, codings = declared_factors(ordered, "ordered"), declared_codings(contrasts)
    declared = {**dict.fromkeys(codings, ()), **declared_factors(factors, "factors"), **in_order}
    source = source_of(data, [*Outline(formula, family).written, *declared])
    outline = Outline(formula, family, source.names)
    for name in (*outline.written, *declared):
        source.require(name)
    frame = read_frame(source, outline.columns(), {*outline.labels, *declared}, outline.groups)
    for name, levels in declared.items():
        if name in frame.columns:
            frame = with_levels(frame, name, levels, ordered=name in in_order)
    return outline, replace(frame, codings=codings)


def _compiled(program: Program, code: str) -> StanModel:
    return StanModel.generated(code, program.data, program.by_tree, program.folded)


def regression_in(sources: Mapping[str, str]) -> Regression:
    """The model of a stored run, ready to predict."""
    stored = json.loads(sources[FORMULA_FILE])
    outline = Outline(stored["written"]["formula"], stored["written"]["family"], stored["headings"])
    trees = TreeSet.from_json(sources[TREES_FILE]) if TREES_FILE in sources else None
    learned = stored["learned"]
    matrices = {key.removeprefix("matrix "): learned[key] for key in learned if key.startswith("matrix ")}
    return Regression(outline, Frame.from_json(sources[TABLE_FILE]), learned, trees, matrices)


class FormulaModel(DensityModel):
    """A regression: a formula, a family and priors, each as brms takes them but in quotes.

    Args:
        formula: A formula such as "mass ~ altitude + (1 | site)", or several in `bf()`.
        data: A file, a pandas or Polars frame, or a mapping of columns. Rows that lack a value are dropped.
        family: A family such as "poisson" or 'Gamma(link = "log")'. The default is "gaussian".
        priors: A text such as "b ~ normal(0, 1)" or "prior(normal(0, 1), class = b)", a mapping from names
            to distributions, or a list of those. Other parameters have brms's default priors.
        factors: The columns that are categories, or a mapping from each to its levels, the reference first.
        ordered: A mapping from each ordered factor to its levels, the lowest first.
        contrasts: A mapping from factors to their codings: "treatment", "sum", "helmert", "poly", "sdif",
            "SAS" or "orthonormal"; or columns of your own, as in `{"dose": {"treated": [-1, 0.5, 0.5]}}`.
        data2: The matrices that the formula names, as in `gr(site, cov = A)`. Each is a file, a frame
            whose columns are named after the levels, or an array.
        knots: For a variable in a smooth, its knots. A cyclic smooth takes the two ends of its period.
        trees: The trees behind `(1 | gr(species, cov = tree))`: a run of Hyla's or its fit, files, or Newick.
        burnin: The share of the trees to drop from the start. By default a run keeps its own burn-in.
        max_trees: The most trees to fit, evenly spaced. The default is 100.
        outgroup: The tip or tips on which to root the trees. With none, unrooted trees are rooted on the
            outgroup of their run, or else at the midpoint.

    Attributes:
        stan_code: The Stan program that the formula becomes. CmdStan accepts it too.

    Examples:
        >>> model = hyla.FormulaModel("log(mass) ~ altitude", "traits.csv", priors={"b": "normal(0, 1)"})
        >>> model.priors["b_altitude"]
        'normal(0, 1)'
        >>> sorted(model.stan_data)
        ['N', 'X', 'Y']
    """

    kind = "formula"
    table: Table | None = None  # These are the data as they were given. A run keeps only the columns in use.

    def __init__(
        self,
        formula: str,
        data: Table,
        family: str | None = None,
        priors: Priors | None = None,
        *,
        factors: Factors | None = None,
        ordered: Factors | None = None,
        contrasts: Mapping[str, Coding] | None = None,
        data2: Mapping[str, Matrix] | None = None,
        knots: Mapping[str, Sequence[float]] | None = None,
        trees: "Trees | None" = None,
        burnin: float | None = None,
        max_trees: int | None = None,
        outgroup: str | Sequence[str] | None = None,
    ) -> None:
        started = time.process_time()
        self.table = data
        self.name = Path(data).stem if isinstance(data, str | PathLike) else "model"
        if trees is None and (burnin is not None or max_trees is not None or names_in(outgroup)):
            remedy = "Give the trees too, or leave them out."
            raise InputError("A burn-in, an outgroup and max_trees are for trees.", remedy)
        whole = None
        if trees is not None:
            from hyla.formula.phylogeny.reading import read_trees

            whole = read_trees(trees, burnin, max_trees, outgroup)
        outline, frame = _read(formula, family, data, factors, ordered, contrasts)
        regression = Regression(outline, frame, {}, whole, data2 or {}, declared_knots(knots))
        if whole and not regression.blocks.phylogenetic:
            raise InputError("The formula does not use the trees.", "Write (1 | gr(species, cov = tree)).")
        self._build({"formula": formula, "family": family, "priors": texts_of(priors)}, regression)
        self.build_seconds = time.process_time() - started

    @classmethod
    def from_sources(cls, sources: Mapping[str, str], name: str = "model", seed: int | None = 1) -> Self:
        model = cls.__new__(cls)
        model.name = name
        model._build(json.loads(sources[FORMULA_FILE])["written"], regression_in(sources))
        return model

    def without_rows(self, rows: Rows, resp: str | None = None) -> Self:
        """The same parameters and priors, with no likelihood from these rows. Cross-validation samples it."""
        regression = regression_in(self.sources())
        regression.of_response(resp).leave_out(rows)
        model = type(self).__new__(type(self))
        model.name = self.name
        model._build(self._written, regression)
        return model

    def _build(self, written: dict[str, Any], regression: Regression) -> None:
        self._written, self._regression = written, regression
        self._priors = self._new_priors()
        self._program, likelihood = regression.write(self._priors)
        for name in regression.blocks.matrices:
            if f"matrix {name}" not in regression.scope.learned:
                remedy = f"Write (1 | gr(group, cov = {name}))."
                raise InputError(f"The formula does not use the matrix {name}.", remedy)
        for name in regression.shared.knots.keys() - regression.shared.used_knots:
            raise InputError(f"No smooth uses the knots of {name}.", "Name a variable of s() or t2().")
        if "mecor" in regression.outline.correlated and not any(
            row.kind == "sdme" for row in self._priors.rows
        ):
            raise InputError("set_mecor() is for models with me() terms.", "Leave it out.")
        self._trees = regression.blocks.trees
        self._heading = describe.heading(regression, written["formula"])
        self._comments = [f"{title}: {self._heading[title]}" for title in ("Formula", "Family")]
        self.sections = describe.sections(self._program.outputs)
        self.stan_code = self._program.text(self._comments, likelihood)
        self._stan = _compiled(self._program, self.stan_code)

    def settings(self) -> dict[str, Any]:
        if not (trees := self._trees):
            return {}
        return {"trees": {"count": len(trees.trees), "offered": trees.offered, "doubts": list(trees.doubts)}}

    def known_problems(self, prior_only: bool) -> tuple[list[Problem], list[str]]:
        problems, notes = list[Problem](), list[str]()
        for response in () if prior_only else self._regression.responses.values():
            found, remarks = separation(response, self._priors.in_force)
            problems, notes = problems + found, [*notes, *remarks, *response.notes(self._priors.in_force)]
        if self._trees and not self._trees.is_trusted:
            cause = "The trees are from a run that could not be trusted yet, as its own summary explains"
            remedy = "mend or extend the run of the trees, and then fit this again"
            problems.append(Problem(cause, remedy, "setting"))
        return problems, notes

    @property
    def stan_data(self) -> dict[str, Any]:
        """The data of `stan_code`, as plain numbers and lists."""
        return dict(json.loads(write_stan_json(self._program.data)))

    @property
    def priors(self) -> dict[str, str]:
        """The prior in force for each parameter, as text."""
        return {name: str(prior) for name, prior in self._priors.in_force.items()}

    @property
    def priors_in_force(self) -> Mapping[str, Prior]:
        """The prior in force for each parameter, with its bounds and whether it is a default."""
        return self._priors.in_force

    @property
    def has_weights(self) -> bool:
        responses = self._regression.responses.values()
        return any(each.observations.weights is not None or len(each.left_out) for each in responses)

    def _evidence_obstacle(self) -> str | None:
        for name, prior in self._priors.in_force.items():
            if not prior.distribution.name:
                return f"the prior of {name} is flat."
        if self.has_weights:
            return "a weighted likelihood is not a probability of the data."
        return self._program.evidence_obstacle

    def target_for(self, prior_only: bool, grid: bool) -> FormulaTarget:
        if not prior_only:
            return self._posterior(for_grid=True) if grid else self._target
        if obstacle := self._program.prior_obstacle:
            raise InputError(f"The prior cannot be sampled, since {obstacle}.", "Sample it without mi().")
        if improper := [name for name, prior in self._priors.in_force.items() if not prior.is_proper]:
            cause = f"The prior cannot be sampled, since that of {listed(improper)} is flat."
            raise InputError(cause, f'Give a proper one, such as "{improper[0]} ~ normal(0, 1)".')
        return FormulaTarget(*self._prior, "the likelihood was left out.", grid)

    def _posterior(self, for_grid: bool) -> FormulaTarget:
        return FormulaTarget(self._stan.target, self._program, self._evidence_obstacle(), for_grid)

    @cached_property
    def _target(self) -> FormulaTarget:
        return self._posterior(for_grid=False)

    @cached_property
    def _prior(self) -> tuple[StanTarget, Program]:
        """With no likelihood, there is none to integrate effects out of."""
        program = self._regression.write(self._new_priors(), integrates=False)[0]
        code = program.text(self._comments, None)
        return _compiled(program, code).target, program

    def _new_priors(self) -> PriorTable:
        return PriorTable([each for text in self._written["priors"] for each in statements(text)])

    @property
    def peak_problem(self) -> str | None:
        if not (self._program.standardised or self._program.log_latent):
            return None
        return (
            "With group effects, smooths or other latent values, the highest point lies far from most of the "
            "posterior, and its standard deviations mislead: sample the posterior instead."
        )

    def read_values(self, path: str | PathLike[str]) -> dict[str, Any]:
        return dict(values_in(path).values)

    @property
    def description(self) -> Description:
        return describe.description(self._heading, self._priors)

    def sources(self) -> dict[str, str]:
        scope, headings = self._regression.all_rows, self._regression.outline.headings
        used, gaps = len(scope), self._regression.gaps
        rows = {"used": used, "dropped": len(scope.frame) - used, "missing": gaps}
        stored = {"written": self._written, "headings": list(headings), "learned": scope.learned}
        stored |= {"summary": {"rows": rows, "priors": self.priors}}
        return {
            PROGRAM_FILE: self.stan_code,
            DATA_FILE: write_stan_json(self._program.data),
            FORMULA_FILE: json.dumps(stored),
            TABLE_FILE: scope.frame.to_json(),
        } | ({TREES_FILE: self._trees.to_json()} if self._trees else {})
