"""A chain of NUTS on a standardised multilevel model.

The constants below are judgements. They affect how fast a chain mixes, and never what it samples.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from hyla.core.arrays import Arrays, Floats, Stream
from hyla.core.chain import Rung
from hyla.core.target import Init
from hyla.inference.adaptation.metric import Metric, diagonal, learn_scale
from hyla.inference.adaptation.step_size import new_averaging
from hyla.inference.chain import SearchSpace
from hyla.inference.hmc import leapfrog
from hyla.inference.hmc.nuts import Nuts, StandardisedChain
from hyla.inference.multilevel.approximation import fit_normal, refit, start_flat
from hyla.inference.multilevel.climb import climb_to_top
from hyla.inference.multilevel.metric import first_metric, learn_metric
from hyla.inference.multilevel.structure import Structure
from hyla.inference.multilevel.transport import StandardisedModel
from hyla.inference.peaks.regions import Region
from hyla.inference.start import Evaluator, find_start

# The normal is fitted to this many draws of a window, at a cost of two gradients each.
_DRAWS_FITTED = 20
_FIRST_STEP_SIZE = 0.6
# A quarter turn gives a standard normal an independent draw. NUTS would go on to a half turn and beyond,
# which gives nearly the draw's mirror image.
_QUARTER_TURN = math.pi / 2
# In a typical draw of a standard normal, the log density is lower than at the top by half the dimension.
_MOST_FALL = 4.0


@dataclass(frozen=True)
class MultilevelNuts(Nuts):
    structure: Structure = field(kw_only=True)

    def new_chain(self, stream: Stream, run: int = 0, attempt: int = 0) -> "MultilevelChain":
        return MultilevelChain(self.starting_as(run, attempt), StandardisedModel(self.structure), stream)


class MultilevelChain(StandardisedChain):
    density: StandardisedModel
    first_window = 20
    is_harmonic = True

    def _start(self, init: Init, random: np.random.Generator) -> Floats:
        position = find_start(self.target, Evaluator(self.density.structure.density), init, random)
        start_flat(self.density)
        return self.density.point_of(position)

    def _search_spaces(self, current: Region, gradients: Floats | None) -> list[SearchSpace]:
        """The model's coordinates, where values can be flipped and exchanged; then these, for the scales."""
        structure = self.density.structure
        evaluate, draws = Evaluator(structure.density), self._positions(current.draws)
        slopes = np.array([evaluate(each)[1] for each in draws])
        scale = learn_scale(draws, slopes, diagonal(structure.widths))
        [standardised] = super()._search_spaces(current, gradients)
        return [
            SearchSpace(evaluate, draws, slopes, scale, structure.others, self._point_of),
            standardised._replace(held=np.flatnonzero(structure.is_long)),
        ]

    def _unstandardised(self, points: Floats) -> tuple[Floats, Floats]:
        return self.density.positions(points)

    def _point_of(self, position: Floats) -> Floats:
        return self.density.point_of(position)

    def _fixed_length(self, rung: Rung) -> float:
        return 0.0 if "least_depth" in rung.tuning else _QUARTER_TURN

    def _mixes_slowly(self, autocorrelations: Floats) -> bool:
        """Of thousands of effects some seem slow by chance, so the slowest tenth of them counts as one."""
        is_long = self.density.structure.is_long
        slowest = np.quantile(autocorrelations[is_long], 0.9) if is_long.any() else 0.0
        return super()._mixes_slowly(np.append(autocorrelations[~is_long], slowest))

    @np.errstate(all="ignore")
    def _first_tuning(self, rung: Rung) -> None:
        if self.is_pilot:
            super()._first_tuning(rung)
        elif self.windows:
            self._start_near_the_top(rung)
        else:
            refit(self.density, self.position[None])

    def _start_near_the_top(self, rung: Rung) -> None:
        top, scale, _ = climb_to_top(self.density, self.evaluate, self._positions(self.position[None])[0])
        random = self._side_stream()
        rung.tuning.update(first_metric(self.density.structure, self.evaluate, top, scale, random)._asdict())
        rung.tuning["averaging"] = new_averaging(_FIRST_STEP_SIZE)
        # NUTS is slow to leave the very top of a density with many dimensions.
        typical = top + scale * random.standard_normal(len(top))
        is_typical = self.evaluate(typical)[0] > self.evaluate(top)[0] - _MOST_FALL * len(top)
        self.position = typical if is_typical else top

    @np.errstate(all="ignore")
    def _rescue(self, rung: Rung) -> None:
        if self.is_pilot:
            super()._rescue(rung)
        elif self.step == self.windows[0]:  # Later, the window's draws must stay in the same coordinates.
            self._start_near_the_top(rung)

    def _refit(self, points: Floats, gradients: Floats) -> None:
        refit(self.density, points, max(len(gradients) // _DRAWS_FITTED, 1))

    def _new_metric(self, visited: Floats, previous: Metric, leapfrogs: int) -> Metric:
        window = visited[:, leapfrog.POSITION], visited[:, leapfrog.GRADIENT]
        is_last, random = self.step == self._last_metric, self._side_stream()
        return learn_metric(self.density.structure, self.evaluate, *window, previous, is_last, random)

    def _find_interweaving(self, rung: Rung) -> None:
        """These coordinates have no ridge between an SD and its effects, so no move need follow one."""

    def save(self) -> Arrays:
        model = self.density
        return super().save() | {
            "normal": np.array([model.fixed, model.likelihood]),
            "tails": model.tails.shapes.copy(),
            "pattern": model.structure.sparsity.pattern.checksum,
            "centred": model.states(self.position[None]),
        }

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        model = self.density
        model.tails.shapes[:] = state["tails"]
        if state["pattern"] == model.structure.sparsity.pattern.checksum:
            model.fixed[:], model.likelihood[:] = state["normal"]
        else:  # Another processor rounds differently, and may find a few neighbours more or fewer.
            fit_normal(model, state["centred"])
            model.standardise(state["centred"], self.position[None])
