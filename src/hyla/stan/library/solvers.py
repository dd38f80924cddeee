"""Functions that take a user's function: ODEs, equations, integrals, `reduce_sum` and `map_rect`.

The algorithms are in `solvers.stan`, where the user's function is `callback_`, or with no derivatives,
`plain_callback_`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hyla.stan.context import Context
from hyla.stan.registry import OVERLOADS, Overload, define
from hyla.stan.signatures import parse_type, rule_for, split_list
from hyla.stan.slot import Slot
from hyla.stan.syntax import tree
from hyla.stan.types import VECTOR, Type
from hyla.stan.values import Value, converted, detached, scalar


@dataclass(frozen=True)
class Solver:
    """`arguments` follow the function, and may end in `...`, which stands for any that are passed on to it.

    The function takes `leading`: types that the solver supplies, or positions among `arguments`.
    """

    result: Type
    arguments: str
    callback_result: Type
    leading: tuple[Type | int, ...]
    lower: Callable[..., Value]
    passes_elements: bool = False

    @property
    def _fixed(self) -> list[str]:
        return [each for each in split_list(self.arguments) if each != "..."]

    @property
    def signature(self) -> str:
        return f"(function, {self.arguments})"

    @property
    def data_positions(self) -> list[int]:
        return [number for number, each in enumerate(self._fixed) if each.startswith("data ")]

    def takes(self, types: Sequence[Type]) -> bool:
        fixed = types[: len(self._fixed)] if self.arguments.endswith("...") else types
        return rule_for(f"real({', '.join(self._fixed).replace('data ', '')})")(fixed) is not None

    def passed(self, count: int) -> list[Type | int]:
        return [*self.leading, *range(len(self._fixed), count)]

    def as_passed(self, given: Type) -> Type:
        return given.array(-1) if self.passes_elements and given.dims else given

    @property
    def overload(self) -> Overload:
        return Overload(f"{self.result}{self.signature}", lambda types: None, self._lower)

    def _lower(self, call: Context, function: Value, *arguments: Value) -> Value:
        name, sources = function.function, self.passed(len(arguments))
        assert name and name.function
        callee, is_unnormalised = name.function, name.name.endswith(("_lupdf", "_lupmf"))
        inner = replace(call, drops_constants=is_unnormalised and call.drops_constants)

        def callback(is_differentiated: bool, *supplied: Value) -> Value:
            pending = iter(supplied)
            given = [
                replace(next(pending), is_autodiff=True) if isinstance(each, Type) else arguments[each]
                for each in sources
            ]
            # The older solvers hand an array where the newer ones hand a vector.
            pairs = zip(given, callee.arguments, strict=True)
            given = [
                replace(value, type=wanted.type) if value.type == VECTOR else value for value, wanted in pairs
            ]
            result = inner.expand(callee, *(given if is_differentiated else map(detached, given)))
            return replace(result, type=VECTOR) if result.shape else result

        return self.lower(replace(inner, callback=callback), callee, *arguments)


SOLVERS: defaultdict[str, list[Solver]] = defaultdict(list)


def _solver(
    names: str, result: str, arguments: str, callback: str, lower: Callable[..., Value], **more: bool
) -> None:
    """In the callback's signature, a number is the position of an argument that is passed on."""
    returns, _, listed = callback.removesuffix(")").partition("(")
    leading = tuple(int(each) if each.isdigit() else parse_type(each) for each in split_list(listed))
    for name in names.split():
        SOLVERS[name].append(
            Solver(parse_type(result), arguments, parse_type(returns), leading, lower, **more)
        )
        OVERLOADS[name].append(SOLVERS[name][-1].overload)


def _callback(is_differentiated: bool, call: Context, *arguments: Value) -> Value:
    assert call.callback
    return call.callback(is_differentiated, *arguments)


_CALLBACKS = "vector(real, vector); vector(vector); real(real, real)"
define("callback_", _CALLBACKS, partial(_callback, True))
define("plain_callback_", _CALLBACKS, partial(_callback, False))


def _ode(controls: slice | None, call: Context, function: tree.Function, start: Value, *rest: Value) -> Value:
    """`controls` finds the tolerances and the most steps among the arguments after the first."""
    is_stiff = "bdf" in call.name or "adjoint" in call.name
    defaults = (1e-10, 1e-10, 10**8) if is_stiff or "adams" in call.name else (1e-6, 1e-6, 10**6)
    given = rest[controls] if controls else defaults
    if "adjoint" in call.name:
        given = rest[2], call.invoke("min", rest[3]), rest[8]
    start = replace(converted(start, start.type.promoted), type=VECTOR)
    path = call.invoke("extrapolated_path_" if is_stiff else "dormand_prince_path_", start, *rest[:2], *given)
    return replace(path, type=call.result)


