"""Charts of the posterior of one quantity, alone and beside its prior, and of two together."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from contourpy import contour_generator
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.grid import Axis
from hyla.core.prior import MarginalPrior
from hyla.posterior.estimates import summarise
from hyla.posterior.intervals import quantiles
from hyla.posterior.presentation import figure
from hyla.posterior.run import Run
from hyla.report.chart import BARE, BLUE, GREY, RED, Chart, Mark, Scale, padded
from hyla.report.quantities import Quantity, some_draws

_BINS, _MOST_VALUES, _CLOUD = 128, 60, 3000  # A small chart could not show more.
CONTOUR_MASSES = (0.99, 0.95, 0.8, 0.5, 0.2)
# A prior is followed this many times the posterior's range to each side.
_PRIOR_REACH = 5
_VISIBLE = 0.02  # Below this share of its peak, a curve cannot be told from the axis.

# A curve is points and heights; and for discrete values, their axis. Several charts show the same one.
_Curve: TypeAlias = tuple[Floats, Floats, Axis | None]
_CURVES: "WeakKeyDictionary[Quantity, _Curve]" = WeakKeyDictionary()


def bulk(draws: NDArray[Any], tail: float = 0.002) -> tuple[float, float]:
    """Nearly the whole range, unless long tails would squeeze the rest into a spike."""
    return _bulk_of_ordered(np.sort(draws[np.isfinite(draws)]), tail)


def _bulk_of_ordered(ordered: NDArray[Any], tail: float) -> tuple[float, float]:
    least, low, high, most = (
        ordered[round(share * (len(ordered) - 1))] for share in (tail, 0.1, 0.9, 1 - tail)
    )
    reach = 2 * (high - low) or np.inf
    return max(least, low - reach), min(most, high + reach)


def blurred(counts: NDArray[Any], width: float) -> Floats:
    """The counts smoothed by a normal kernel so many bins wide. It is reflected so that bounds show."""
    reach = min(math.ceil(5 * width), len(counts))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    reflected = np.concatenate([counts[:reach][::-1], counts, counts[::-1][:reach]])
    return np.convolve(reflected, kernel / kernel.sum(), "valid")


def smoothed(draws: Floats, bins: int = _BINS) -> tuple[Floats, Floats]:
    """A binned kernel density. Silverman's bandwidth is narrowed to suit its curvature, as two peaks need."""
    draws = np.sort(draws, axis=None, kind="stable")  # Most come in order, which a stable sort only checks.
    lower, upper = _bulk_of_ordered(draws[np.isfinite(draws)], 0.0005)
    if not upper - lower > 1e-12 * abs(upper):
        lower, upper = padded(draws, 1e-3) if np.ptp(draws) > 1e-12 * abs(upper) else padded([upper])
    edges = np.linspace(lower, upper, bins + 1)
    below = np.append(draws.searchsorted(edges[:-1]), draws.searchsorted(upper, "right"))
    step, shares = edges[1] - edges[0], np.diff(below) / draws.size
    in_bins = ((draws[None] - lower) / step).clip(-1e100, 1e100)
    sd, (first, third) = in_bins.std(), quantiles(in_bins, 0.25, 0.75)[:, 0]
    spread = min(sd, (third - first) / 1.34) or sd
    widest = width = max(1.06 * spread * draws.size**-0.2, 0.5)
    for _ in range(3):
        curvature = (np.diff(blurred(shares, 1.5 * width), 2) ** 2).sum() + 1e-300
        width = min(max((2 * math.sqrt(math.pi) * curvature * draws.size) ** -0.2, widest / 8, 0.5), widest)
    return (edges[1:] + edges[:-1]) / 2, blurred(shares, width) / step


def _occupied(points: Floats, heights: Floats) -> tuple[float, float]:
    """The part of an axis that is worth showing."""
    held = points[heights >= 1e-3 * heights.max()]
    return padded(held if len(held) > 1 else points, 1e-9)


def _grid_axis(run: Run, name: str) -> int | None:
    names = [axis.name for axis in run.grid.axes] if run.grid else []
    return names.index(name) if name in names else None


def _curve_of_draws(name: str, ordered: Floats) -> _Curve:
    if np.count_nonzero(np.diff(ordered)) + 1 < _MOST_VALUES:
        points, counts = np.unique(ordered, return_counts=True)
        if len(points) < 2 or (points == points.round()).all():
            return points, counts / max(counts.sum(), 1), Axis(name, points, True)
    return *smoothed(ordered), None


