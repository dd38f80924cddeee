"""What the response suggests: the location and scale of brms's default priors, and where chains start."""

import math
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.families.links import LINKS
from hyla.formula.families.registry import Dpar, Family
from hyla.formula.parsing.syntax import number_text
from hyla.formula.terms.owner import Owner

_SCALE = 2.5
_ADAPTING_LINKS = ("identity", "log", "inverse", "sqrt")


def r_round(value: float) -> float:
    """To one decimal, as R 4 does it. A median often lies halfway, where Python's rule differs."""
    tenths = math.floor(abs(value) * 10)
    lean = (math.ceil(abs(value) * 10) / 10 - abs(value)) - (abs(value) - tenths / 10)
    return math.copysign(
        (math.ceil(abs(value) * 10) if lean < 0 or (lean == 0 and tenths % 2) else tenths) / 10, value
    )


def _student(location: float, scale: float) -> str:
    return f"student_t(3, {number_text(location)}, {number_text(scale)})"


def _around(link: str, value: float, step: float, lower: float, upper: float) -> tuple[float, float]:
    """The value on the scale of the link, and a step from it there that stays within the bounds."""
    lower, upper = (
        (lower, upper) if link == "identity" else (max(lower, 0), 1 if LINKS[link].complement else upper)
    )
    step = min(step, (value - lower) / 2, (upper - value) / 2)
    with np.errstate(all="ignore"):
        below, middle, above = LINKS[link].forward(np.array([value - step, value, value + step]))
    return (
        (float(middle), float(abs(above - below)) / 2) if step > 0 and np.isfinite(above - below) else (0, 1)
    )


@dataclass(frozen=True)
class Defaults:
    family: Family
    y: Floats | None  # None for categories
    trials: Floats | None

    @property
    def _is_logged(self) -> bool:
        return self.family.name.endswith("lognormal")

    def _location_and_scale(self, link: str) -> tuple[float, float]:
        link = "log" if link == "identity" and self._is_logged else link
        if self.y is None or link not in _ADAPTING_LINKS:
            return 0, _SCALE
        with np.errstate(all="ignore"):
            z = LINKS[link].forward(
                np.where(self.y == 0, 0.1, self.y) if link in ("log", "inverse") else self.y
            )
            median = float(np.median(z))
            mad = 1.4826 * float(np.median(abs(z - median)))
        return r_round(median) if math.isfinite(median) else 0, max(r_round(mad), _SCALE) if math.isfinite(
            mad
        ) else _SCALE

    @property
    def sd_prior(self) -> str:
        return _student(0, self._location_and_scale(self.family.link("mu"))[1])

    def prior_of(self, dpar: Dpar) -> str:
        return dpar.prior.format(scale=number_text(self._location_and_scale("identity")[1]))

    def _moments(self) -> tuple[float, float]:
        """Of the response, as mu and sigma see it."""
        y = (
            np.empty(0)
            if self.y is None
            else self.y
            if self.trials is None
            else self.y / np.maximum(self.trials, 1)
        )
        y = y[y > 0] if self._is_logged or (self.family.zeros and y.any()) else y
        y = np.log(y) if self._is_logged else y
        return (float(y.mean()), float(y.std()) or 1) if len(y) else (math.nan, 1)

    def typical(self, dpar: Dpar) -> float:
        return self._moments()[1] if dpar.name == "sigma" else dpar.typical

    def owner_of_mu(self, mean_offset: float, dpar: str = "") -> Owner:
        link, support = self.family.link("mu"), self.family.distribution
        location, scale = self._location_and_scale(link)
        location -= mean_offset if self.y is not None and link in _ADAPTING_LINKS else 0
        centre, spread = _around(link, *self._moments(), *support.mu_range) if support else (0, 1)
        return Owner(dpar, "", _student(location, scale), self.sd_prior, centre - mean_offset, spread)

    def owner_of(self, dpar: Dpar, mean_offset: float) -> Owner:
        link, typical = self.family.link(dpar.name), self.typical(dpar)
        prior = (
            self.prior_of(dpar)
            if link == "identity"
            else dpar.intercept_priors.get(link, _student(0, _SCALE))
        )
        centre, spread = _around(link, typical, typical, dpar.lower, dpar.upper)
        return Owner(dpar.name, "", prior, self.sd_prior, centre - mean_offset, spread)
