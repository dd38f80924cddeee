"""Functions that take a user's function: ODEs, equations, integrals, `reduce_sum` and `map_rect`.

The algorithms are in `solvers.stan`, where the user's function is `callback_`, or with no derivatives,
`plain_callback_`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hyla.stan.context import Context
from hyla.stan.registry import OVERLOADS, Lowering, Overload, define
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
    names: str, result: str, arguments: str, callback: str, lower: Lowering, passes_elements: bool = False
) -> None:
    """In the callback's signature, a number is the position of an argument that is passed on."""
    returns, _, listed = callback.removesuffix(")").partition("(")
    leading = tuple(int(each) if each.isdigit() else parse_type(each) for each in split_list(listed))
    solver = Solver(parse_type(result), arguments, parse_type(returns), leading, lower, passes_elements)
    for name in names.split():
        SOLVERS[name].append(solver)
        OVERLOADS[name].append(solver.overload)


def _solver_with_controls(names: str, result: str, arguments: str, callback: str, lower: Lowering) -> None:
    """Define solvers with their `_tol` forms, which take two tolerances and a limit before the `...`.

    An older solver has no `...`, and takes those three at the end, under the same name.
    """
    _solver(names, result, arguments, callback, partial(lower, None))
    fixed = arguments.removesuffix(", ...")
    if fixed == arguments:
        arguments += ", data real, data real, data real"
    else:
        names = " ".join(f"{name}_tol" for name in names.split())
        arguments = f"{fixed}, data real, data real, int, ..."
    _solver(names, result, arguments, callback, partial(lower, len(split_list(fixed))))


def _callback(is_differentiated: bool, call: Context, *arguments: Value) -> Value:
    assert call.callback
    return call.callback(is_differentiated, *arguments)


_CALLBACKS = "vector(real, vector); vector(vector); real(real, real)"
define("callback_", _CALLBACKS, partial(_callback, True))
define("plain_callback_", _CALLBACKS, partial(_callback, False))


def _ode(controls: int | None, call: Context, function: tree.Function, *arguments: Value) -> Value:
    """`controls` is the position of the tolerances and the step limit. The defaults are Stan's."""
    is_stiff = "bdf" in call.name or "adjoint" in call.name
    defaults = (1e-10, 1e-10, 10**8) if is_stiff or "adams" in call.name else (1e-6, 1e-6, 10**6)
    given = arguments[controls : controls + 3] if controls else defaults
    if "adjoint" in call.name:
        given = arguments[3], call.invoke("min", arguments[4]), arguments[9]
    start, first_time, times = arguments[:3]
    start = replace(converted(start, start.type.promoted), type=VECTOR)
    method = "extrapolated_path_" if is_stiff else "dormand_prince_path_"
    return replace(call.invoke(method, start, first_time, times, *given), type=call.result)


_OLDER_DATA = "data array[] real, array[] int"
_ODE, _RATES = "vector, real, array[] real", "vector(real, vector)"
_solver_with_controls("ode_rk45 ode_ckrk ode_adams ode_bdf", "array[] vector", f"{_ODE}, ...", _RATES, _ode)
_ADJOINT = f"{_ODE}, {'data real, data vector, ' * 2}{'data real, ' * 2}{'int, ' * 5}..."
_solver("ode_adjoint_tol_ctl", "array[] vector", _ADJOINT, _RATES, partial(_ode, None))
_OLDER_ODES = "integrate_ode_rk45 integrate_ode_adams integrate_ode_bdf"
_OLDER_ODE = f"array[] real, real, array[] real, array[] real, {_OLDER_DATA}"
_OLDER_RATES = "array[] real(real, array[] real, 3, 4, 5)"
_solver_with_controls(_OLDER_ODES, "array[,] real", _OLDER_ODE, _OLDER_RATES, _ode)
_solver("integrate_ode", "array[,] real", _OLDER_ODE, _OLDER_RATES, partial(_ode, None))


def _root(controls: int | None, call: Context, function: tree.Function, *arguments: Value) -> Value:
    """Of the three controls, only the function's tolerance and the step limit are used."""
    limits = arguments[controls + 1 : controls + 3] if controls else (1e-6, 200)
    return call.invoke("newton_root_", arguments[0], *limits)


_solver_with_controls("solve_newton solve_powell", "vector", "vector, ...", "vector(vector)", _root)
_OLDER_ROOTS, _OLDER_ROOT = "algebra_solver algebra_solver_newton", f"vector, vector, {_OLDER_DATA}"
_solver_with_controls(_OLDER_ROOTS, "vector", _OLDER_ROOT, "vector(vector, 1, 2, 3)", _root)


def _integral(controls: int | None, call: Context, function: tree.Function, *arguments: Value) -> Value:
    """As in Stan, the default tolerance is the square root of the machine's precision."""
    tolerance = arguments[controls] if controls else 2.0**-26
    return call.invoke("double_exponential_integral_", *arguments[:2], tolerance)


_INTEGRAL = f"real, real, array[] real, {_OLDER_DATA}"
_solver("integrate_1d", "real", _INTEGRAL, "real(real, real, 2, 3, 4)", partial(_integral, None))
_solver("integrate_1d", "real", f"{_INTEGRAL}, data real", "real(real, real, 2, 3, 4)", partial(_integral, 5))
_INTEGRALS = "integrate_1d_double_exponential integrate_1d_gauss_kronrod"
_solver_with_controls(_INTEGRALS, "real", "real, real, ...", "real(real, real)", _integral)


def _reduce_sum(call: Context, function: tree.Function, terms: Value, grain: Value, *shared: Value) -> Value:
    """The sum is taken in one slice, because the cores are already busy with chains."""
    call.require(grain.scalar > 0, grain, "the grain size must be positive")
    total = call.code.variable(0.0)
    with call.code.when(terms.shape[0] > 0):
        call.code.add(total, call.expand(function, terms, scalar(1), scalar(terms.shape[0]), *shared).scalar)
    return scalar(total)


def _map_rect(call: Context, function: tree.Function, shared: Value, *per_job: Value) -> Value:
    code, joined = call.code, Slot(call.code, VECTOR)
    with code.loop(call.same_shape(*(replace(each, shape=each.shape[:1]) for each in per_job))[0]) as job:
        result = call.expand(function, shared, *(each.element(job) for each in per_job))
        longer = call.invoke("append_row", joined.value, result)  # It has storage of its own.
        joined.set(code, longer)
    return joined.value


_solver("reduce_sum reduce_sum_static", "real", "array[] T, int, ...", "real(0, int, int)", _reduce_sum)
_JOBS = "vector, array[] vector, data array[,] real, array[,] int"
_solver("map_rect", "vector", _JOBS, "vector(0, 1, 2, 3)", _map_rect, passes_elements=True)
