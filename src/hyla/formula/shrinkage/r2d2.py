"""The R2D2 prior (Zhang et al. 2022): a beta prior on R², whose variance a simplex shares out."""

from types import MappingProxyType

from hyla.core.errors import InputError
from hyla.formula.parsing.syntax import Number, operands
from hyla.formula.program.builder import Program, real
from hyla.formula.shrinkage.base import Shrinkage


class R2D2(Shrinkage):
    defaults = MappingProxyType({"mean_R2": 0.5, "prec_R2": 2, "cons_D2": 0.5})

    def _concentrations(self, count: int) -> str:
        written = operands(self.given.get("cons_D2", Number(self.defaults["cons_D2"])), "c")
        values = [real(self.checked("cons_D2", each)) for each in written]
        if len(values) not in (1, count):
            cause = f"In {self.call}, cons_D2 has {len(values)} numbers, for {count} coefficients."
            raise InputError(cause, "Give one number, or one for each.")
        return f"[{', '.join(values)}]'" if values[1:] else f"rep_vector({values[0]}, {count})"

    def write_scales(self, program: Program, count: int, rows: int) -> str:
        mean, precision = self.setting("mean_R2", most=1), self.setting("prec_R2")
        explained = self.scalar(program, "R2D2_R2", "<lower=0, upper=1>")
        shares = program.name("R2D2_phi", self.owner.prefix)
        program.add("parameters", f"simplex[{count}] {shares};")
        program.starts[shares] = 0, 1
        shapes = f"{real(mean * precision)}, {real((1 - mean) * precision)}"
        program.log_prior.append(f"beta_lpdf({explained} | {shapes})")
        program.log_latent.append(f"dirichlet_lpdf({shares} | {self._concentrations(count)})")
        return f"{self.unit} * sqrt({explained} / (1 - {explained}) * {shares})"
