"""The types of expressions, and the function that each call means."""

from collections import ChainMap
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from hyla.core.errors import InputError, suggest
from hyla.stan.library import NOT_SUPPORTED, OVERLOADS
from hyla.stan.library.solvers import SOLVERS
from hyla.stan.registry import Overload
from hyla.stan.syntax import tree
from hyla.stan.syntax.tokens import Place
from hyla.stan.types import (
    FUNCTION,
    INT,
    MATRIX,
    REAL,
    ROW_VECTOR,
    VOID,
    Type,
    common_type,
    promotions,
    total_promotions,
)

DENSITIES = ("_lpdf", "_lupdf", "_lpmf", "_lupmf")
CONDITIONED = (*DENSITIES, "_cdf", "_lcdf", "_lccdf")

# A call with each suffix may stand in these blocks, and in functions with these suffixes.
_ALLOWED = {
    "_rng": ("transformed data", "generated quantities", "_rng"),
    "_lp": ("transformed parameters", "model", "_lp"),
    "_jacobian": ("transformed parameters", "_jacobian"),
    "_lupdf": ("model", "_lpdf", "_lpmf"),
    "_lupmf": ("model", "_lpdf", "_lpmf"),
}
OLDER_SUFFIXES = {"_ccdf_log": ["_lccdf"], "_cdf_log": ["_lcdf"], "_log": ["_lpdf", "_lpmf"]}
_OLDER_NAMES = {
    "fabs": "abs",
    "get_lp": "target",
    "multiply_log": "lmultiply",
    "binomial_coefficient_log": "lchoose",
    "cov_exp_quad": "gp_exp_quad_cov",
}
_MOST_SIGNATURES_SHOWN = 6
_MOST_DIMENSIONS = 30  # With chains and draws this makes 32, the most that all of NumPy's functions take.


class _Match(NamedTuple):
    """A function that accepts a call's arguments, once so many ints are promoted to reals."""

    promotions: int
    result: Type
    callee: tree.Function | Overload


def normalised(name: str) -> str:
    return name[:-4] + name[-3:] if name.endswith(("_lupdf", "_lupmf")) else name


def check_rank(found: Type, place: Place) -> None:
    if found.deepest_rank > _MOST_DIMENSIONS:
        raise place.error(f"This has more than {_MOST_DIMENSIONS} dimensions.", "Join some of them into one.")


def _listed(types: Sequence[Type]) -> str:
    return f"({', '.join(map(str, types))})"


