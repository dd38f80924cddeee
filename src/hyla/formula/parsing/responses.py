"""A whole formula taken apart into its responses, and the settings that join them."""

from copy import deepcopy
from dataclasses import dataclass, field, replace

from hyla.core.errors import InputError, suggest
from hyla.formula.parsing.specification import FORMULA_CALLS, Specification
from hyla.formula.parsing.syntax import Call, Node, flag, is_call, listed, operands, parse, walk, word

_CORRELATIONS = {"set_rescor": "rescor", "set_mecor": "mecor"}
_ADDED = (*FORMULA_CALLS, *_CORRELATIONS, "lf", "nlf", "set_nl")


def _unbound(whole: Specification) -> list[Specification]:
    """A copy for each response of an mvbind()."""
    response = whole.response
    if not (isinstance(response, Call) and response.function == "mvbind"):
        return [whole]
    if response.named or len(response.arguments) < 2:
        raise InputError(f"{response} needs two or more responses, with no names.", "Write mvbind(y1, y2).")
    return [replace(deepcopy(whole), response=y, bound_with=response.arguments) for y in response.arguments]


def _require_bracketed(formula: Node) -> None:
    """A ~ binds more weakly than a +, so a bare formula takes what is added to it for a term."""
    for node in walk(formula):
        if isinstance(node, Call) and node.function in _ADDED:
            remedy = f"Put each formula in bf(), as in bf(y ~ x) + {node}."
            raise InputError(f"{node.function}() cannot be a term.", remedy)


@dataclass
class Responses:
    """Under "rescor" and "mecor", `correlated` says whether residuals and noisy predictors are correlated."""

    each: list[Specification] = field(default_factory=list)
    correlated: dict[str, bool] = field(default_factory=dict)

    def _set(self, name: str, value: Node | None) -> None:
        if name in self.correlated:
            raise InputError(f"The formula sets {name} twice.", "Keep one.")
        self.correlated[name] = flag(value, True)

    def _named(self, resp: str) -> Specification:
        by_name = {each.name: each for each in self.each}
        if resp not in by_name:
            remedy = suggest(resp, by_name, f"The responses before it are: {listed(list(by_name))}.")
            raise InputError(f"The formula has no response {resp}.", remedy)
        return by_name[resp]

    def _add_to(self, latest: list[Specification], node: Node, earlier: list[Specification]) -> None:
        """A family or a further formula is for the `latest` responses, unless it names its own."""
        if isinstance(node, Call) and (resp := dict(node.named).get("resp")):
            others = tuple(each for each in node.named if each[0] != "resp")
            return self._named(word(resp)).read(replace(node, named=others))
        if not is_call(node, *_ADDED) and any(each.family is None for each in earlier):
            remedy = f"Write bf(y ~ x, family = {node}), or give one family for all beside the formula."
            raise InputError(f"It is not clear which response has the family {node}.", remedy)
        for each in latest:
            each.read(node)
        return None

    def read(self, whole: Node) -> None:
        first, latest = len(self.each), list[Specification]()
        for node in operands(whole, "+"):
            if isinstance(node, Call) and node.function in ("(", "mvbf", "mvbrmsformula"):
                before = len(self.each)
                for each in node.arguments:
                    self.read(each)
                latest = self.each[before:]
                for name, value in node.settings("rescor").items():
                    self._set(name, value)
            elif isinstance(node, Call) and (setting := _CORRELATIONS.get(node.function)):
                self._set(setting, node.bind(setting, required=0).get(setting))
            elif latest and not is_call(node, *FORMULA_CALLS, "~"):
                self._add_to(latest, node, self.each[first : -len(latest)])
            else:
                if is_call(node, "~"):
                    _require_bracketed(node)
                (found := Specification()).read(node)
                self.each += (latest := _unbound(found))


def responses_of(formula: str) -> Responses:
    (found := Responses()).read(parse(formula, "formula"))
    if not found.each or any("mu" not in each.parts for each in found.each):
        raise InputError("The formula has no response.", "Start with one such as y ~ x.")
    names = [each.name for each in found.each]
    for name in names:
        if names.count(name) > 1:
            remedy = "Give each response once. Their names must differ in more than dots and underscores."
            raise InputError(f"Two responses are both named {name}.", remedy)
    if len(names) == 1 and "rescor" in found.correlated:
        raise InputError("set_rescor() is for models of several responses.", "Leave it out.")
    return found
