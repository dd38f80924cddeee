"""The vectorised forms of the multivariate normal and t, whose densities are in `multivariate.stan`."""

from dataclasses import replace
from functools import partial

from hyla.compiler.expression import Expr, expr
from hyla.stan.context import Context
from hyla.stan.registry import define
from hyla.stan.types import MATRIX, VECTOR
from hyla.stan.values import Value


def _as_columns(call: Context, *values: Value) -> list[Value]:
    """Vectors, or arrays of them, as matrices with equally many columns."""
    arrays = [replace(value, shape=value.shape[:1]) for value in values if value.type.dims]
    count = call.same_shape(*arrays)[0] if arrays else expr(1)

    def columns(value: Value) -> Value:
        def at(i: Expr, j: Expr) -> Expr:
            return value.at(j, i) if value.type.dims else value.at(i)

        return replace(value, type=MATRIX, shape=(value.shape[-1], count), at=at)

    return list(map(columns, values))


def _factor(call: Context, name: str, matrix: Value) -> Value:
    return matrix if name.endswith("cholesky") else call.invoke("cholesky_decompose", matrix)


def _density(name: str, call: Context, y: Value, *parameters: Value) -> Value:
    *nu, mu, matrix = parameters
    y, mu = _as_columns(call, y, mu)
    call.same_shape(y, mu)
    residuals = replace(call.invoke("-", y, mu), label=y.label)
    if name == "multi_normal_prec":
        return call.invoke("precision_density_", residuals, matrix)
    density = "multi_t_density_" if nu else "multi_normal_density_"
    return call.invoke(density, residuals, *nu, _factor(call, name, matrix))


def _draws(name: str, call: Context, *parameters: Value) -> Value:
    *nu, mu, matrix = parameters
    [centres] = _as_columns(call, mu)
    drawn = call.invoke("multi_t__rng", nu[0] if nu else float("inf"), centres, _factor(call, name, matrix))
    if mu.type.dims:
        return Value(VECTOR.array(), drawn.shape[::-1], lambda j, i: drawn.at(i, j))
    return Value(VECTOR, drawn.shape[:1], lambda i: drawn.at(i, expr(0)))


for _form in ("normal", "normal_cholesky", "normal_prec", "student_t", "student_t_cholesky"):
    _name = f"multi_{_form}"
    _nu = "real, " if "student" in _name else ""
    define(f"{_name}_lpdf", f"real(vectors, {_nu}vectors, matrix)", partial(_density, _name))
    if not _name.endswith("prec"):
        define(f"{_name}_rng", f"vector({_nu}vector|row_vector, matrix)", partial(_draws, _name))
        define(f"{_name}_rng", f"array[] vector({_nu}array[] V, matrix)", partial(_draws, _name))
