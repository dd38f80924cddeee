"""A formula on the rows of a table: the model that is written in Stan, and that predicts from draws."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from hyla.core.errors import InputError, suggest
from hyla.formats.passed_over import note_lines
from hyla.formula.data.columns import Rows, is_missing
from hyla.formula.data.frame import Frame
from hyla.formula.data.matrices import Matrix
from hyla.formula.data.scope import Scope
from hyla.formula.families import left_side
from hyla.formula.families.base import Conditions, Family, Observations, Parameter
from hyla.formula.imputation import Imputation
from hyla.formula.outline import Outline
from hyla.formula.parsing.specification import Specification
from hyla.formula.parsing.syntax import listed
from hyla.formula.phylogeny.tree_set import TreeSet
from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.program.priors import PriorTable
from hyla.formula.residual_correlation import residual_correlation
from hyla.formula.response import Response
from hyla.formula.terms.base import Shared
from hyla.formula.terms.groups.blocks import GroupBlocks
from hyla.formula.terms.linear import Linear
from hyla.formula.terms.nonlinear import Nonlinear


def complete_rows(
    frame: Frame, names: Collection[str], optional: Collection[str]
) -> tuple[Rows, dict[str, int]]:
    """The rows with a value in each column that is not `optional`, and how many values each column lacks."""
    gaps = {name: is_missing(frame.columns[name]) for name in names if name not in optional}
    is_whole = ~np.any([np.zeros(len(frame), bool), *gaps.values()], axis=0)
    return np.flatnonzero(is_whole), {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}


class Regression:
    """The whole model, or the view of one response that `of_response` gives.

    Attributes:
        responses: Each response, under brms's name for it.
        all_rows: The rows in the Stan program.
        scope: Those of them in which one of the `responses` was observed.
        gaps: For each column that made the fit drop rows, how many values it lacks.
    """

    def __init__(
        self,
        outline: Outline,
        frame: Frame,
        learned: dict[str, Any],
        trees: TreeSet | None,
        matrices: Mapping[str, Matrix],
        knots: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        self.outline, is_alone = outline, len(outline.responses) == 1
        for own in outline.responses.values():
            left_side.require_suitable(own.family, own.specification.additions)
        scopes = self._choose_rows(frame, learned)
        self.blocks = GroupBlocks(self.all_rows, trees, matrices)
        self.shared = Shared(self.all_rows, self.blocks, knots or {}, outline.correlated)
        resps, imputations = {name: "" if is_alone else name for name in scopes}, self.shared.imputations
        for name, own in outline.responses.items():
            if "mi" in (written := own.specification).additions:
                imputations[written.response] = Imputation(written, own.family, scopes[name], resps[name])
        self.responses = {
            name: Response(own, resps[name], scopes[name], self.shared)
            for name, own in outline.responses.items()
        }
        self.rescor = residual_correlation(self.responses, outline.correlated.get("rescor"))
        if is_alone:
            self.scope = self.response.scope
        else:
            observed = np.concatenate([each.scope.rows for each in self.responses.values()])
            self.scope = self.all_rows.within(np.isin(self.all_rows.rows, observed))

    def _choose_rows(self, frame: Frame, learned: dict[str, Any]) -> dict[str, Scope]:
        """Drop the rows that lack a value which they need, and return the rows of each response."""
        table, lacking, chosen = Scope(frame, None, learned), dict[str, Rows](), {}
        for name, own in self.outline.responses.items():
            chosen[name], is_known = left_side.subset(table, own.specification.additions)
            for column in self.outline.of_response(name).columns():
                if column not in own.may_be_missing and column not in own.imputed:
                    gaps = np.flatnonzero(is_missing(frame.columns[column]) & (chosen[name] | ~is_known))
                    lacking[column] = np.union1d(lacking.get(column, gaps), gaps)
        self.gaps = {column: len(rows) for column, rows in lacking.items() if len(rows)}
        dropped = np.unique(np.concatenate([np.arange(0), *lacking.values()]))
        if len(dropped) == len(frame):
            cause = f"No row has all its values ({self.describe_gaps()})."
            raise InputError(cause, "Fill in the table, or leave the emptiest column out.", frame.file)
        if frame.file:
            lines = [frame.lines[row] for row in dropped.tolist()]
            note_lines(frame.file, lines, f"for missing values ({self.describe_gaps()})")
        self.all_rows = whole = Scope(frame, np.delete(table.rows, dropped), learned)
        whole.is_new_fit, found = table.is_new_fit, {}
        for name, is_chosen in chosen.items():
            if not (own_rows := is_chosen[whole.rows]).any():
                raise InputError(f"The subset() of {name} has no rows.", "Make it true in some.", frame.file)
            found[name] = whole
            if not own_rows.all():  # Other rows may have other levels, so a subset learns its own.
                found[name] = Scope(frame, whole.rows[own_rows], whole.learn(f"subset of {name}", dict))
        return found

    def describe_gaps(self) -> str:
        return ", ".join(f"{count:,} in {name}" for name, count in self.gaps.items())

    def of_response(self, resp: str | None) -> "Regression":
        """The model as it predicts one response. With None, it is the model itself."""
        if resp is None:
            return self
        by_text = {str(each.specification.response): name for name, each in self.responses.items()}
        if (name := by_text.get(resp, resp)) not in self.responses:
            remedy = suggest(str(resp), self.responses, f"It has: {listed(list(self.responses))}.")
            raise InputError(f"The model has no response {resp}.", remedy)
        own = copy(self)
        own.responses, own.outline = {name: self.responses[name]}, self.outline.of_response(name)
        own.scope = self.responses[name].scope
        return own

    @property
    def response(self) -> Response:
        (name, first), *others = self.responses.items()
        if others:
            cause = f"The model has several responses: {listed(list(self.responses))}."
            raise InputError(cause, f'Choose one, with resp="{name}" or --resp {name}.')
        return first

    @property
    def specification(self) -> Specification:
        return self.response.specification

    @property
    def family(self) -> Family:
        return self.response.family

    @property
    def has_numbers(self) -> bool:
        """If not, a prediction gives categories."""
        return self.family.has_numbers

    @property
    def conditions(self) -> Conditions:
        return self.response.conditions

    @property
    def observations(self) -> Observations:
        return self.response.observations

    @property
    def means(self) -> list[str]:
        return self.response.means

    @property
    def dpars(self) -> Mapping[str, Parameter]:
        return self.response.dpars

    @property
    def predictors(self) -> Mapping[str, Linear | Nonlinear]:
        return self.response.predictors

    @property
    def thresholds_name(self) -> str:
        return self.response.owner.named("b", "Intercept")

    def leave_out(self, rows: Rows) -> None:
        """Give these rows of `scope` no likelihood in the programs that are written from now on."""
        for each in self.responses.values():
            cause, y = "No row can be left out, since", each.specification.response
            if each.dependence:
                remedy = "Fit a table without the last rows, and give those to log_likelihood()."
                raise InputError(f"{cause} the values of {y} are correlated in time.", remedy)
            if each.imputation and (each.imputation.error or self.rescor):
                remedy = "Judge the model by loo(refit=False), with resp if it is refused without."
                raise InputError(f"{cause} it may be all that is known of a true value of {y}.", remedy)
            each.left_out = self.scope.rows[rows]

    def _write_likelihood(self, program: Program, integrates: bool) -> list[str]:
        responses, sizes, likelihoods = list(self.responses.values()), [], []
        for each in responses:
            program.size = "N"
            if each.all_rows is not self.all_rows:
                program.size = program.datum("int<lower=1>", ["N", each.resp], len(each.all_rows))
            sizes.append(program.size)
            likelihoods.append(each.write_data(program))
        first = responses[0]
        is_plain = likelihoods[0].is_normal and not (first.imputation or first.dependence) and sizes == ["N"]
        integrated, lines, parameters = self.blocks.write(program, integrates and is_plain), [], []
        shared = self.rescor.write_shared(program) if self.rescor else {}
        for each, likelihood, size in zip(responses, likelihoods, sizes, strict=True):
            program.size = size
            parameters.append(own := each.write_parameters(program, likelihood, shared))
            if integrated:
                return integrated.write_likelihood(program, *likelihood.residuals(own))
            if not self.rescor:
                joint = each.dependence and each.dependence.write_likelihood(program, own | likelihood.data)
                lines += joint or likelihood.lines(own)
        return self.rescor.write(program, likelihoods, parameters) if self.rescor else lines

    def write(self, priors: PriorTable, integrates: bool = True) -> tuple[Program, list[str]]:
        """The program without its likelihood, and the lines of that."""
        program = Program(priors)
        program.datum("int<lower=1>", ["N"], len(self.all_rows))
        lines = self._write_likelihood(program, integrates)
        program.output("lprior", OutputKind(1000), "lprior", role="derived")
        priors.require_all_used()
        for name, count in Counter(output.variable.name for output in program.outputs).items():
            if count > 1:
                remedy = "Rename a column, or drop a term."
                raise InputError(f"Two parameters would both be named {name}.", remedy)
        return program, lines
