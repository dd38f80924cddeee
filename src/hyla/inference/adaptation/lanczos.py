"""The directions in which a density's curvature is far from one, by the method of Lanczos (1950)."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.inference.start import Evaluator

# The search goes on in batches of gradients, for as long as a batch finds more directions.
_BATCH, _MOST_GRADIENTS = 10, 150
# Each direction adds to every step. So only the furthest are kept, as many as would about double its cost.
_ALWAYS_AFFORDABLE, _OPERATIONS_OF_AN_ELEMENT = 8, 14
_FURTHEST = 1e6  # A curvature counts as off by at most this factor.
_STEP = 1e-3  # The curvature is measured over this share of an SD.


@np.errstate(all="ignore")
def outlying_directions(
    evaluate: Evaluator, centre: Floats, scale: Floats, random: np.random.Generator, factor: float
) -> tuple[Floats, Floats]:
    """The `basis` and the `stretch` of a metric, for the curvatures that are off by more than `factor`.

    Coordinates whose scale is zero take no part.
    """
    affordable = _ALWAYS_AFFORDABLE + int(
        evaluate.density.operations / (_OPERATIONS_OF_AN_ELEMENT * len(scale))
    )
    most = min(_MOST_GRADIENTS, 3 * affordable, int(np.count_nonzero(scale)))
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
        distances = np.nan_to_num(np.abs(np.log(curvatures)))
        kept = np.argsort(-distances, kind="stable")[: min((distances > np.log(factor)).sum(), affordable)]
        has_grown = len(kept) > len(basis)
        basis = directions[:, kept].T @ vectors[:count]
        stretch = curvatures[kept].clip(1 / _FURTHEST, _FURTHEST) ** -0.5 - 1
        if not has_grown:
            break
    return basis, stretch
