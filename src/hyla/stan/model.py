"""A Stan program with its data."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hyla.compiler.work import WorkLimit
from hyla.core.arrays import Floats
from hyla.core.description import Description
from hyla.core.errors import InputError
from hyla.core.model import DensityModel
from hyla.core.terminal import escaped
from hyla.formats.stan_json import read_stan_json, write_stan_json
from hyla.formats.text import read_text
from hyla.stan.checking.program import check
from hyla.stan.data import bind_data, swappable, transform_data
from hyla.stan.data_files import StanData, source_of, values_in
from hyla.stan.describe import describe
from hyla.stan.lowering.programs import DensityOptions, Programs
from hyla.stan.notes import notes_on
from hyla.stan.priors import require_proper_prior
from hyla.stan.syntax import tree
from hyla.stan.syntax.merge import with_new_quantities
from hyla.stan.syntax.parser import MOST_PROGRAM_BYTES, parse
from hyla.stan.target import StanTarget, compiling

PROGRAM_FILE, DATA_FILE = "model.stan", "data.json"
_SEED_BEFORE_A_RUN = 1


class StanModel(DensityModel):
    """A Stan program with its data.

    The program is checked at once, and compiled when it is first used.

    Args:
        file: The program's file. Give either this or `code`.
        data: The variables of the data block: a mapping from their names, a data frame, or a file. A file is
            in Stan's JSON or R's dump format, or is a table with a column for each variable.
        code: The text of the program.
        seed: Fixes the random numbers of transformed data. Without it, they follow each run's seed.

    Attributes:
        code: The text of the program, with any files that it includes written in.

    Raises:
        InputError: The program has a mistake, or the data do not match their declarations.

    Examples:
        >>> model = hyla.StanModel("heights.stan", "heights.json")
        >>> model.dimension
        2
        >>> coin = "data { int k; } parameters { real<lower=0, upper=1> p; } model { k ~ binomial(10, p); }"
        >>> print(hyla.StanModel(code=coin, data={"k": 7}).describe())
        Data: k = 7
        Parameters: p (lower 0, upper 1)
        Prior: flat
        Likelihood: k ~ binomial(10, p)
    """

    kind = "stan"

    def __init__(
        self,
        file: str | PathLike[str] | None = None,
        data: StanData | None = None,
        *,
        code: str | None = None,
        seed: int | None = None,
    ) -> None:
        if (file is None) == (code is None) or "\n" in str(file):
            raise InputError("A model needs one program.", 'Give a file name, or the text as code="...".')
        self.name = "model" if file is None else Path(file).stem
        self._file = None if file is None else str(file)
        text = read_text(file, MOST_PROGRAM_BYTES) if file is not None else code or ""
        self._build(text, data, seed, may_include=True)
        for note in notes_on(self._syntax):
            logging.getLogger("hyla").warning("%s", escaped(note))

    @classmethod
    def generated(
        cls,
        code: str,
        data: Mapping[str, Any],
        swappable: Collection[str],
        folded: Mapping[str, Sequence[float]],
    ) -> Self:
        """The model of a program that Hyla wrote.

        Its target's `with_data` takes other values for the `swappable` data, and compiles nothing. `folded`
        is explained in `Programs`.
        """
        model = cls.__new__(cls)
        model.name, model._file = "model", None
        model._build(code, data, 1, swappable, folded)
        return model

    def _build(
        self,
        code: str | tree.Program,
        data: StanData | None,
        seed: int | None,
        hidden: Collection[str] = (),
        folded: Mapping[str, Sequence[float]] | None = None,
        may_include: bool = False,
    ) -> None:
        started = time.process_time()
        self._fixed_seed, self.seed = seed, _SEED_BEFORE_A_RUN if seed is None else seed
        with compiling(self._file):
            self._syntax = check(parse(code, self._file, may_include) if isinstance(code, str) else code)
            given, self._data = bind_data(self._syntax, source_of(data, self._syntax.declarations("data")))
            unseen = swappable(given, {name: self._data[name] for name in hidden})
            known = transform_data(self._syntax, given, self.seed)
            self._programs = Programs(self._syntax, known | unseen, folded)
        self.code = self._syntax.text
        self.target = StanTarget(self._programs, self._file)
        self.build_seconds = time.process_time() - started

    @classmethod
    def from_sources(cls, sources: Mapping[str, str], name: str = "model", seed: int | None = 1) -> Self:
        model = cls.__new__(cls)
        model.name, model._file = name, None
        model._build(sources[PROGRAM_FILE], read_stan_json(sources[DATA_FILE], DATA_FILE)[0], seed)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_sources, (self.sources(), self.name, self._fixed_seed)

    def for_seed(self, seed: int) -> Self:
        reached = tree.reached_from(self._syntax.statements("transformed data"))
        is_random = any(tree.is_call_ending(node, "_rng") for node in reached)
        if self._fixed_seed is not None or not is_random:
            return self
        other = self._copy()
        other._build(self.code, self._data, seed)
        return other

    def with_work_limit(self, limit: WorkLimit, cause: str, remedy: str) -> Self:
        """The same model, which raises this error rather than let a chain work beyond the limit."""
        other = self._copy()
        other._programs = self._programs.with_limit(limit, cause, remedy)
        other.target = StanTarget(other._programs, self._file)
        return other

    def rewritten(self, program: tree.Program, more_data: Mapping[str, Any]) -> Self:
        """The model of a changed syntax tree, which is not yet checked. Its `code` is still the old text."""
        other = self._copy()
        other._build(program, {**self._data, **more_data}, self.seed)
        return other

    def _copy(self) -> Self:
        """A copy without the compiled prior. `copy.copy` would compile again, through `__reduce__`."""
        other = type(self).__new__(type(self))
        vars(other).update({name: value for name, value in vars(self).items() if name != "prior_target"})
        return other

    @classmethod
    def extending(
        cls, sources: Mapping[str, str], code: str, data: Mapping[str, Any] | None, seed: int
    ) -> Self:
        """The model of a run, with new generated quantities and any data that they need."""
        stored = read_stan_json(sources[DATA_FILE], DATA_FILE)[0]
        whole, lines = with_new_quantities(sources[PROGRAM_FILE], code)
        try:
            return cls(code=whole, data=stored | dict(data or {}), seed=seed)
        except InputError as error:
            line = lines.get(error.line or 0)
            raise InputError(error.cause, error.remedy, None, line, error.excerpt) from None

    @cached_property
    def prior_target(self) -> StanTarget:
        """The model without its likelihood."""
        with compiling(self._file):
            require_proper_prior(self._programs)
        return StanTarget(self._programs, self._file, prior_only=True)

    def target_for(self, prior_only: bool, grid: bool) -> StanTarget:
        return self.prior_target if prior_only else self.target

    @property
    def dimension(self) -> int:
        """The number of unconstrained coordinates, which are the same as Stan's."""
        return self._programs.dimension

    def _position(self, q: ArrayLike) -> Floats:
        position = np.ascontiguousarray(q, float)
        if position.shape != (self.dimension,):
            cause = (
                f"The position has shape {position.shape}, but the model has {self.dimension} coordinates."
            )
            raise InputError(cause, "Give a flat array; unconstrain() makes one from named values.")
        return position

    def log_density_gradient(
        self, q: ArrayLike, propto: bool = True, jacobian: bool = True
    ) -> tuple[float, Floats]:
        """Compute the log density and its gradient at an unconstrained position.

        Args:
            q: The position, a flat array of `dimension` numbers.
            propto: Whether to drop the constant terms of `~` statements, as Stan's `lp__` does.
            jacobian: Whether to add the log Jacobian of the parameters' constraints.

        Returns:
            The log density and its gradient. If the program rejects the point, they are minus infinity
            and NaN.

        Examples:
            >>> model = hyla.StanModel(code="parameters { real x; } model { x ~ normal(0, 1); }")
            >>> model.log_density_gradient([2.0])
            (-2.0, array([-2.]))
        """
        options = DensityOptions(drops_constants=propto, jacobian=jacobian)
        return self.target.evaluate(self._position(q), options)[:2]

    def constrain(self, q: ArrayLike) -> dict[str, float | Floats]:
        """Convert an unconstrained position to the values of the parameters.

        Args:
            q: The position, a flat array of `dimension` numbers.

        Returns:
            The parameters and transformed parameters by name, each a number or an array in its own shape.

        Examples:
            >>> values = hyla.StanModel("heights.stan", "heights.json").constrain([155.0, 0.0])
            >>> print(values["mu"], values["sigma"])
            155.0 1.0
        """
        position = self._position(q)
        row = self.target.draws(position[None], None)[0]
        leaves = self._programs.leaves_in("parameters", "transformed parameters")
        return {
            leaf.name: row[leaf.first_column :][: leaf.columns].reshape(leaf.extents)[()] for leaf in leaves
        }

    def unconstrain(self, values: Mapping[str, ArrayLike]) -> Floats:
        """Convert the values of the parameters to an unconstrained position.

        Args:
            values: A value for each parameter, by name.

        Returns:
            The position, a flat array of `dimension` numbers.

        Examples:
            >>> model = hyla.StanModel("heights.stan", "heights.json")
            >>> model.unconstrain({"mu": 155, "sigma": 1}).tolist()
            [155.0, 0.0]
        """
        return self.target.unconstrain(values)

    def read_values(self, path: str | PathLike[str]) -> dict[str, Any]:
        """Values of parameters from a file, checked against their declarations."""
        source = values_in(path)
        self.target.unconstrain(source, np.zeros(self.dimension))
        return dict(source.values)

    @property
    def data(self) -> Mapping[str, Any]:
        """The variables of the data block, by name. Each is an array, unless it is a tuple."""
        return self._data

    @property
    def description(self) -> Description:
        return describe(self._programs)

    def settings(self) -> dict[str, Any]:
        return {"data_seed": self.seed}

    def sources(self) -> dict[str, str]:
        return {PROGRAM_FILE: self.code, DATA_FILE: write_stan_json(self._data)}
