"""A distribution on its own, to look at before it becomes a prior."""

import re
import secrets
from functools import cached_property
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import ArrayLike

from hyla.compiler.executable import Executable
from hyla.core.arrays import Floats, Ints
from hyla.core.errors import InputError, suggest
from hyla.core.seeding import new_stream
from hyla.methods.declaration import whole_number
from hyla.methods.options import check_seed
from hyla.methods.resources import require_space
from hyla.stan.evaluate import build, rejected_rows
from hyla.stan.library import OVERLOADS
from hyla.stan.model import StanModel
from hyla.stan.target import compiling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORM = re.compile(r"\s*(\w+)\s*\(([-+*/^.,\w\s\[\]()']*)\)\s*")
_ALIASES = {"discrete_uniform": "discrete_range", "exp": "exponential"}


class Prior:
    """A distribution that can be drawn from, evaluated and plotted. `hyla.prior` makes one.

    It is compiled as a small Stan program, so it means exactly what it would mean in a model.

    Args:
        text: The distribution as Stan writes it, such as "beta(2, 2)".
    """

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
        if not self._length:
            return f"{'int' if self._is_discrete else 'real'} {name}"
        return f"array[{self._length}] int {name}" if self._is_discrete else f"vector[{self._length}] {name}"

    @cached_property
    def _generator(self) -> StanModel:
        draw = f"{self._declared('x')} = {self._name}_rng({self._arguments});"
        # In transformed data, an argument that is out of range is an error, not a missing draw.
        return self._model(f"transformed data {{ {{ {draw} }} }} generated quantities {{ {draw} }}")

    @cached_property
    def _density(self) -> Executable:
        """A program that maps a point to that point followed by its log density."""
        arguments = self._arguments
        if self._name == "multinomial":  # Its density takes no number of trials.
            arguments = re.sub(r",[^,\]]*$", "", arguments)
        point = f"vector[{self._length}] x" if self._length else "real x"
        variate = f"to_int({'to_array_1d(x)' if self._length else 'x'})" if self._is_discrete else "x"
        density = f"{self._name}_{'lpmf' if self._is_discrete else 'lpdf'}({variate} | {arguments})"
        model = self._model(f"parameters {{ {point}; }} transformed parameters {{ real value = {density}; }}")
        with compiling(None):
            return build(model.target.programs.draws(is_declared=False))

    def _log_densities(self, rows: Floats) -> Floats:
        """The log density of each row. A row outside the support gets minus infinity."""
        if rows.shape[1] != (self._length or 1):
            cause = f"A point has {rows.shape[1]} elements, but {self._text} has {self._length}."
            raise InputError(cause, "Give a row for each point.")
        results, workspace = np.empty((len(rows), rows.shape[1] + 1)), self._density.new_workspace()
        for row, _ in rejected_rows(self._density, rows, results, workspace):
            results[row] = -np.inf
        return results[:, -1]

    def draw(self, n: float = 1, seed: int | None = None) -> Floats | Ints:
        """Draw independent values.

        Args:
            n: The number of draws. It must be whole, but may be written as 1e6.
            seed: Makes the draws repeatable.

        Returns:
            An array of the draws, with a row for each if the distribution is of a vector. The draws of a
            discrete distribution are integers.

        Examples:
            >>> hyla.prior("dirichlet(1, 1, 1, 1)").draw(100, seed=1).shape
            (100, 4)
        """
        count = whole_number("n", n, 0)
        require_space(count * (self._length or 1))
        stream = new_stream(secrets.randbits(63) if seed is None else check_seed(seed))
        draws = self._generator.target.draws(np.empty((count, 0)), stream)
        return (draws if self._length else draws[:, 0]).astype(int if self._is_discrete else float)

    @overload
    def log_density(self, x: Floats) -> Floats: ...
    @overload
    def log_density(self, x: ArrayLike) -> np.float64 | Floats: ...
    def log_density(self, x: ArrayLike) -> np.float64 | Floats:
        """Compute the log density, or for a discrete distribution the log probability.

        Args:
            x: One point or an array of points. For a distribution of vectors, the last axis holds the vector.

        Returns:
            A number for each point, which is minus infinity outside the support.

        Examples:
            >>> hyla.prior("uniform(0, 2)").log_density([1.0, 3.0]).round(3).tolist()
            [-0.693, -inf]
        """
        points = np.asarray(x, float)
        shape = points.shape[:-1] if self._length else points.shape
        rows = points.reshape(-1, points.shape[-1] if self._length and points.ndim else 1)
        values = self._log_densities(np.ascontiguousarray(rows))
        is_possible = (rows == np.floor(rows)).all(1) if self._is_discrete else np.ones(len(rows), bool)
        if self._name == "multinomial":
            is_possible &= rows.sum(1) == self.draw(1).sum()
        return np.where(is_possible & ~np.isnan(values), values, -np.inf).reshape(shape)[()]

    def plot(self) -> "Figure":
        """Plot the density, or for a vector the marginal density of each element.

        Returns:
            A Matplotlib figure.

        Examples:
            >>> figure = hyla.prior("beta(2, 2)").plot()
            >>> figure.savefig("beta.png")
        """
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
