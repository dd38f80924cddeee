"""The methods `metropolis` and `mc3`: a sliding window, on single chains or on coupled ones."""

from dataclasses import replace

from hyla.core.chain import Plan, Sampler
from hyla.core.description import Reference
from hyla.core.target import Init, Target
from hyla.methods.chains import ChainMethod, Lengths
from hyla.methods.density import DensityRequest
from hyla.posterior.run import Origin

# A step costs less than one of NUTS and achieves less, so there are four to ten times as many.
_LENGTHS = Lengths(warmup=2000, draws=4000, most_draws=200_000)
_STEPS_BETWEEN_SWAPS = 5

_METROPOLIS = Reference(
    "Metropolis et al. 1953",
    "Metropolis N et al. (1953). Equation of state calculations by fast computing machines. Journal of "
    "Chemical Physics 21:1087-1092.",
)


class Metropolis(ChainMethod):
    name, uses_gradient = "metropolis", False
    algorithm, references = f"the Metropolis algorithm ({_METROPOLIS})", (_METROPOLIS,)

    def plan(self, request: DensityRequest) -> Plan:
        return self._plan(request, _LENGTHS, request.options.get("chains", _LENGTHS.chains))

    def _sampler(self, origin: Origin, target: Target, plan: Plan, starts: tuple[Init, ...]) -> Sampler:
        from hyla.inference import metropolis

        return metropolis.Metropolis(target, plan, starts, window=origin.settings.get("window"))


class CoupledMetropolis(Metropolis):
    name, algorithm = "mc3", ""

    def plan(self, request: DensityRequest) -> Plan:
        runs, heats = (request.options.get(name, _LENGTHS.chains) for name in ("runs", "chains"))
        return replace(
            self._plan(request, _LENGTHS, runs),
            heats=heats,
            temp=request.options.get("temp"),
            swap_every=_STEPS_BETWEEN_SWAPS,
            records_chains=heats > 1,
        )
