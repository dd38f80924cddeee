"""The kinds of term that Hyla has."""

from pkgutil import resolve_name

from hyla.formula.parsing.syntax import Call, Node
from hyla.formula.terms.base import Component

# Each entry is a file and its class. A predictor adds them up in this order.
_ENTRIES = (
    "population:Coefficients",
    "monotonic:Monotonic",
    "measured:MeasuredWithError",
    "imputed:Imputed",
    "category_specific:CategorySpecific",
    "smooths:Smooth",
    "gaussian_process.term:GaussianProcess",
    "groups.term:GroupEffects",
    "offset:Offset",
    "spatial:Spatial",
    "series.term:Autocorrelation",
)
# If no kind has one of these functions of brms, it is refused by name.
OTHERS_IN_BRMS = "te ti sar fcor re"

KINDS: list[type[Component]] = [resolve_name(f"hyla.formula.terms.{entry}") for entry in _ENTRIES]
BY_FUNCTION = {function: kind for kind in KINDS for function in kind.functions}


def kind_of(node: Node) -> type[Component] | None:
    """It is None for an ordinary variable, which gets coefficients."""
    return BY_FUNCTION.get(node.function) if isinstance(node, Call) else None
