"""A distribution on its own, to look at before it becomes a prior."""

import re
import secrets
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyla.compiler.executable import Executable
from hyla.core.arrays import Floats
from hyla.core.errors import InputError, suggest
from hyla.core.seeding import new_stream
from hyla.methods.declaration import whole_number
from hyla.methods.options import check_seed
from hyla.methods.resources import require_space
from hyla.stan.evaluate import build, explain
from hyla.stan.library import OVERLOADS
from hyla.stan.model import StanModel
from hyla.stan.target import compiling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORM = re.compile(r"\s*(\w+)\s*\(([-+*/^.,\w\s\[\]()']*)\)\s*")
_ALIASES = {"discrete_uniform": "discrete_range", "exp": "exponential"}


class Prior:
    """It is compiled as a small Stan program, so it means what it would mean in a model."""

    def __init__(self, text: str) -> None:
        form = _FORM.fullmatch(text)
        if not form:
            raise InputError(f"'{text}' is not a distribution.", 'Write it as in Stan: "beta(2, 2)".')
        self._text, self._name = text.strip(), _ALIASES.get(form[1].lower(), form[1].lower())
        known = [
            name.removesuffix("_rng") for name in OVERLOADS if name.endswith("_rng") and "__" not in name
        ]
        if self._name not in known:
            remedy = suggest(self._name, known, "See docs/stan-functions.md for the names.")
            raise InputError(f"There is no distribution '{form[1]}'.", remedy)
        self._is_discrete = f"{self._name}_lpmf" in OVERLOADS
        # A list is a vector here, and a Dirichlet's may be written without brackets, as in MrBayes.
        listed = f"[{form[2]}]" if self._name == "dirichlet" and "[" not in form[2] else form[2]
        # Stan would round 1/2 down to 0.
        divided = re.sub(r"(?<!\.)/", "* 1.0 /", listed)
        self._arguments = re.sub(r"\](?!')", "]'", divided)
        self._length = 0
        if self._name in ("dirichlet", "multinomial") and (vector := re.search(r"\[(.*?)\]", listed)):
            self._length = vector[1].count(",") + 1

    def _model(self, code: str) -> StanModel:
        try:
            return StanModel(code=code)
        except InputError as error:
            raise InputError(f"{self._text}: {error.cause}", error.remedy) from None

    def _declared(self, name: str) -> str:
        if self._length:
            return (
                f"array[{self._length}] int {name}" if self._is_discrete else f"vector[{self._length}] {name}"
            )
        return f"{'int' if self._is_discrete else 'real'} {name}"

    @cached_property
    def _generator(self) -> StanModel:
        draw = f"{self._declared('x')} = {self._name}_rng({self._arguments});"
        # In transformed data, an argument that is out of range is an error, not a missing draw.
        return self._model(f"transformed data {{ {{ {draw} }} }} generated quantities {{ {draw} }}")

    @cached_property
    def _density(self) -> Executable:
        """From a point to that point followed by its log density."""
        arguments = (
            re.sub(r",[^,\]]*$", "", self._arguments) if self._name == "multinomial" else self._arguments
        )
        point = f"vector[{self._length}] x" if self._length else "real x"
        variate = f"to_int({'to_array_1d(x)' if self._length else 'x'})" if self._is_discrete else "x"
        density = f"{self._name}_{'lpmf' if self._is_discrete else 'lpdf'}({variate} | {arguments})"
        model = self._model(f"parameters {{ {point}; }} transformed parameters {{ real value = {density}; }}")
        with compiling(None):
            return build(model.target.programs.draws(is_declared=False))

    def _log_densities(self, rows: Floats) -> Floats:
        """All in one call of the compiled code, which stops only at a point outside the support."""
        if rows.shape[1] != (self._length or 1):
            cause = f"A point has {rows.shape[1]} elements, but {self._text} has {self._length}."
            raise InputError(cause, "Give a row for each point.")
        results, workspace, done = np.empty((len(rows), rows.shape[1] + 1)), self._density.new_workspace(), 0
        while done < len(rows):
            status, done = self._density.run_rows(rows, results, done, workspace)
            if status < 0:
                raise explain(self._density, status, workspace)
            if status > 0:
                results[done - 1] = -np.inf
        return results[:, -1]

    def draw(self, n: float = 1, seed: int | None = None) -> NDArray[Any]:
        """`n` independent draws; a row each if the distribution is of a vector."""
        count = whole_number("n", n, 0)
        require_space(count * (self._length or 1))
        stream = new_stream(secrets.randbits(63) if seed is None else check_seed(seed))
        draws = self._generator.target.draws(np.empty((count, 0)), stream)
        return (draws if self._length else draws[:, 0]).astype(int if self._is_discrete else float)

    def log_density(self, x: ArrayLike) -> Any:
        """Minus infinity outside the support."""
        points = np.asarray(x, float)
        shape = points.shape[:-1] if self._length else points.shape
        rows = points.reshape(-1, points.shape[-1] if self._length and points.ndim else 1)
        values = self._log_densities(np.ascontiguousarray(rows))
        is_possible = (rows == np.floor(rows)).all(1) if self._is_discrete else np.ones(len(rows), bool)
        if self._name == "multinomial":
            is_possible &= rows.sum(1) == self.draw(1).sum()
        return np.where(is_possible & ~np.isnan(values), values, -np.inf).reshape(shape)[()]

    def plot(self) -> "Figure":
        """The density; for a vector, the marginal of each element, from draws."""
        from hyla.report.canvas import figure_of
        from hyla.report.marginals import distribution

        return figure_of([distribution(self._text, self.draw(20_000, seed=1), self.log_density)])

    def __repr__(self) -> str:
        return self._text


def prior(text: str) -> Prior:
    """Look at a distribution before it becomes a prior.

    Args:
        text: The distribution as Stan writes it, such as "beta(2, 2)" or "dirichlet([1, 1, 1, 1])".

    Returns:
        A distribution that can be drawn from, evaluated and plotted.

    Examples:
        >>> print(hyla.prior("exponential(2)").log_density(0.0).round(3))
        0.693
    """
    found = Prior(text)
    found.draw(1)  # This checks the arguments.
    return found
