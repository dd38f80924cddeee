"""What the response suggests: the location and scale of brms's default priors, and where chains start."""

import math
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.formula.data.functions import r_round
from hyla.formula.families.base import Family, Parameter
from hyla.formula.families.links import LINKS
from hyla.formula.families.numeric import NumericFamily
from hyla.formula.parsing.syntax import number_text
from hyla.formula.terms.owner import Owner

_SCALE = 2.5  # This is brms's least scale of a default prior.
# With these links, brms fits its priors to the response.
_ADAPTING_LINKS = ("identity", "log", "inverse", "sqrt", "1/mu^2")


def _student(location: float, scale: float) -> str:
    return f"student_t(3, {number_text(location)}, {number_text(scale)})"


def _around(link: str, value: float, step: float, lower: float, upper: float) -> tuple[float, float]:
    """The value on the scale of the link, and a step from it there that stays within the bounds."""
    if link not in ("identity", "tan_half"):
        lower, upper = max(lower, 0), 1 if LINKS[link].complement else upper
    step = min(step, (value - lower) / 2, (upper - value) / 2)
    with np.errstate(all="ignore"):
        below, middle, above = LINKS[link].forward(np.array([value - step, value, value + step]))
    if step > 0 and np.isfinite(above - below):
        return float(middle), float(abs(above - below)) / 2
    return 0, 1


@dataclass(frozen=True)
class Defaults:
    family: Family
    y: Floats | None  # It is None for categories.
    exposure: Floats | None  # This is the number of trials, or the denominator of a rate.
    resp: str = ""
    quantiles: tuple[float, float] = (0, 1)  # Chains start near the part of the response between these.
    has_gaps: bool = False  # If some responses are missing, brms's priors use none of them.

    @property
    def _is_logged(self) -> bool:
        return isinstance(self.family, NumericFamily) and self.family.is_logged

    def _location_and_scale(self, link: str) -> tuple[float, float]:
        """The median and the MAD on the link's scale, as brms computes and rounds them."""
        link = "log" if link == "identity" and self._is_logged else link
        if self.y is None or self.has_gaps or link not in _ADAPTING_LINKS:
            return 0, _SCALE
        y = np.where(self.y == 0, 0.1, self.y) if link in ("log", "inverse", "1/mu^2") else self.y
        with np.errstate(all="ignore"):
            z = LINKS[link].forward(y)
            middle = np.median(z)
            median, mad = r_round(np.array([middle, 1.4826 * np.median(abs(z - middle))]), 1).tolist()
        return median if math.isfinite(median) else 0, max(mad, _SCALE) if math.isfinite(mad) else _SCALE

    @property
    def sd_prior(self) -> str:
        return _student(0, self._location_and_scale(self.family.link("mu"))[1])

    def prior_of(self, dpar: Parameter) -> str:
        return dpar.prior.format(scale=number_text(self._location_and_scale("identity")[1]))

    def _moments(self) -> tuple[float, float]:
        """The mean and the standard deviation of the response, on the scale of mu and sigma."""
        if self.y is None or not isinstance(self.family, NumericFamily):
            return math.nan, 1
        y = self.y if self.exposure is None else self.y / np.where(self.exposure > 0, self.exposure, 1)
        if self.quantiles != (0, 1):
            low, high = np.quantile(y, self.quantiles)
            y = y[(low <= y) & (y <= high)]
        y = y[y > 0] if self._is_logged or (self.family.atoms and y.any()) else y
        y = np.log(y) if self._is_logged else y
        return (float(y.mean()), float(y.std()) or 1) if len(y) else (math.nan, 1)

    def typical(self, dpar: Parameter) -> float:
        return self._moments()[1] if dpar.typical is None else dpar.typical

    def owner_of_mu(self, mean_offset: float, dpar: str = "") -> Owner:
        family, link = self.family, self.family.link("mu")
        location, scale = self._location_and_scale(link)
        if self.y is not None and link in _ADAPTING_LINKS:
            location -= mean_offset
        bounds = family.mu_range if isinstance(family, NumericFamily) else (0, 1)
        centre, spread = _around(link, *self._moments(), *bounds)
        prior = _student(location, scale)
        if isinstance(family, NumericFamily):
            prior, centre = family.intercept_priors.get(link, prior), family.typical_mu(centre)
        return Owner(dpar, "", prior, self.sd_prior, centre - mean_offset, spread, self.resp)

    def owner_of(self, dpar: Parameter, link: str, mean_offset: float) -> Owner:
        typical = self.typical(dpar)
        priors = {"identity": self.prior_of(dpar), **dpar.intercept_priors}
        centre, spread = _around(link, typical, typical, dpar.lower, dpar.upper)
        prior = priors.get(link, _student(0, _SCALE))
        return Owner(dpar.name, "", prior, self.sd_prior, centre - mean_offset, spread, self.resp)