_TIMES, _LIMITS, _OLDER_DATA = (
    "real, array[] real",
    "data real, data real, int",
    "data array[] real, array[] int",
)
_ODES = "ode_rk45 ode_ckrk ode_adams ode_bdf"
_solver(_ODES, "array[] vector", f"vector, {_TIMES}, ...", "vector(real, vector)", partial(_ode, None))
_solver(
    " ".join(f"{name}_tol" for name in _ODES.split()),
    "array[] vector",
    f"vector, {_TIMES}, {_LIMITS}, ...",
    "vector(real, vector)",
    partial(_ode, slice(2, 5)),
)
_ADJOINT = f"vector, {_TIMES}, {'data real, data vector, ' * 2}{'data real, ' * 2}{'int, ' * 5}..."
_solver("ode_adjoint_tol_ctl", "array[] vector", _ADJOINT, "vector(real, vector)", partial(_ode, None))
_OLDER_ODES, _OLDER_ODE = (
    "integrate_ode_rk45 integrate_ode_adams integrate_ode_bdf",
    f"array[] real, {_TIMES}, array[] real, {_OLDER_DATA}",
)
_OLDER_RATES = "array[] real(real, array[] real, 3, 4, 5)"
_solver(f"{_OLDER_ODES} integrate_ode", "array[,] real", _OLDER_ODE, _OLDER_RATES, partial(_ode, None))
_solver(
    _OLDER_ODES,
    "array[,] real",
    f"{_OLDER_ODE}, data real, data real, data real",
    _OLDER_RATES,
    partial(_ode, slice(5, 8)),
)


def _root(
    controls: slice | None, call: Context, function: tree.Function, guess: Value, *rest: Value
) -> Value:
    return call.invoke("newton_root_", guess, *(rest[controls] if controls else (1e-6, 200)))


_solver("solve_newton solve_powell", "vector", "vector, ...", "vector(vector)", partial(_root, None))
_solver(
    "solve_newton_tol solve_powell_tol",
    "vector",
    f"vector, {_LIMITS}, ...",
    "vector(vector)",
    partial(_root, slice(1, 3)),
)
_OLDER_ROOTS, _OLDER_ROOT = "algebra_solver algebra_solver_newton", f"vector, vector, {_OLDER_DATA}"
_solver(_OLDER_ROOTS, "vector", _OLDER_ROOT, "vector(vector, 1, 2, 3)", partial(_root, None))
_solver(
    _OLDER_ROOTS,
    "vector",
    f"{_OLDER_ROOT}, data real, data real, data real",
    "vector(vector, 1, 2, 3)",
    partial(_root, slice(4, 6)),
)


def _integral(
    tolerance: int | None, call: Context, function: tree.Function, lower: Value, upper: Value, *rest: Value
) -> Value:
    return call.invoke(
        "double_exponential_integral_", lower, upper, 2.0**-26 if tolerance is None else rest[tolerance]
    )


_INTEGRAL, _INTEGRALS = (
    f"real, real, array[] real, {_OLDER_DATA}",
    "integrate_1d_double_exponential integrate_1d_gauss_kronrod",
)
_solver("integrate_1d", "real", _INTEGRAL, "real(real, real, 2, 3, 4)", partial(_integral, None))
_solver("integrate_1d", "real", f"{_INTEGRAL}, data real", "real(real, real, 2, 3, 4)", partial(_integral, 3))
_solver(_INTEGRALS, "real", "real, real, ...", "real(real, real)", partial(_integral, None))
_solver(
    " ".join(f"{name}_tol" for name in _INTEGRALS.split()),
    "real",
    f"real, real, {_LIMITS}, ...",
    "real(real, real)",
    partial(_integral, 0),
)


def _reduce_sum(call: Context, function: tree.Function, terms: Value, grain: Value, *shared: Value) -> Value:
    """In one slice: the cores are already busy with chains."""
    call.require(grain.scalar > 0, grain, "the grain size must be positive")
    total = call.code.variable(0.0)
    with call.code.when(terms.shape[0] > 0):
        call.code.add(total, call.expand(function, terms, scalar(1), scalar(terms.shape[0]), *shared).scalar)
    return scalar(total)


def _map_rect(call: Context, function: tree.Function, shared: Value, *per_job: Value) -> Value:
    code, joined = call.code, Slot(call.code, VECTOR)
    with code.loop(call.same_shape(*(replace(each, shape=each.shape[:1]) for each in per_job))[0]) as job:
        result = call.expand(function, shared, *(each.element(job) for each in per_job))
        longer = call.invoke("append_row", joined.value, result)  # in storage of its own
        joined.set(code, longer)
    return joined.value


_solver("reduce_sum reduce_sum_static", "real", "array[] T, int, ...", "real(0, int, int)", _reduce_sum)
_JOBS = "vector, array[] vector, data array[,] real, array[,] int"
_solver("map_rect", "vector", _JOBS, "vector(0, 1, 2, 3)", _map_rect, passes_elements=True)
