"""The directions in which a density's curvature is far from one, by the method of Lanczos (1950)."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.inference.start import Evaluator

# The search goes on in batches of gradients, for as long as a batch finds more directions.
_BATCH, _MOST_GRADIENTS = 10, 150
_FURTHEST = 1e6  # A curvature counts as off by at most this factor.
_STEP = 1e-3  # The curvature is measured over this share of an SD.


@np.errstate(all="ignore")
def outlying_directions(
    evaluate: Evaluator, centre: Floats, scale: Floats, random: np.random.Generator, factor: float
) -> tuple[Floats, Floats]:
    """The `basis` and the `stretch` of a metric, for the curvatures that are off by more than `factor`.

    Coordinates whose scale is zero take no part.
    """
    most = min(_MOST_GRADIENTS, int(np.count_nonzero(scale)))
    vectors, images = np.zeros((2, most, len(scale)))
    basis, stretch = vectors[:0], np.empty(0)
    if not most:
        return basis, stretch
    slopes = evaluate(centre)[1]
    vector = random.standard_normal(len(scale)) * (scale > 0)
    for done in range(most):
        for _ in range(2):  # The second pass removes what rounding left in the first.
            vector = vector - (vectors[:done] @ vector) @ vectors[:done]
        vectors[done] = vector / np.linalg.norm(vector)
        value, moved = evaluate(centre + _STEP * scale * vectors[done])
        vector = images[done] = scale * (slopes - moved) / _STEP
        if not (np.isfinite(value) and np.abs(vector).max() < 1e100):
            break
        if (count := done + 1) % _BATCH and count < most:
            continue
        curvatures, directions = np.linalg.eigh(vectors[:count] @ images[:count].T)
        is_kept = (curvatures > 0) & (np.abs(np.log(np.abs(curvatures))) > np.log(factor))
        has_grown = is_kept.sum() > len(basis)
        basis = directions[:, is_kept].T @ vectors[:count]
        stretch = curvatures[is_kept].clip(1 / _FURTHEST, _FURTHEST) ** -0.5 - 1
        if not has_grown:
            break
    return basis, stretch
