"""The von Mises family of angles, in radians. Its mean direction is mu, and its concentration is kappa."""

import math

from hyla.formula.data.functions import stats
from hyla.formula.families.base import Conditions, Observations, Parameter, StanRow, Written
from hyla.formula.families.numeric import NumericFamily
from hyla.formula.program.builder import Operand, Program

_KAPPA_PRIORS = dict.fromkeys(["log", "softplus", "squareplus"], "normal(5.0, 0.8)")


class VonMises(NumericFamily):
    @property
    def mu_range(self) -> tuple[float, float]:
        """With the identity link, mu may go round the circle."""
        return -math.inf, math.inf

    @property
    def is_vectorised(self) -> bool:
        return False

    def takes_link_scale(self, given: Conditions, seen: Observations) -> bool:
        return True

    def write(self, program: Program, written: Written) -> dict[str, Operand]:
        """The Bessel function is costly, so it is kept out of the loop over rows."""
        kappa, name = written.values["kappa"], program.name("log_normaliser", written.owner.resp)
        kind = f"vector[{program.size}]" if kappa.is_vector else "real"
        program.add(
            "model", f"{kind} {name} = log(2 * pi()) + log_modified_bessel_first_kind(0, {kappa.name});"
        )
        return {"normaliser": Operand(name, kappa.is_vector)}

    def stan_likelihood(self, event: str, row: StanRow) -> str:
        if not row.on_link_scale:
            return super().stan_likelihood(event, row)
        cosine = "cos({Y} - {mu})"
        if self.link("mu") == "tan_half":  # The cosine and sine of 2 * atan(mu) are ratios.
            cosine = "(cos({Y}) * (1 - square({mu})) + 2 * sin({Y}) * {mu}) / (1 + square({mu}))"
        return f"{{kappa}} * {cosine} - {{normaliser}}".format(**row.values)


FAMILIES = (
    VonMises(
        name="von_mises",
        mu_links="tan_half identity",
        parameters=(Parameter("kappa", "gamma(2, 0.01)", intercept_priors=_KAPPA_PRIORS),),
        additions="weights mi",
        intercept_priors={"tan_half": "student_t(1, 0, 1)"},
        lower=-math.pi,
        upper=math.pi,
        includes_ends=True,
        stan="von_mises",
        stan_arguments="{mu}, {kappa}",
        scipy=lambda mu, kappa: stats.vonmises(kappa, mu),
        draw=lambda random, mu, kappa: random.vonmises(mu, kappa),
    ),
)
