"""A BUGS program with its data."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from hyla.core.arrays import Bools, Floats
from hyla.core.description import Description
from hyla.core.errors import InputError, suggest
from hyla.core.model import DensityModel
from hyla.core.problem import Problem
from hyla.core.seeding import new_stream
from hyla.core.target import Init
from hyla.formats.stan_json import read_stan_json, write_stan_json
from hyla.formats.text import read_text
from hyla.jags.building.names import check_names
from hyla.jags.building.network import build_network
from hyla.jags.columns import Columns
from hyla.jags.data import JagsData, as_numbers, named_values, read_data
from hyla.jags.describe import describe, notes_on
from hyla.jags.graph.programs import compile_values
from hyla.jags.posterior import Posterior
from hyla.jags.syntax import tree
from hyla.jags.syntax.parser import MOST_PROGRAM_BYTES, parse
from hyla.jags.target import JagsTarget, target_of
from hyla.stan.data import Source
from hyla.stan.target import compiling

PROGRAM_FILE, DATA_FILE, MONITOR_FILE = "model.bug", "data.json", "monitor.txt"
_SEED_BEFORE_A_RUN = 1
_DATA_BLOCK = 2**31  # This is the key of its random stream, which no chain has.


def _forward_model(
    relations: tuple[tree.Relation, ...], program: tree.Program, data: Mapping[str, Floats]
) -> Posterior:
    network = build_network(relations, program.declarations, data)
    for plate in (each for each in network.latent if not each.distribution.is_proper):
        cause = (
            f"{{}} has the improper prior {plate.distribution.name}, which cannot be sampled without data."
        )
        raise network.error(plate.owners[0], cause, "Give it a proper prior.")
    return Posterior(network, has_likelihood=False)


def _with_data_block(program: tree.Program, data: Mapping[str, Floats], seed: int) -> dict[str, Floats]:
    """The data, and the nodes of the data block, which is sampled once."""
    posterior = _forward_model(program.data, program, data)
    graph, arrays, values = (
        posterior.graph,
        posterior.network.arrays,
        np.full(len(posterior.network.arrays.nodes), np.nan),
    )
    for each in posterior.parameters:
        raise posterior.network.error(
            each.plate.owners[0], "{} cannot be drawn in a data block.", "Write T(,) for I(,)."
        )
    nodes = posterior.drawn(arrays.nodes[arrays.nodes >= 0])
    if graph.is_constant(nodes).all():
        values[arrays.nodes >= 0] = graph.value[nodes]
    else:
        values[arrays.nodes >= 0] = compile_values(graph, nodes[:0], nodes).on_rows(
            np.empty((1, 0)), new_stream(seed, _DATA_BLOCK)
        )[0]
    return {**data, **{each.left.name: values[arrays.elements(each.left.name)] for each in program.data}}


class JagsModel(DensityModel):
    """A program in the BUGS language, as JAGS reads it, with its data.

    Discrete unknowns are summed out where that is cheap, and drawn afterwards. `describe` says what is done
    with each.

    Args:
        file: The program's file. Give either this or `code`.
        data: A mapping from names to values, a data frame, a file, or a list of these. A file is R's dump,
            a list or a table from BUGS, JSON, or a table with a column for each name. `None`, NaN and NA
            mark a missing value, which is then an unknown.
        monitor: The nodes to summarise, such as "psi" or "z[1:5]". They may be discrete or deterministic. By
            default they are the continuous unknowns.
        code: The text of the program.
        seed: Fixes the random numbers of a data block. Without it, they follow each run's seed.

    Attributes:
        code: The text of the program.

    Raises:
        InputError: The program has a mistake, or the data do not fit it.

    Examples:
        >>> sites = '''model {
        ...   psi ~ dunif(0, 1)
        ...   for (i in 1:4) {
        ...     z[i] ~ dbern(psi)
        ...     y[i] ~ dbin(0.5 * z[i], 3)
        ...   }
        ...   occupied <- sum(z)
        ... }'''
        >>> print(hyla.JagsModel(code=sites, data={"y": [2, 0, 1, 0]}, monitor=["occupied"]).describe())
        Data: y[4]
        Observed: y[4]
        Continuous, sampled by NUTS: psi
        Discrete, summed out exactly and drawn afterwards: z[4]
    """

    kind = "jags"

    def __init__(
        self,
        file: str | PathLike[str] | None = None,
        data: JagsData | None = None,
        monitor: str | Sequence[str] = (),
        *,
        code: str | None = None,
        seed: int | None = None,
    ) -> None:
        if (file is None) == (code is None) or "\n" in str(file):
            raise InputError("A model needs one program.", 'Give a file name, or the text as code="...".')
        monitors = [monitor] if isinstance(monitor, str) else list(monitor or ())
        if not all(isinstance(each, str) for each in monitors):
            raise InputError(
                "monitor has something other than names.", 'Give a list such as ["psi", "z[1]"].'
            )
        self.name, started = "model" if file is None else Path(file).stem, time.process_time()
        self.code = read_text(file, MOST_PROGRAM_BYTES) if file is not None else code or ""
        self._monitors, self._fixed_seed = tuple(" ".join(each.split()) for each in monitors), seed
        self._program = parse(self.code, None if file is None else str(file))
        check_names(self._program)
        self._given = read_data(data, self._program)
        self._build(_SEED_BEFORE_A_RUN if seed is None else seed)
        self.build_seconds = time.process_time() - started

    def _build(self, seed: int) -> None:
        self.seed, program = seed, self._program
        with compiling(None):
            self._data = _with_data_block(program, self._given, seed) if program.data else self._given
            network = build_network(program.model, program.declarations, self._data)
            self.posterior = Posterior(
                network, monitored={each.partition("[")[0].strip() for each in self._monitors}
            )
            self.target = target_of(self.posterior, Columns.of(self.posterior, self._monitors))

    @classmethod
    def from_sources(cls, sources: Mapping[str, str], name: str = "model", seed: int | None = 1) -> Self:
        data, monitors = read_stan_json(sources[DATA_FILE], DATA_FILE)[0], sources[MONITOR_FILE].splitlines()
        model = cls(None, data, monitors, code=sources[PROGRAM_FILE], seed=seed)
        model.name = name
        return model

    def sources(self) -> dict[str, str]:
        monitors = "".join(f"{each}\n" for each in self._monitors)
        return {PROGRAM_FILE: self.code, DATA_FILE: write_stan_json(self._given), MONITOR_FILE: monitors}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_sources, (self.sources(), self.name, self._fixed_seed)

    def _copy(self) -> Self:
        other = type(self).__new__(type(self))
        vars(other).update({name: value for name, value in vars(self).items() if name != "prior_target"})
        return other

    def for_seed(self, seed: int) -> Self:
        if self._fixed_seed is not None or not any(each.is_stochastic for each in self._program.data):
            return self
        other = self._copy()
        other._build(seed)
        return other

    def without_terms(self, is_held_out: Bools) -> Self:
        """The same unknowns and priors, without these terms of `posterior.likelihood`."""
        other = self._copy()
        other.target, other._fixed_seed = (
            target_of(self.posterior, self.target.columns, is_held_out),
            self.seed,
        )
        return other

    @cached_property
    def prior_target(self) -> JagsTarget:
        """The model without its likelihood. It has its own graph, since data narrow the nodes' ranges."""
        with compiling(None):
            prior = _forward_model(self._program.model, self._program, self._data)
            return target_of(prior, Columns.of(prior, self._monitors, self.target.columns.elements))

    def target_for(self, prior_only: bool, grid: bool) -> JagsTarget:
        return self.prior_target if prior_only else self.target

    def read_values(self, path: str | PathLike[str]) -> dict[str, Any]:
        return self._checked_start(named_values(read_text(path), path, self._program.names))

    def _start(self, init: object) -> Init:
        return self._checked_start(Source(init)) if isinstance(init, Mapping) else super()._start(init)

    def _checked_start(self, source: Source) -> dict[str, Any]:
        """As in JAGS, a start for a name that is no unknown draws only a warning."""
        unknowns = dict.fromkeys(each.name for each in self.posterior.network.latent)
        for name in (
            each for each in source.values if each not in unknowns and not str(each).startswith(".RNG.")
        ):
            remedy = suggest(str(name), unknowns, f"The unknowns are {', '.join(unknowns)}.")
            logging.getLogger("hyla").warning(
                "%s", source.error(str(name), f"The start of '{name}' is not used.", remedy)
            )
        used = replace(
            source, values={name: source.values[name] for name in unknowns if name in source.values}
        )
        self.target.unconstrain(used, np.zeros(self.target.dimension))
        return {name: as_numbers(used, name) for name in used.values}

    @property
    def data(self) -> Mapping[str, Floats]:
        """The data by name, with the nodes of any data block. A missing value is NaN."""
        return self._data

    @property
    def description(self) -> Description:
        return describe(self.posterior, self._given)

    def known_problems(self, prior_only: bool) -> tuple[list[Problem], list[str]]:
        return [], [] if prior_only else notes_on(self.posterior, are_unknowns_shown=not self._monitors)

    def settings(self) -> dict[str, Any]:
        shown = self.target.columns.shown
        return {"data_seed": self.seed} | ({"monitored": list(shown)} if shown else {})
