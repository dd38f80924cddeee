"""`decomp = "QR"`: coefficients that are sampled along orthogonal columns, which mean the same model."""

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.design import first_redundant
from hyla.formula.program.builder import OutputKind, Program, real
from hyla.formula.terms.owner import COEFFICIENTS, Owner


def write_decomposed(
    program: Program, owner: Owner, coefs: list[str], matrix: Floats
) -> tuple[str, list[str]]:
    """The Stan vector of the coefficients, and the parts of their product with the matrix."""
    priors = {owner.named("b", coef): owner.coefficient_prior(program, "b", coef) for coef in coefs}
    for name, prior in priors.items():
        if not prior.is_marginal or np.isfinite([prior.lower, prior.upper]).any():
            cause = f'With decomp = "QR", {name} cannot be fixed, bounded or given a shrinkage prior.'
            raise InputError(cause, "Leave decomp out.")
    if (odd := first_redundant(matrix)) is not None:
        cause = f'decomp = "QR" needs independent columns, but {coefs[odd]} follows from those before it.'
        raise InputError(cause, "Leave that term out, or leave decomp out.")
    q, r = np.linalg.qr(matrix)
    sizes, count = np.sign(np.diag(r)) * np.sqrt(max(len(matrix) - 1, 1)), len(coefs)
    columns = program.column(["XQ", owner.prefix], q * sizes, "orthogonal columns with the design's span")
    back = np.linalg.inv(r / sizes[:, None])
    inverse = program.datum(f"matrix[{count}, {count}]", ["XR_inv", owner.prefix], back)
    rotated, b = program.name("bQ", owner.prefix), program.name("b", owner.prefix)
    program.add("parameters", f"vector[{count}] {rotated};")
    program.starts[rotated] = 0, owner.spread / abs(q * sizes).max(0) / count
    program.add("transformed parameters", f"vector[{count}] {b} = {inverse} * {rotated};", ", ".join(priors))
    program.add_log_priors(b, list(priors.values()))
    if all(prior.is_proper for prior in priors.values()):
        # This Jacobian is constant, and only the evidence needs it.
        program.log_prior.append(real(np.log(np.diag(back)).sum()))
    for place, name in enumerate(priors):
        program.output(name, OutputKind(20, COEFFICIENTS), b, place)
    return b, program.product(columns, rotated, matrix.shape)
