"""The part of the library that is written in Stan, in the `.stan` files here.

Such a function is expanded and differentiated like a user's own, and is parsed only when first called. A
name that ends in an underscore is for the library alone. So are these built-in functions:

- `value_of_(x)` is `x` with no derivative. `change_in_(x)` is zero, with the derivative of `x`. Together they
  let an algorithm run on plain values, and then attach a derivative that is known in closed form.
- `kept_(term, a, b, ...)` is a term of a density, which `~` drops if none of `a`, `b`, ... varies.
"""

import re
from dataclasses import replace
from functools import partial
from importlib.resources import files

from hyla.compiler.expression import Expr, equal, expr, real
from hyla.stan.context import Context
from hyla.stan.registry import OVERLOADS, LibrarySource, define
from hyla.stan.signatures import split_list
from hyla.stan.slot import Slot
from hyla.stan.types import REAL
from hyla.stan.values import Value, copy, detached

_FUNCTION = re.compile(r"^(\w[^{}\n]*?) (\w+)\(([^{}]*)\) \{$.*?^\}", re.MULTILINE | re.DOTALL)


def _expand(source: LibrarySource, call: Context, *arguments: Value) -> Value:
    return call.expand(source, *arguments)


def _register(file: str) -> set[str]:
    names = set()
    for found in _FUNCTION.finditer(files(__package__).joinpath(file).read_text(encoding="utf-8")):
        returns, name, arguments = found.groups()
        listed = ", ".join(argument.rpartition(" ")[0] for argument in split_list(arguments))
        define(name, f"{returns}({listed})", partial(_expand, LibrarySource(found[0], file)))
        names.add(name)
    return names


def _change_in(call: Context, x: Value) -> Value:
    fixed = detached(x)
    return replace(x, at=lambda *index: x.at(*index) - fixed.at(*index))


def _kept(call: Context, term: Value, *held: Value) -> Expr:
    return call.kept(real(term.scalar), *held)


define("value_of_", "T(T)", lambda call, x: detached(x))
define("change_in_", "N(N)", _change_in)
define("kept_", "real(real, ...)", _kept, rule=lambda types: (0, REAL))


def _over_arrays(name: str, call: Context, x: Value, *sizes: Value) -> Value:
    """A transform of one vector or matrix, applied to each element of an array."""
    code = call.code
    slot = Slot(code, call.result)
    with code.loops(x.shape[: x.type.dims]) as index:
        element = call.invoke(name, x.element(*index), *sizes)
        with code.when(equal(sum(index, expr(0)), 0)):
            slot.resize(code, x.shape[: x.type.dims] + element.shape)
        copy(code, replace(slot.value.element(*index), shape=element.shape), element)
    return slot.value


def _without_jacobian(name: str, call: Context, *arguments: Value) -> Value:
    return replace(call, jacobian=None).invoke(name, *arguments)


def _register_forms_of(name: str) -> None:
    """`foo_constrain` is `foo_jacobian` with nothing added, and every form also takes an array."""
    for overload in list(OVERLOADS[name]):
        returns, _, listed = overload.signature.partition("(")
        for commas in ("," * count for count in range(7)):
            define(name, f"array[{commas}] {returns}(array[{commas}] {listed}", partial(_over_arrays, name))
    for overload in OVERLOADS[name] if name.endswith("_jacobian") else ():
        define(name.replace("_jacobian", "_constrain"), overload.signature, partial(_without_jacobian, name))


for _name in ("softmax", "log_softmax"):
    define(_name, "array[] V(array[] V)", partial(_over_arrays, _name))

for _file in sorted(each.name for each in files(__package__).iterdir() if each.name.endswith(".stan")):
    for _name in sorted(_register(_file)):
        if _name.endswith(("_jacobian", "_unconstrain")):
            _register_forms_of(_name)
