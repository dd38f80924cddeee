"""How a formula writes a correlation in time, and which form of it suits the family."""

from collections.abc import Iterable, Sequence

from hyla.core.errors import InputError
from hyla.formula.data.scope import constant
from hyla.formula.families.left_side import estimates_sigma
from hyla.formula.parsing.expansion import Term
from hyla.formula.parsing.syntax import Call, Node, Number, flag, stated
from hyla.formula.terms.base import Component, Context, Summand
from hyla.formula.terms.series.decaying import CompoundSymmetry, Stationary
from hyla.formula.terms.series.lags import Lags
from hyla.formula.terms.series.latent import LatentResiduals
from hyla.formula.terms.series.residuals import CorrelatedResiduals
from hyla.formula.terms.series.structure import Covariance
from hyla.formula.terms.series.timeline import Timeline
from hyla.formula.terms.series.unstructured import Unstructured

_MOST_LAGS = 100
# Each function takes time and gr, and then these.
_SETTINGS = {"ar": ("p", "cov"), "ma": ("q", "cov"), "arma": ("p", "q", "cov"), "cosy": (), "unstr": ()}
# These have no parameter but their own, and the order of their times does not matter.
_UNORDERED = {"cosy": CompoundSymmetry, "unstr": Unstructured}


def _arguments(call: Call) -> dict[str, Node]:
    given = stated(call.bind("time", "gr", *_SETTINGS[call.function], required=0))
    if call.function == "unstr" and len(given) < 2:
        raise InputError(f"{call} needs both the times and the series.", "Write unstr(time, gr = subject).")
    return given


def _structure(call: Call, context: Context) -> Lags | Covariance:
    given, owner = _arguments(call), context.owner
    timeline = Timeline(given.get("time"), given.get("gr"), call.function not in _UNORDERED, context.scope)
    if context.shared.scope.is_new_fit:
        timeline.warn_of_gaps()
    if call.function in _UNORDERED:
        return _UNORDERED[call.function](owner, timeline)
    p, q = (constant(given.get(name, Number(name in _SETTINGS[call.function]))) for name in "pq")
    if p not in range(_MOST_LAGS + 1) or q not in range(_MOST_LAGS + 1) or not p + q:
        raise InputError(f"{call} has no such order.", f"Give whole numbers up to {_MOST_LAGS}, not all 0.")
    if not flag(given.get("cov"), False):
        return Lags(owner, timeline, (int(p), int(q)))
    if max(p, q) > 1:
        raise InputError(f"With cov = TRUE, the orders of {call} can be at most 1.", "Leave cov out.")
    return Stationary(owner, timeline, (int(p), int(q)))


def _require_plain_residuals(call: Call, context: Context, is_joint: bool) -> None:
    for name in sorted(
        context.additions.keys() & {"cens", "trunc", "mi", *(["weights"] if is_joint else [])}
    ):
        raise InputError(
            f"{call} needs every residual as it is, so it cannot be used with {name}().", "Keep one."
        )
    if context.family.link("mu") != "identity":
        raise InputError(
            f"In the family {context.family.name}, {call} needs the identity link.", "Leave the link out."
        )
    if is_joint and not estimates_sigma(context.additions):
        raise InputError(f"{call} needs a sigma to correlate.", "Write se(..., sigma = TRUE).")


class Autocorrelation(Component):
    """This kind only builds others, so it has no instances."""

    functions = tuple(_SETTINGS)

    @classmethod
    def expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        return ()

    @classmethod
    def group_expressions(cls, call: Call) -> Iterable[tuple[Node, bool]]:
        given = _arguments(call)
        return [(given[name], name == "gr") for name in ("time", "gr") if name in given]

    @classmethod
    def build(cls, context: Context, terms: Sequence[Term]) -> list[Summand]:
        if not (calls := cls.calls_in(terms)):
            return []
        if calls[1:]:
            raise InputError(
                f"{calls[0]} and {calls[1]} both correlate the rows in time.",
                "Keep one. For ar and ma, use arma().",
            )
        if not context.is_mu:
            remedy = "Put it in the main formula, of a family that has one linear mu."
            raise InputError(f"{calls[0]} cannot be in the formula of {context.owner.prefix}.", remedy)
        structure = _structure(calls[0], context)
        if not context.family.has_residuals:
            if isinstance(structure, Lags) and structure.orders[1]:
                raise InputError(
                    f"In the family {context.family.name}, {calls[0]} needs its covariance form.",
                    "Add cov = TRUE.",
                )
            return [LatentResiduals(structure)]
        _require_plain_residuals(calls[0], context, isinstance(structure, Covariance))
        return [CorrelatedResiduals(structure)]
