"""`set_rescor(TRUE)`: the residuals of a row's responses are multivariate normal, or multivariate Student."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.data.functions import special
from hyla.formula.families.base import Parameter
from hyla.formula.program.builder import Operand, Program
from hyla.formula.program.joint_priors import Correlations
from hyla.formula.program.likelihood import Likelihood
from hyla.formula.response import Response
from hyla.formula.terms.owner import FURTHER, Owner, Request

_log_gamma = special("gammaln")
_INDEPENDENT = "Write set_rescor(FALSE), and correlate group effects if you wish, as in (1 | id | group)."


@dataclass(frozen=True)
class ResidualCorrelation:
    correlations: Correlations
    nu: Parameter | None  # Student responses share their degrees of freedom.

    def write_shared(self, program: Program) -> dict[str, Operand]:
        """The parameters of the family that all responses share."""
        if not self.nu:
            return {}
        row = Owner().class_row("nu", self.nu.prior, self.nu.lower)
        return {"nu": Operand(program.shown_scalar(FURTHER, (3, 20), row), False)}

    def write(
        self, program: Program, likelihoods: Sequence[Likelihood], parameters: Sequence[Mapping[str, Operand]]
    ) -> list[str]:
        """The likelihood's lines. The inverse of the Cholesky factor makes a row's residuals independent."""
        root = self.correlations.write(
            program, 88, (55, "Residual Correlations"), Owner().class_row("rescor", "lkj(1)")
        )
        size, inverse, log_root = len(likelihoods), program.name("Lrescor_inv"), program.name("log_root")
        rows = [each.in_row(own) for each, own in zip(likelihoods, parameters, strict=True)]
        scores = [program.name("residual", each.resp) for each in likelihoods]
        body = [
            f"real {z} = ({row['Y']} - {row['mu']}) / {row['sigma']};"
            for z, row in zip(scores, rows, strict=True)
        ]
        whitened = (
            " + ".join(f"{inverse}[{k}, {j}] * {z}" for j, z in enumerate(scores[:k], 1))
            for k in range(1, size + 1)
        )
        squares = "\n    + ".join(f"square({each})" for each in whitened)
        term = f"-({squares}) / 2 - {size} * log(2 * pi()) / 2"
        if self.nu:
            nu = parameters[0]["nu"].name
            term = f"-({nu} + {size}) / 2 * log1p(({squares}) / {nu})\n    + lgamma(({nu} + {size}) / 2)"
            term += f" - lgamma({nu} / 2) - {size} * log({nu} * pi()) / 2"
        term += f"\n    - {log_root}" + "".join(f" - log({row['sigma']})" for row in rows)
        weights = rows[0].get("weights")
        body.append(f"target += {weights} * ({term});" if weights else f"target += {term};")
        return [
            f"matrix[{size}, {size}] {inverse} = mdivide_left_tri_low({root}, identity_matrix({size}));",
            f"real {log_root} = sum(log(diagonal({root})));",
            "for (n in 1:N) {",
            *(f"  {line}" for line in body),
            "}",
        ]

    def log_densities(self, request: Request, scores: Floats, is_seen: NDArray[np.bool_]) -> Floats:
        """The density of the standardised residuals that are seen. They are shaped (row, draw, response)."""
        matrices, found = self.correlations.matrices(request.read), np.zeros(scores.shape[:2])
        patterns, kinds = np.unique(is_seen, axis=0, return_inverse=True)
        for number, kept in enumerate(patterns):
            root, size = np.linalg.cholesky(matrices[:, kept][..., kept]), kept.sum()
            own = scores[kinds == number][..., kept]
            squares = np.square(np.linalg.inv(root) @ own.transpose(1, 2, 0)).sum(1).T
            density = -(squares + size * np.log(2 * np.pi)) / 2
            if self.nu:
                nu = request.read("nu")
                density = _log_gamma((nu + size) / 2) - _log_gamma(nu / 2) - size / 2 * np.log(nu * np.pi)
                density = density - (nu + size) / 2 * np.log1p(squares / nu)
            found[kinds == number] = density - np.log(np.diagonal(root, axis1=1, axis2=2)).sum(1)
        return found

    def draw(self, request: Request, resp: str, rows: int, random: np.random.Generator) -> Floats:
        """One response's standardised residuals. From equal streams, each gets its part of one draw."""
        roots = np.linalg.cholesky(self.correlations.matrices(request.read))
        normals = random.standard_normal((rows, *roots.shape[:2]))
        found = np.einsum("rdk,dk->rd", normals, roots[:, self.correlations.names.index(resp)])
        if not self.nu:
            return np.asarray(found)
        nu = np.broadcast_to(request.read("nu"), found.shape)
        return np.asarray(found * np.sqrt(nu / random.chisquare(nu)))


def _require_suitable(response: Response, first: Response) -> None:
    written = response.specification
    for name in sorted(written.additions.keys() - {"se", "weights", "mi"}):
        raise InputError(f"With correlated residuals, {written.response} cannot have {name}().", _INDEPENDENT)
    if response.dependence:
        cause = f"In Hyla, {written.response} cannot be correlated both in time and with other responses."
        raise InputError(cause, _INDEPENDENT)
    if "nu" in (*written.parts, *written.fixed):
        cause = "With correlated residuals the responses share nu, which has no formula or fixed value."
        raise InputError(cause, "Give it a prior, such as constant(4).")
    if written.additions.get("weights") != first.specification.additions.get("weights"):
        cause = "With correlated residuals a row has one weight."
        raise InputError(cause, "Give each response the same weights().")


def residual_correlation(
    responses: Mapping[str, Response], is_wanted: bool | None
) -> ResidualCorrelation | None:
    """As in brms, the default is to correlate them if all are gaussian or all student, and none has mi()."""
    first, *others = responses.values()
    is_possible = first.family.has_residuals and {each.family.name for each in others} == {first.family.name}
    if is_wanted is None:
        is_wanted = is_possible and not any(each.imputation for each in responses.values())
    if not is_wanted:
        return None
    if not is_possible:
        cause = "Residuals can be correlated only if all responses are gaussian, or all student."
        raise InputError(cause, _INDEPENDENT)
    for each in responses.values():
        _require_suitable(each, first)
        each.joint = ("nu",)
    return ResidualCorrelation(Correlations("rescor", "", list(responses)), first.dpars.get("nu"))
