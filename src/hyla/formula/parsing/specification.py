"""A formula, or several in `bf()`, taken apart: the response, and what predicts each parameter."""

from dataclasses import dataclass, field, replace

from hyla.core.errors import InputError, suggest
from hyla.formula.data.scope import constant
from hyla.formula.parsing.syntax import Call, Name, Node, flag, is_call, operands, parse, word

_ADDITIONS = ("trials", "weights", "se", "cens", "trunc")
_ABSENT_ADDITIONS = ["rate", "mi", "thres", "cat", "dec", "subset", "index", "vreal", "vint", "bhaz"]
_SETTINGS = {"nl": "is_nonlinear", "center": "is_centred", "cmc": "has_cell_means"}
_MULTIVARIATE = ("mvbind", "mvbf", "mvbrmsformula", "set_rescor")


@dataclass(frozen=True)
class Part:
    """The right side of one parameter's formula, and its settings."""

    side: Node
    is_nonlinear: bool = False
    is_centred: bool | None = None  # By default, all but non-linear parameters are centred.
    has_cell_means: bool = True  # If so, a factor with no intercept gets a column for every level.


@dataclass
class Specification:
    response: Node = field(default=Name(""))
    additions: dict[str, Call] = field(default_factory=dict)
    parts: dict[str, Part] = field(default_factory=dict)  # The main formula is under "mu".
    fixed: dict[str, float] = field(default_factory=dict)
    family: Node | None = None

    def _add(self, name: str, part: Part) -> None:
        if name in self.parts or name in self.fixed:
            raise InputError(f"The formula predicts {name} twice.", "Give it one formula.")
        self.parts[name] = part

    def _read_response(self, left: Node) -> None:
        self.response, *rest = operands(left, "|")
        if is_call(self.response, *_MULTIVARIATE):
            raise _multivariate()
        if is_call(self.response, "cbind", "Surv"):
            remedy = "Write successes | trials(total), or time | cens(censored), as in brms."
            raise InputError(f"{self.response} cannot be a response.", remedy)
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
        if is_call(node, *_MULTIVARIATE) or (self.parts and is_call(node, "bf", "brmsformula", "~")):
            raise _multivariate()
        if not (isinstance(node, Call) and node.function in ("bf", "brmsformula", "lf", "nlf")):
            if not self.parts:
                return self._read_formula(node, True)
            if isinstance(node, Call) and node.function == "set_nl":
                is_nonlinear = flag(node.bind("nl", required=0).get("nl"), True)
                return self.parts.update(mu=replace(self.parts["mu"], is_nonlinear=is_nonlinear))
            return self._set_family(node)
        named = dict(node.named)
        formulas = [*([named.pop("formula")] if "formula" in named else []), *node.arguments]
        settings = {_SETTINGS[name]: flag(named.pop(name), True) for name in _SETTINGS if name in named}
        settings.setdefault("is_nonlinear", node.function == "nlf")
        for number, formula in enumerate(formulas):
            is_main = number == 0 and node.function in ("bf", "brmsformula")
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
        elif name in ("autocor", "sparse", "decomp", "unused", "loop", "flist"):
            raise InputError(f"Hyla lacks brms's bf({name} = ...).", "Leave it out.")
        elif name in self.parts:
            raise InputError(f"{name} is both predicted and fixed.", "Keep one.")
        else:
            self.fixed[name] = constant(value)


def _multivariate() -> InputError:
    return InputError("Hyla lacks brms's models of several responses.", "Fit each response by itself.")


def specification(formula: str) -> Specification:
    found = Specification()
    for node in operands(parse(formula, "formula"), "+"):
        found.read(node)
    if "mu" not in found.parts:
        raise InputError("The formula has no response.", "Start with one such as y ~ x.")
    return found
