"""What the default method adds to NUTS for a multilevel model. `--method nuts` leaves it out."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from hyla.core import clock
from hyla.core.description import Reference
from hyla.core.interrupt import interruptibly
from hyla.core.target import Target
from hyla.methods.chains import Lengths

if TYPE_CHECKING:
    from hyla.inference.multilevel.structure import Structure

REFERENCE = Reference(
    "Osmundsen et al. 2021",
    "Osmundsen KK, Kleppe TS, Liesenfeld R (2021). Importance sampling-based transport map Hamiltonian Monte "
    "Carlo for Bayesian hierarchical models. Journal of Computational and Graphical Statistics 30:906-919.",
)

# A chain starts near the posterior, with a metric that fits the effects. Its warm-up is for the rest, and is
# short unless there are more coordinates than this among those.
_SHORT_WARMUP, _FEW_OTHERS = 150, 25
# The draws are nearly independent. With this many effects they are dear to store, so fewer are tried first.
_MANY_EFFECTS, _FEWER_DRAWS = 500, 500

_FOUND: "WeakKeyDictionary[Target, Structure | None]" = WeakKeyDictionary()


def structure_of(target: Target) -> "Structure | None":
    if target not in _FOUND:
        with clock.compiling.running():
            from hyla.inference.multilevel.suitability import useful_structure

            _FOUND[target] = interruptibly(lambda: useful_structure(target), target.cancel)
    return _FOUND[target]


def lengths_for(structure: "Structure", plain: Lengths) -> Lengths:
    return plain._replace(
        warmup=_SHORT_WARMUP if len(structure.others) <= _FEW_OTHERS else plain.warmup,
        draws=_FEWER_DRAWS if structure.effects >= _MANY_EFFECTS else plain.draws,
    )