class ExpressionChecker:
    def __init__(self, program: tree.Program, is_library: bool) -> None:
        self.is_library = is_library
        self.program = program
        self.scope: ChainMap[str, tree.Symbol] = ChainMap()
        self.functions: dict[str, list[tree.Function]] = {}
        self.block = ""
        self.function: tree.Function | None = None

    def older(self, form: str, node: tree.Node) -> None:
        self.program.older_syntax.setdefault(form, node.place)

    def allow_only_in(self, places: Sequence[str], what: str, node: tree.Node) -> None:
        blocks = [place for place in places if not place.startswith("_")]
        suffixes = tuple(place for place in places if place.startswith("_"))
        is_allowed = self.function.name.endswith(suffixes) if self.function else self.block in blocks
        if not (is_allowed or self.is_library):
            here = f"the function {self.function.name}" if self.function else f"the {self.block} block"
            remedy = f"It belongs in {' or '.join(blocks)}, or a function whose name ends in {suffixes[0]}."
            raise node.place.error(f"{what} is not allowed in {here}.", remedy)

    def expect(self, node: tree.Expression, wanted: Type, what: str) -> None:
        found = self.value(node)
        if promotions(found, wanted) is None:
            remedy = f"Give a value of type {wanted}."
            if wanted == INT and found == REAL:
                remedy = "Use an int variable, and %/% to divide integers."
            raise node.place.error(f"{what} must be of type {wanted}, but this is {found}.", remedy)

    def condition(self, node: tree.Expression) -> None:
        if self.value(node) == REAL:
            self.older("a real as a condition", node)
        elif node.type != INT:
            cause = f"A condition must be of type int, but this is {node.type}."
            raise node.place.error(cause, "Compare two scalars, as in x[n] > 0.")

    def value(self, node: tree.Expression) -> Type:
        """The type of an expression that has to give a value."""
        found = self.expression(node)
        if found == FUNCTION:
            raise node.place.error(f"'{node.text}' is a function, not a variable.", "Call it, with brackets.")
        if found == VOID:
            raise node.place.error("This function returns nothing.", "Call it as a statement of its own.")
        return found

    def expression(self, node: tree.Expression) -> Type:
        node.type = self._type_of(node)
        check_rank(node.type, node.place)
        if isinstance(node, tree.Name):
            node.is_data = not node.symbol or node.symbol.is_data or self.block == "generated quantities"
        else:
            parts = (child for child in node.children() if isinstance(child, tree.Expression))
            is_target = tree.is_call(node, "target")
            node.is_data = not node.type.has_reals or (all(part.is_data for part in parts) and not is_target)
        return node.type

    def _type_of(self, node: tree.Expression) -> Type:
        match node:
            case tree.Number(value=value):
                return INT if isinstance(value, int) else REAL
            case tree.Name():
                return self._name(node)
            case tree.Call():
                return self._call(node)
            case tree.Logical():
                self.condition(node.left)
                self.condition(node.right)
                return INT
            case tree.Conditional():
                self.expect(node.condition, INT, "The condition of ?:")
                return self._common([node.if_true, node.if_false], "The two results of ?:")
            case tree.Indexed():
                return self._indexed(node)
            case tree.Projection():
                base = self.value(node.base)
                if base.dims or not 1 <= node.position <= len(base.parts):
                    remedy = "Only a tuple has parts, numbered from 1."
                    raise node.place.error(f"A value of type {base} has no part {node.position}.", remedy)
                return base.parts[node.position - 1]
            case tree.Collection():
                return self._collection(node)
        return VOID

    def _name(self, node: tree.Name) -> Type:
        node.symbol = self.scope.get(node.name)
        if node.symbol:
            return node.symbol.type
        if normalised(node.name) in self.functions:
            return FUNCTION
        remedy = "Declare it before its first use, in this block or an earlier one."
        if node.name in OVERLOADS and OVERLOADS[node.name][0].signature.endswith("()"):
            remedy = f"The constant is written {node.name}()."
        raise node.place.error(f"'{node.name}' is not declared.", suggest(node.name, self.scope, remedy))

    def _common(self, nodes: list[tree.Expression], what: str) -> Type:
        def join(so_far: Type, node: tree.Expression) -> Type:
            if joint := common_type(so_far, self.value(node)):
                return joint
            cause = f"{what} must have one type, but they have {so_far} and {node.type}."
            raise node.place.error(cause, "Convert one of them.")

        return reduce(join, nodes[1:], self.value(nodes[0]))

    def _collection(self, node: tree.Collection) -> Type:
        if node.bracket == "(":
            return Type("tuple", 0, tuple(map(self.value, node.elements)))
        if node.bracket == "{":
            return self._common(node.elements, "The elements of an array").array()
        element = self._common(node.elements, "The elements in [ ]") if node.elements else REAL
        if not (element.is_scalar or element == ROW_VECTOR):
            cause = f"[ ] takes scalars or row vectors, but these are of type {element}."
            raise node.place.error(cause, "Use { } to make an array.")
        return MATRIX if element == ROW_VECTOR else ROW_VECTOR

    def _indexed(self, node: tree.Indexed) -> Type:
        base = self.value(node.base)
        if len(node.indices) > base.rank:
            cause = f"'{node.base.text}' is of type {base}, so it cannot take {len(node.indices)} "
            remedy = f"Give at most {base.rank}." if base.rank else "Declare it as a vector or an array."
            raise node.place.error(cause + ("index." if len(node.indices) == 1 else "indices."), remedy)
        for index in node.indices:
            if isinstance(index, tree.Range):
                for end in filter(None, (index.lower, index.upper)):
                    self.expect(end, INT, "The end of a range")
            elif self.value(index) not in (INT, INT.array()):
                cause = f"An index must be of type int or array[] int, but this is {index.type}."
                raise index.place.error(cause, "Declare it with int, as in array[N] int group.")
        return base.indexed([isinstance(index, tree.Range) or index.type != INT for index in node.indices])

    def exists(self, name: str) -> bool:
        is_public = self.is_library or not name.endswith(("_", "__rng"))
        return normalised(name) in self.functions or (normalised(name) in OVERLOADS and is_public)

    def _modernise(self, node: tree.Call) -> None:
        if self.exists(node.name):
            return
        newer = [_OLDER_NAMES.get(node.name, "")]
        for old in filter(node.name.endswith, OLDER_SUFFIXES):
            newer += [node.name.removesuffix(old) + suffix for suffix in OLDER_SUFFIXES[old]]
        if name := next(filter(self.exists, newer), None):
            self.older(f"names such as {node.name}" if name.endswith(CONDITIONED) else node.name, node)
            node.name, node.has_bar = name, name.endswith(CONDITIONED)

    def unknown(self, node: tree.Call, what: str, choices: Sequence[str]) -> InputError:
        for words, feature in NOT_SUPPORTED.items():
            if normalised(node.name).removesuffix("_lpmf") in words.split():
                return node.place.unsupported(f"{feature} ({node.name})")
        if node.name in self.scope:
            return node.place.error(f"'{node.name}' is a variable, not a {what}.", "Index it with [ ].")
        remedy = "Check its name in the list of functions (docs/stan-functions.md)."
        return node.place.error(f"Hyla has no {what} '{node.name}'.", suggest(node.name, choices, remedy))

    def _call(self, node: tree.Call) -> Type:
        self._modernise(node)
        if not self.exists(node.name) or (node.name in self.scope and node.name in self.functions):
            raise self.unknown(node, "function", list(filter(self.exists, [*self.functions, *OVERLOADS])))
        for suffix, places in _ALLOWED.items():
            if node.name.endswith(suffix):
                self.allow_only_in(places, f"A call of {node.name}", node)
        if node.name == "target":
            self.allow_only_in(_ALLOWED["_lp"], "target()", node)
        if node.has_bar and not node.name.endswith(CONDITIONED):
            raise node.place.error(f"{node.name} takes no '|'.", "Put a comma after its first argument.")
        if node.name.endswith(CONDITIONED) and not node.has_bar and len(node.arguments) > 1:
            if not node.name.endswith("_cdf"):
                remedy = f"The form is {node.name}(y | ...)."
                raise node.place.error(f"{node.name} needs a '|' after its first argument.", remedy)
            self.older("a comma after the first argument of a CDF", node)
        if node.name in SOLVERS and node.name not in self.functions:
            return self._higher_order(node)
        for argument in node.arguments:
            self.expression(argument)
        return self.resolve(node)

    def _require_data(self, argument: tree.Expression, name: str, role: str) -> None:
        if not argument.is_data:
            cause = f"{name} needs data for {role}, but this may depend on a parameter."
            raise argument.place.error(cause, "Compute it in transformed data.")

    def _higher_order(self, node: tree.Call) -> Type:
        """The first argument names a user function, whose arguments depend on the others."""
        passed, *arguments = node.arguments or [node]
        if not (isinstance(passed, tree.Name) and normalised(passed.name) in self.functions):
            cause = f"The first argument of {node.name} must be the name of a function."
            raise passed.place.error(cause, "Define it in the functions block.")
        is_refused_density = passed.name.endswith(DENSITIES) and "reduce_sum" not in node.name
        if is_refused_density or passed.name.endswith(("_rng", "_lp", "_jacobian")):
            cause = f"{node.name} cannot call {passed.name}."
            raise passed.place.error(cause, "Give a function with no such suffix.")
        if passed.name.endswith(("_lupdf", "_lupmf")):
            self.allow_only_in(_ALLOWED["_lupdf"], passed.name, passed)
        passed.type, passed.is_data, types = FUNCTION, False, [self.value(argument) for argument in arguments]
        solver = next((each for each in SOLVERS[node.name] if each.takes(types)), None)
        if solver is None:
            forms = " or ".join(each.signature for each in SOLVERS[node.name])
            cause = f"{node.name} cannot take a function and {_listed(types)}."
            raise node.place.error(cause, f"It takes {forms}.")
        for number in solver.data_positions:
            self._require_data(arguments[number], node.name, f"argument {number + 2}")

        sources = solver.passed(len(arguments))
        given = [each if isinstance(each, Type) else solver.as_passed(types[each]) for each in sources]
        matches = self._matches(normalised(passed.name), given)
        matches = [each for each in matches if each.result == solver.callback_result]
        best = [each.callee for each in matches if each.promotions == matches[0].promotions]
        if len(best) != 1 or not isinstance(callback := best[0], tree.Function):
            remedy = f"Declare one function {solver.callback_result} {passed.name}{_listed(given)}."
            raise passed.place.error(f"{passed.name} does not have the form that {node.name} needs.", remedy)
        passed.function, node.callee = callback, solver.overload
        for source, wanted in zip(sources, callback.arguments, strict=True):
            if wanted.is_data and wanted.type.has_reals:
                argument = passed if isinstance(source, Type) else arguments[source]
                self._require_data(argument, passed.name, f"'{wanted.name}'")
        return solver.result

    def _matches(self, name: str, arguments: Sequence[Type]) -> list[_Match]:
        """The overloads that take these types, the best first."""
        matches = []
        for function in self.functions.get(name, []):
            cost = total_promotions(arguments, [each.type for each in function.arguments])
            if cost is not None:
                matches.append(_Match(cost, function.returns, function))
        for overload in OVERLOADS.get(name, []) if self.is_library or not name.endswith("_") else ():
            if fit := overload.rule(arguments):
                matches.append(_Match(*fit, overload))
        return sorted(matches, key=lambda match: match.promotions)

    def resolve(self, node: tree.Call) -> Type:
        """Choose the overload for a call whose arguments have their types."""
        name, types = normalised(node.name), [argument.type for argument in node.arguments]
        matches = self._matches(name, types)
        if not matches:
            raise self._mismatch(node, types)
        cost, node.type, node.callee = matches[0]
        if isinstance(node.callee, tree.Function):
            if (
                len(matches) > 1
                and matches[1].promotions == cost
                and isinstance(matches[1].callee, tree.Function)
            ):
                cause = f"More than one {name} fits {_listed(types)} equally well."
                raise node.place.error(cause, "Give the arguments the exact types of one of them.")
            for argument, wanted in zip(node.arguments, node.callee.arguments, strict=True):
                if wanted.is_data:
                    self._require_data(argument, name, f"'{wanted.name}'")
        return node.type

    def _mismatch(self, node: tree.Call, types: list[Type]) -> InputError:
        name = normalised(node.name)
        if not name.isidentifier():
            remedy = "Check the types: vectors and matrices have arithmetic, arrays do not (see to_vector)."
            if name in ("*", "/", "^") and self._matches(f".{name}", types):
                remedy = f"Use .{name} to work element by element."
            return node.place.error(f"The operator {name} does not apply to {_listed(types)}.", remedy)
        forms = [_listed([each.type for each in f.arguments]) for f in self.functions.get(name, [])]
        forms += [each.signature[each.signature.rindex("(") :] for each in OVERLOADS.get(name, [])]
        shown = " or ".join(forms[:_MOST_SIGNATURES_SHOWN])
        if len(forms) > _MOST_SIGNATURES_SHOWN:
            shown += " or others"
        return node.place.error(f"{name} cannot take {_listed(types)}.", f"It takes {shown}.")