def _curve(run: Run, quantity: Quantity) -> _Curve:
    if run.grid and (number := _grid_axis(run, quantity.name)) is not None:
        axis = run.grid.axes[number]
        return axis.points, run.grid.density(number), axis if axis.discrete else None
    if quantity not in _CURVES:
        _CURVES[quantity] = _curve_of_draws(quantity.name, quantity.finite)
    return _CURVES[quantity]


def _scale_of(axis: Axis, label: str = "") -> Scale:
    labels = axis.labels or ([f"{point:.6g}" for point in axis.points] if len(axis.points) <= 6 else [])
    return Scale(label, padded(axis.points, 0.25), dict(zip(axis.points, labels, strict=False)) or None)


def density(run: Run, quantity: Quantity, prob: float) -> Chart:
    points, heights, axis = _curve(run, quantity)
    if axis:
        marks = [Mark("stems", points, heights), Mark("points", points, heights)]
        note = "constant" if len(points) == 1 else ""
        return Chart(quantity.name, marks, _scale_of(axis), Scale("probability"), note)
    marks, note = [Mark("line", points, heights)], ""
    if (estimate := summarise(run, prob).get(quantity.name)) and math.isfinite(sum(estimate.hpd)):
        low, high = estimate.hpd
        inside = np.array([low, *points[(points > low) & (points < high)], high]).clip(points[0], points[-1])
        marks.append(Mark("area", inside, np.interp(inside, points, heights)))
        note = f"HPD {low:.4g} to {high:.4g}"
    across, up = Scale(limits=_occupied(points, heights)), Scale("", (0, 1.05 * heights.max()), {})
    return Chart(quantity.name, marks, across, up, note)


def _exact_curve(prior: MarginalPrior, start: float, end: float) -> tuple[Floats, Floats]:
    def logs_at(points: Floats) -> Floats:
        return np.nan_to_num(prior.log_density(points), nan=-np.inf, neginf=-np.inf)

    def between(start: float, end: float) -> Floats:
        edges = np.linspace(max(start, prior.lower), min(end, prior.upper), 2 * _BINS + 1)
        return (edges[1:] + edges[:-1]) / 2

    points, distances = between(start, end), (end - start) * np.geomspace(0.01, 1e6, 1000)
    beyond = np.concatenate([start - distances, end + distances])
    beyond = beyond[(prior.lower < beyond) & (beyond < prior.upper)]
    levels = logs_at(beyond)
    peak = levels.max(initial=-np.inf)
    if logs_at(points).max() < peak + math.log(_VISIBLE):
        points = between(*padded([start, end, *beyond[levels > peak + math.log(_VISIBLE)]]))
    logs = logs_at(points)
    return points, np.exp(logs - max(peak, logs.max()))


