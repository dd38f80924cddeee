"""The two forms of a Gaussian process. Each gives its values for a standard deviation of 1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.columns import Rows
from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.terms.gaussian_process.kernels import Kernel
from hyla.formula.terms.gaussian_process.length_scale import distances
from hyla.formula.terms.owner import ByRows, Request

_JITTER = 1e-12  # As in brms, this is added to the diagonal, so that rounding leaves it positive definite.
_NEW_AT_ONCE = 200  # So many new points are drawn jointly. Drawing all together would take cubic time.
_VALUES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Form(ABC):
    """`points` are those of the fit, and `label` ends the names of the outputs."""

    kernel: Kernel
    points: Floats
    label: str

    def _write_normals(self, program: Program, count: int) -> str:
        z = program.standard_normal(["zgp", self.label], count)
        program.starts[z] = 0, 1
        program.output(f"zgp_{self.label}", OutputKind(135), z, range(count))
        return z

    def _in_rows(self, program: Program, values: str, places: Rows) -> str:
        return f"{values}[{program.index(['Jgp', self.label], places, len(self.points))}]"

    @abstractmethod
    def write(self, program: Program, scales: str, count: int, places: Rows) -> str:
        """The Stan vector of its value in each row. `scales` is a vector of `count` length scales."""

    @abstractmethod
    def predict(self, request: Request, scales: Floats, points: Floats, places: Rows) -> ByRows:
        """Its values at the point of each row. `scales` is shaped (length scale, draw)."""


class Exact(Form):
    def write(self, program: Program, scales: str, count: int, places: Rows) -> str:
        (size, dimensions), function = self.points.shape, f"gp_{self.kernel.name}_cov"
        x = program.datum(f"array[{size}] vector[{dimensions}]", ["Xgp", self.label], self.points)
        axes = [x] if count == 1 else [f"{x}[:, {k}]" for k in range(1, count + 1)]
        matrix = " .* ".join(f"{function}({axis}, 1.0, {scales}[{k}])" for k, axis in enumerate(axes, 1))
        z, values = self._write_normals(program, size), program.name("gp", self.label)
        drawn, kept = f"cholesky_decompose(add_diag({matrix}, {_JITTER})) * {z}", program.name("kept", values)
        program.add("model", f"vector[{size}] {values} = {drawn};")
        # As a transformed parameter it would cost the program of the prior a factorisation at each step.
        program.add("generated quantities", f"vector[{size}] {kept} = {drawn};")
        program.output(f"gp_{self.label}", OutputKind(136), kept, range(size), "derived")
        return self._in_rows(program, values, places)

    def _correlations(self, first: Floats, second: Floats, scales: Floats) -> Floats:
        """They are shaped (draw, first, second). As in brms, each length scale has a kernel of its own."""
        axes = [slice(None)] if len(scales) == 1 else [slice(k, k + 1) for k in range(len(scales))]
        parts = (
            distances(first[:, axis], second[:, axis]) / own[:, None, None]
            for axis, own in zip(axes, scales, strict=True)
        )
        return np.asarray(np.prod(list(map(self.kernel.correlation, parts)), axis=0))

    def _given_fit(self, fitted: Floats, scales: Floats, new: Floats, random: np.random.Generator) -> Floats:
        """Draws at new points, from their distribution given the values at the points of the fit."""
        size, found = len(self.points), np.empty((len(new), fitted.shape[1]))
        step = max(_VALUES_AT_ONCE // (size + min(len(new), _NEW_AT_ONCE)) ** 2, 1)
        for start, first in product(range(0, len(new), _NEW_AT_ONCE), range(0, fitted.shape[1], step)):
            rows, draws = slice(start, start + _NEW_AT_ONCE), slice(first, first + step)
            points = np.vstack([self.points, new[rows]])
            # More jitter at the new points keeps their small conditional variances above the rounding.
            jitter = np.diag(np.where(np.arange(len(points)) < size, _JITTER, 1e4 * _JITTER))
            roots = np.linalg.cholesky(self._correlations(points, points, scales[:, draws]) + jitter)
            normals = np.concatenate([fitted[:, draws], random.standard_normal(found[rows, draws].shape)]).T
            for k in range(size):
                normals[:, k] -= np.einsum("dk,dk->d", roots[:, k, :k], normals[:, :k])
                normals[:, k] /= roots[:, k, k]
            found[rows, draws] = np.einsum("drk,dk->rd", roots[:, size:], normals)
        return found

    def predict(self, request: Request, scales: Floats, points: Floats, places: Rows) -> ByRows:
        values, known = (
            request.read(f"gp_{self.label}"),
            {tuple(each): k for k, each in enumerate(self.points.tolist())},
        )
        sources = np.array([known.get(tuple(each), -1) for each in points.tolist()], np.intp)
        if (is_new := sources < 0).any():
            sources[is_new] = len(values) + np.arange(is_new.sum())
            drawn = self._given_fit(values, scales, points[is_new], request.random(self.label))
            values = np.vstack([values, drawn])
        return lambda rows: values[sources[places[rows]]]


@dataclass(frozen=True)
class Approximate(Form):
    """A sum of sine waves within a box around the points (Riutort-Mayol et al. 2023).

    Attributes:
        size: The number of waves along each axis.
        centre: The middle of the box.
        reach: The distance from there to its edge, along each axis.
    """

    size: int
    centre: Floats
    reach: Floats

    @property
    def _frequencies(self) -> Floats:
        """They are shaped (wave, axis). The first axis changes fastest."""
        numbers = np.array(list(product(range(1, self.size + 1), repeat=len(self.reach))))[:, ::-1]
        return np.asarray(numbers * np.pi / (2 * self.reach))

    def _waves(self, points: Floats) -> Floats:
        phases = (points - self.centre + self.reach)[:, None] * self._frequencies
        return np.asarray((np.sin(phases) / np.sqrt(self.reach)).prod(-1))

    def _squares(self, scales: int) -> Floats:
        """The squared frequency of each wave that goes with each length scale."""
        squares = self._frequencies**2
        return squares.sum(1, keepdims=True) if scales == 1 else squares

    def write(self, program: Program, scales: str, count: int, places: Rows) -> str:
        waves, dimensions = self._waves(self.points), len(self.reach)
        squares = program.datum(
            f"matrix[{waves.shape[1]}, {count}]", ["frequencies", self.label], self._squares(count), "squared"
        )
        spectrum = self.kernel.stan_log_spectrum(f"({squares} * square({scales}))", dimensions)
        z, weights = self._write_normals(program, waves.shape[1]), program.name("rgp", self.label)
        log_volume = f"{dimensions // count} * sum(log({scales}))"
        program.add(
            "model", f"vector[{waves.shape[1]}] {weights} = exp(({log_volume} + {spectrum}) / 2) .* {z};"
        )
        if program.is_normal or len(waves) == len(places):
            x = program.column(["Xgp", self.label], waves[places])
            return f"({' + '.join(program.product(x, weights, (len(places), waves.shape[1])))})"
        x, values = (
            program.datum(f"matrix{list(waves.shape)}", ["Xgp", self.label], waves),
            program.name("gp", self.label),
        )
        program.add("model", f"vector[{len(waves)}] {values} = {x} * {weights};")
        return self._in_rows(program, values, places)

    def predict(self, request: Request, scales: Floats, points: Floats, places: Rows) -> ByRows:
        if (abs(points - self.centre) >= self.reach).any():
            cause = f"A new row lies beyond the range in which {self.label} is approximated."
            raise InputError(cause, "Fit with a greater c and k, or leave k out for an exact process.")
        dimensions = len(self.reach)
        spectrum = self.kernel.spectrum(self._squares(len(scales)) @ scales**2, dimensions)
        weights = np.sqrt(scales.prod(0) ** (dimensions // len(scales)) * spectrum) * request.read(
            f"zgp_{self.label}"
        )
        return lambda rows: self._waves(points[places[rows]]) @ weights
