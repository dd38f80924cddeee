"""Parameters whose elements share one prior: correlation matrices and simplexes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hyla.core.arrays import Floats
from hyla.core.errors import InputError
from hyla.formula.program.builder import OutputKind, Program, number
from hyla.formula.program.priors import PriorRow


@dataclass(frozen=True)
class Correlations:
    """The correlations among some `names`. Each is named as in brms: kind, any group, and the pair."""

    kind: str
    group: str
    names: Sequence[str]

    def pairs(self) -> list[tuple[int, int, str]]:
        """The two places and the name of each."""
        stem, names = "_".join(filter(None, [self.kind, self.group])), self.names
        return [(j, k, f"{stem}__{names[j]}__{names[k]}") for k in range(len(names)) for j in range(k)]

    def write(self, program: Program, place: int, section: tuple[int, str], *rows: PriorRow) -> str:
        """Declare the Cholesky factor, and return its name. The last of the `rows` is that of the class."""
        (shape,) = program.priors.resolve(rows[0].name, *rows).distribution.arguments
        stem, size = "" if self.kind == "cor" else self.kind, len(self.names)
        factor, matrix = program.name("L", stem, self.group), program.name("Cor", stem, self.group)
        program.add("parameters", f"cholesky_factor_corr[{size}] {factor};")
        program.log_prior.append(f"lkj_corr_cholesky_lpdf({factor} | {number(shape)})")
        program.starts[factor] = 0, 1 / size
        product = f"multiply_lower_tri_self_transpose({factor})"
        program.add("generated quantities", f"matrix[{size}, {size}] {matrix} = {product};")
        labels = {name: f"{self.kind}({self.names[j]},{self.names[k]})" for j, k, name in self.pairs()}
        for j, k, name in self.pairs():
            program.output(
                name, OutputKind(place, section, labels.__getitem__), matrix, j * size + k, "derived"
            )
        return factor

    def matrices(self, read: Callable[[str], Floats]) -> Floats:
        """The correlation matrix in each draw."""
        found = np.tile(np.eye(len(self.names)), (read("lprior").shape[1], 1, 1))
        for j, k, name in self.pairs():
            found[:, j, k] = found[:, k, j] = read(name)[0]
        return found


def write_simplex(program: Program, count: int, *rows: PriorRow) -> str:
    """Declare a simplex with a Dirichlet prior, and return its name. The first of the `rows` is its own."""
    weights = program.priors.resolve(rows[0].name, *rows).distribution.arguments
    if len(weights) not in (1, count):
        raise InputError(
            f"{rows[0].name} has {count} shares.", "Give dirichlet() one weight, or one for each."
        )
    name = program.name(rows[0].name)
    program.add("parameters", f"simplex[{count}] {name};")
    listed = ", ".join(map(number, weights * (count // len(weights))))
    program.log_prior.append(f"dirichlet_lpdf({name} | [{listed}]')")
    return name