@np.errstate(all="ignore")
def _prior_curve(prior: MarginalPrior | Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """The prior as a share of its peak, near the posterior; or out to its own bulk if it is tiny there."""
    start, end = low - _PRIOR_REACH * (high - low), high + _PRIOR_REACH * (high - low)
    if isinstance(prior, MarginalPrior):
        return _exact_curve(prior, start, end)
    points, heights = smoothed(prior, 4 * _BINS)
    wanted = np.linspace(max(start, points[0]), min(end, points[-1]), _BINS)
    levels = np.interp(wanted, points, heights / heights.max(), 0, 0)
    if wanted[0] < wanted[-1] and levels.max() > _VISIBLE:
        return wanted, levels
    return points, heights / heights.max()


def against_priors(
    run: Run, shown: Sequence[Quantity], priors: Mapping[str, MarginalPrior | Floats]
) -> Iterator[Chart | None]:
    return (_against_prior(run, each, priors[each.name]) for each in shown if each.name in priors)


def _against_prior(run: Run, quantity: Quantity, prior: MarginalPrior | Floats) -> Chart | None:
    """The prior is a formula or draws. Each curve is scaled to its own peak."""
    points, heights, axis = _curve(run, quantity)
    if axis:
        return None
    low, high = _occupied(points, heights)
    along, levels = _prior_curve(prior, low, high)
    marks = [
        Mark("area", points, heights / heights.max(), label="posterior"),
        Mark("line", points, heights / heights.max()),
        Mark("rule", along, levels, colour=RED, label="prior"),
    ]
    across = Scale(limits=padded([low, high, *along[levels > _VISIBLE]], 0.01))
    note = prior.text if isinstance(prior, MarginalPrior) else ""
    return Chart(quantity.name, marks, across, Scale("", (0, 1.08), {}), note)


def _contours(x: Floats, y: Floats, surface: Floats) -> list[Mark]:
    """Each encloses one of CONTOUR_MASSES. A border of zeros closes those that the grid's edge cuts."""
    heights = np.sort(surface.ravel())[::-1]
    levels = heights[np.searchsorted(heights.cumsum() / heights.sum(), CONTOUR_MASSES)]
    tracer = contour_generator(
        np.pad(x, 1, "edge"), np.pad(y, 1, "edge"), np.pad(surface, 1), line_type="ChunkCombinedNan"
    )
    rings: list[Any] = [tracer.lines(0.999999 * level)[0][0] for level in levels]
    return [Mark("shape", *each.T) for each in rings if each is not None]


def _cloud(run: Run, x: str, y: str) -> Chart:
    pair = [Quantity(name, some_draws(run, [name], _CLOUD)[..., 0]) for name in (x, y)]
    marks = [Mark("points", pair[0].draws.ravel(), pair[1].draws.ravel())]
    if "divergent__" in run.columns and (diverged := run.column("divergent__") > 0).any():
        across, up = (run.column(name)[diverged][:_CLOUD] for name in (x, y))
        marks.append(Mark("points", across, up, colour=RED, label="divergent"))
    scales, margins = [], []
    for each in pair:
        points, heights, axis = _curve(run, each)
        scales.append(_scale_of(axis, each.name) if axis else Scale(each.name, padded(points[[0, -1]])))
        margins += [] if axis else [Mark("area", points, heights)]
    return Chart("", marks, scales[0], scales[1], aspect=0.8, margins=margins if len(margins) == 2 else [])


def joint(run: Run, x: str, y: str) -> Chart:
    """A grid's surface or a cloud of draws, with the marginals beside it and any divergences marked."""
    grid, across, up = run.grid, _grid_axis(run, x), _grid_axis(run, y)
    if not grid or across is None or up is None or grid.axes[across].discrete or grid.axes[up].discrete:
        return _cloud(run, x, y)
    curves = [(grid.axes[number].points, grid.density(number)) for number in (across, up)]
    scales = [Scale(name, _occupied(*curve)) for name, curve in zip((x, y), curves, strict=True)]
    peak = Mark("points", [grid.highest_point[across]], [grid.highest_point[up]], colour=RED, label="MAP")
    contours = _contours(curves[0][0], curves[1][0], grid.density(up, across))
    margins = [Mark("area", *curve) for curve in curves]
    return Chart("", [*contours, peak], scales[0], scales[1], aspect=0.8, margins=margins)


def distribution(title: str, draws: NDArray[Any], log_density: Callable[[Floats], Floats]) -> Chart:
    """A scalar's exact density, over the bulk of its draws; or the marginals of a vector's draws."""
    marks, is_discrete = [], draws.dtype.kind == "i"
    for number, column in enumerate(draws.reshape(len(draws), -1).T):
        points = np.linspace(*bulk(column), 400)
        points = np.unique(points.round()) if is_discrete else points
        if draws.ndim == 1:
            heights = np.exp(log_density(points))
        elif is_discrete:
            heights = (column == points[:, None]).mean(1)
        else:
            points, heights = smoothed(column)
        if is_discrete:
            points = points + 0.12 * number  # Otherwise the stems would hide one another.
        label = f"element {number + 1}" if draws.ndim > 1 else ""
        marks.append(Mark("points" if is_discrete else "line", points, heights, 0, number, label))
        marks.append(Mark("stems" if is_discrete else "area", points, heights, 0, number))
    return Chart(title, marks)


def lengths(title: str, draws: Floats, bins: int = _BINS, label: str = "branch length") -> Chart:
    """The density of the lengths of one branch, or of the ages of one node."""
    draws = draws[np.isfinite(draws)]
    if len(draws) < 2:
        return Chart(title, [Mark("stems", draws, np.ones(len(draws)), colour=GREY)], y=BARE)
    points, heights = smoothed(draws, bins)
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975])
    marks = [Mark("area", points, heights, colour=BLUE), Mark("line", points, heights)]
    note = "median {}, 95% from {} to {}".format(*(figure(each, high - low) for each in (middle, low, high)))
    return Chart(title, marks, Scale(label), BARE, note)
