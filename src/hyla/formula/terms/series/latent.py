"""Series of a response that has no residuals of its own, such as counts. Each row gets a normal effect."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.scope import Scope
from hyla.formula.program.builder import OutputKind, Program
from hyla.formula.terms.base import Summand
from hyla.formula.terms.owner import CORRELATION_STRUCTURES, ByRows, Request
from hyla.formula.terms.series.lags import Lags
from hyla.formula.terms.series.structure import Covariance, Read, Series


def _continued(structure: Covariance, read: Read, series: Series, past: Floats, normals: Floats) -> Floats:
    """The effects of the new rows of a series, given those of its past."""
    steps, found = structure.filter(read, series), list[Any]([None])
    for count in range(len(series.times)):
        mean, variance = steps.send(found[-1])
        found.append(
            past[count] if count < len(past) else mean + np.sqrt(variance) * normals[count - len(past)]
        )
    return np.array(found[1 + len(past) :])


@dataclass(frozen=True)
class LatentResiduals(Summand):
    structure: Lags | Covariance

    def write(self, program: Program, scope: Scope) -> list[str]:
        structure, owner = self.structure, self.structure.owner
        row = owner.class_row("sderr", owner.sd_prior, lower=0)
        sd = program.shown_scalar(CORRELATION_STRUCTURES, (owner.spread / 10, owner.spread / 2), row)
        z, errors = (
            program.standard_normal(["zerr", owner.prefix], program.size),
            program.name("err", owner.prefix),
        )
        values = structure.write_coloured(program, z) if isinstance(structure, Covariance) else z
        program.add("transformed parameters", f"vector[{program.size}] {errors} = {sd} * {values};")
        program.output(owner.named("err"), OutputKind(138), errors, range(len(scope)), "derived")
        return [structure.write_latent(program, errors) if isinstance(structure, Lags) else errors]

    def _of_fit(self, read: Read) -> Floats:
        structure, errors = self.structure, read(self.structure.owner.named("err"))
        if isinstance(structure, Covariance):
            return errors
        found = np.empty_like(errors)
        for rows in structure.timeline.series.values():
            found[rows] = structure.with_lags(read, errors[rows])
        return found

    def _of_new_rows(self, request: Request) -> Floats:
        structure, read, timeline = self.structure, request.read, self.structure.timeline
        errors, sd = read(structure.owner.named("err")), read(structure.owner.named("sderr"))
        found = request.random(structure.owner.named("err")).standard_normal(
            (len(request.scope), sd.shape[1])
        )
        earlier, later = timeline.times(timeline.scope), timeline.times(request.scope)
        for past, own in timeline.continued(request.scope):
            if isinstance(structure, Lags):
                found[own] = structure.with_lags(read, np.vstack([errors[past], sd * found[own]]))[
                    len(past) :
                ]
            else:
                times = np.append(earlier[past], later[own])
                series = Series(times, np.tile(sd, (len(times), 1)), np.zeros((len(times), 1)))
                found[own] = _continued(structure, read, series, errors[past], found[own])
        return found

    def predict(self, request: Request) -> ByRows:
        if request.groups is False:
            return lambda rows: np.zeros((1, 1))
        places = request.places_in(self.structure.timeline.scope)
        return (
            self._of_new_rows(request) if places is None else self._of_fit(request.read)[places]
        ).__getitem__
