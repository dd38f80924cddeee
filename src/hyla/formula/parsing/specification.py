"""The formulas of one response, taken apart: the response, and what predicts each parameter."""

import re
from dataclasses import dataclass, field, replace

from hyla.core.errors import InputError, suggest
from hyla.formula.data.scope import constant
from hyla.formula.parsing.syntax import Call, Name, Node, Text, flag, is_call, operands, word

FORMULA_CALLS = ("bf", "brmsformula")
_ADDITIONS = ("trials", "weights", "se", "cens", "trunc", "rate", "thres", "dec", "bhaz", "mi", "subset")
_ABSENT_ADDITIONS = ("cat", "index", "vreal", "vint")
_SETTINGS = {"nl": "is_nonlinear", "center": "is_centred", "cmc": "has_cell_means"}


@dataclass(frozen=True)
class Part:
    """The right side of one parameter's formula, and its settings."""

    side: Node
    is_nonlinear: bool = False
    is_centred: bool | None = None  # By default, all but non-linear parameters are centred.
    has_cell_means: bool = True  # If so, a factor with no intercept gets a column for every level.
    is_decomposed: bool = False  # If so, the coefficients are sampled along orthogonal columns.


def _settings(named: dict[str, Node]) -> dict[str, bool]:
    """The settings of a `Part`, which are taken out of `named`."""
    settings = {_SETTINGS[name]: flag(named.pop(name), True) for name in _SETTINGS if name in named}
    if (decomposition := word(named.pop("decomp", Text("none")))) not in ("none", "QR"):
        raise InputError(f"There is no decomposition '{decomposition}'.", 'Write decomp = "QR".')
    return settings | {"is_decomposed": decomposition == "QR"}


@dataclass
class Specification:
    response: Node = field(default=Name(""))
    additions: dict[str, Call] = field(default_factory=dict)
    parts: dict[str, Part] = field(default_factory=dict)  # The main formula is under "mu".
    fixed: dict[str, float] = field(default_factory=dict)
    equated: dict[str, str] = field(default_factory=dict)  # Each of these parameters equals another.
    family: Node | None = None
    bound_with: tuple[Node, ...] = ()  # These are the responses of its mvbind(), which `.` leaves out.

    @property
    def name(self) -> str:
        """brms's name for the response, which has only letters and digits."""
        return re.sub(r"[\W_]", "", word(self.response))

    def _add(self, name: str, part: Part) -> None:
        if name in self.parts or name in self.fixed or name in self.equated:
            raise InputError(f"The formula predicts {name} twice.", "Give it one formula.")
        self.parts[name] = part

    def _read_response(self, left: Node) -> None:
        self.response, *rest = operands(left, "|")
        if is_call(self.response, "Surv"):
            raise InputError(f"{self.response} cannot be a response.", "Write time | cens(censored).")
        for each in (term for side in rest for term in operands(side, "+")):
            name = each.function.removeprefix("resp_") if isinstance(each, Call) else word(each)
            if not (isinstance(each, Call) and name in _ADDITIONS):
                remedy = f"After the response, Hyla takes {'(), '.join(_ADDITIONS)}()."
                if name in _ABSENT_ADDITIONS:
                    raise InputError(f"Hyla lacks brms's {name}().", remedy)
                raise InputError(f"{each} cannot follow the response.", suggest(name, _ADDITIONS, remedy))
            if self.additions.setdefault(name, each) is not each:
                raise InputError(f"The response has {name}() twice.", "Keep one.")

    def _read_formula(self, node: Node, is_main: bool, **settings: bool) -> None:
        if is_call(node, "lf", "nlf") and not is_main:
            return self.read(node)
        if not (isinstance(node, Call) and node.function == "~" and len(node.arguments) == 2):
            cause = f"{node} is not a formula."
            raise InputError(cause, "Write the response, a ~ and the predictors: y ~ x.")
        left, side = node.arguments
        if is_main:
            self._read_response(left)
        for name in [Name("mu")] if is_main else operands(left, "+"):
            if not isinstance(name, Name):
                raise InputError(f"{name} is not the name of a parameter.", "Write, for one, sigma ~ x.")
            self._add(name.text, Part(side, **settings))
        return None

    def read(self, node: Node) -> None:
        if not (isinstance(node, Call) and node.function in (*FORMULA_CALLS, "lf", "nlf")):
            if not self.parts:
                return self._read_formula(node, True)
            if isinstance(node, Call) and node.function == "set_nl":
                is_nonlinear = flag(node.bind("nl", required=0).get("nl"), True)
                return self.parts.update(mu=replace(self.parts["mu"], is_nonlinear=is_nonlinear))
            return self._set_family(node)
        named = dict(node.named)
        formulas = [*([named.pop("formula")] if "formula" in named else []), *node.arguments]
        settings = {"is_nonlinear": node.function == "nlf"} | _settings(named)
        for number, formula in enumerate(formulas):
            is_main = number == 0 and node.function in FORMULA_CALLS
            self._read_formula(formula, is_main, **(settings if number == 0 or node.function == "lf" else {}))
        for name, value in named.items():
            self._read_setting(name, value)
        return None

    def _set_family(self, node: Node) -> None:
        if self.family:
            raise InputError("The formula names two families.", "Keep one.")
        self.family = node

    def _read_setting(self, name: str, value: Node) -> None:
        if name == "family":
            self._set_family(value)
        elif name in ("autocor", "sparse", "unused", "loop", "flist"):
            remedy = "Make it a term, as in y ~ x + ar(time)." if name == "autocor" else "Leave it out."
            raise InputError(f"Hyla lacks brms's bf({name} = ...).", remedy)
        elif name in self.parts:
            raise InputError(f"{name} is both predicted and fixed.", "Keep one.")
        elif isinstance(value, Text):
            self.equated[name] = value.value
        else:
            self.fixed[name] = constant(value)
