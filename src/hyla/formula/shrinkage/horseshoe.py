"""The regularised horseshoe (Piironen and Vehtari 2017): most coefficients near 0, and a few nearly free."""

import math
from types import MappingProxyType

from hyla.core.errors import InputError
from hyla.formula.program.builder import Program, real
from hyla.formula.shrinkage.base import Shrinkage


class Horseshoe(Shrinkage):
    defaults = MappingProxyType(
        {"df": 1, "scale_global": 1, "df_global": 1, "scale_slab": 2, "df_slab": 4, "par_ratio": math.nan}
    )

    def write_scales(self, program: Program, count: int, rows: int) -> str:
        scale = self.setting("scale_global")
        if "par_ratio" in self.given:
            if "scale_global" in self.given:
                raise InputError(f"In {self.call}, par_ratio would replace scale_global.", "Keep one.")
            scale = self.setting("par_ratio") / math.sqrt(rows)
        overall, slab = (self.scalar(program, name, "<lower=0>") for name in ("hs_global", "hs_slab"))
        local, half = program.name("hs_local", self.owner.prefix), real(self.setting("df_slab") / 2)
        program.add("parameters", f"vector<lower=0>[{count}] {local};")
        program.starts |= {overall: (math.log(self.owner.spread / count), 1), slab: (0, 1), local: (0, 1)}
        program.log_prior += [
            f"student_t_lpdf({overall} | {real(self.setting('df_global'))}, 0, {real(scale)} * {self.unit})"
            " + log(2)",
            f"inv_gamma_lpdf({slab} | {half}, {half})",
        ]
        program.log_latent.append(
            f"student_t_lpdf({local} | {real(self.setting('df'))}, 0, 1) + {count} * log(2)"
        )
        # The precision of a coefficient is that of the plain horseshoe plus that of the slab.
        slab_variance = f"{real(self.setting('scale_slab') ** 2)} * {slab}"
        return f"inv_sqrt(inv_square({overall} * {local}) + 1 / ({slab_variance}))"
