"""Coordinates in which a centred hierarchy has no funnel (after Kleppe 2019).

Given the rest, an effect has a normal prior, and a likelihood whose log is near `pull x - weight x^2 / 2`.
Its posterior is then near a normal with the sum of the two precisions, and is standardised by that. This is
the non-centred form where the data say little and the centred one where they say much, for each effect and
at each scale. The pull may grow with the prior mean, since with crossed effects the data fix only sums.

The *evidence* of an effect is three numbers: its weight, and the intercept and the slope of its pull. (It is
unrelated to a model's evidence.) Any values give the same posterior; warm-up learns those that mix best.
"""

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.target import Standardised


def first_evidence(count: int) -> Floats:
    return np.array([np.ones(count), np.zeros(count), np.zeros(count)])


class Frame:
    """The change of coordinates at some points, which may be standardised or in the model's coordinates."""

    def __init__(self, density: Standardised, points: Floats) -> None:
        self._points, self._effects = points, density.effects
        self._means, self._precisions = density.effect_priors(points)

    def _centres_and_widths(self, evidence: Floats) -> tuple[Floats, Floats]:
        variances = 1 / (evidence[0] + self._precisions)
        return variances * (evidence[1] + (evidence[2] + self._precisions) * self._means), np.sqrt(variances)

    def _with_effects(self, effects: Floats) -> Floats:
        points = self._points.copy()
        points[:, self._effects] = effects
        return points

    @np.errstate(all="ignore")
    def standardised(self, positions: Floats, evidence: Floats) -> Floats:
        centres, widths = self._centres_and_widths(evidence)
        return self._with_effects((positions[:, self._effects] - centres) / widths)

    def positions(self, evidence: Floats) -> tuple[Floats, Floats]:
        """The standardised points in the model's coordinates, and the log Jacobian at each."""
        centres, widths = self._centres_and_widths(evidence)
        return self._with_effects(centres + widths * self._points[:, self._effects]), np.log(widths).sum(1)

    @np.errstate(all="ignore")
    def learned(self, gradients: Floats, evidence: Floats) -> Floats:
        """Better evidence, from a window of standardised points and their gradients.

        By Stein's identity, the likelihood's mean curvature is the mean product of its slope with that of
        the posterior. Unlike a regression on the effect, this holds however it is correlated with others.
        """
        centres, widths = self._centres_and_widths(evidence)
        effects = centres + widths * self._points[:, self._effects]
        slopes = gradients[:, self._effects] / widths
        own = slopes + self._precisions * (effects - self._means)
        # Deep in a funnel's neck an effect is fixed by its prior, and shows little of its likelihood.
        shares = widths**2 / (widths**2).sum(0)

        def mean(values: Floats) -> Floats:
            return (shares * values).sum(0)

        weights = np.maximum(mean((own - mean(own)) * slopes), 0)
        pulls, moves = own + weights * effects, self._means - mean(self._means)
        rises = np.nan_to_num(mean(pulls * moves) / mean(moves**2)).clip(0, weights)
        found = np.array([weights, mean(pulls - rises * self._means), rises])
        is_sound = (np.abs(found) < 1e100).all(0) & (weights + self._precisions.min(0) > 0)
        return np.where(is_sound, found, evidence)
