"""The `_glm` densities. A product that feeds a density is fused with it anyway, so each is just that."""

from dataclasses import replace
from functools import partial

from hyla.compiler.expression import Expr
from hyla.stan.context import Context
from hyla.stan.registry import define, function
from hyla.stan.values import Value

_LINEAR = "matrix|row_vector, real|vector, vector"


def _predictor(call: Context, x: Value, intercept: Value, slopes: Value) -> Value:
    return call.invoke("+", intercept, call.invoke("*", x, slopes))


def _density(name: str, before: int, call: Context, *arguments: Value) -> Value:
    """`before` arguments come ahead of the predictors, the intercept and the slopes."""
    return call.invoke(
        name, *arguments[:before], _predictor(call, *arguments[before : before + 3]), *arguments[before + 3 :]
    )


define(
    "normal_id_glm_lpdf", f"real(real|vector, {_LINEAR}, real|vector)", partial(_density, "normal_lpdf", 1)
)
define("bernoulli_logit_glm_lpmf", f"real(ints, {_LINEAR})", partial(_density, "bernoulli_logit_lpmf", 1))
define("binomial_logit_glm_lpmf", f"real(ints, ints, {_LINEAR})", partial(_density, "binomial_logit_lpmf", 2))
define("poisson_log_glm_lpmf", f"real(ints, {_LINEAR})", partial(_density, "poisson_log_lpmf", 1))
define(
    "neg_binomial_2_log_glm_lpmf",
    f"real(ints, {_LINEAR}, real)",
    partial(_density, "neg_binomial_2_log_lpmf", 1),
)
define(
    "bernoulli_logit_glm_rng",
    "array[] int(matrix|row_vector, vector, vector)",
    partial(_density, "bernoulli_logit_rng", 0),
)


@function("ordered_logistic_glm_lpmf", "real(ints, matrix|row_vector, vector, vector)")
def _ordered_logistic(call: Context, y: Value, x: Value, slopes: Value, cuts: Value) -> Value:
    return call.invoke("ordered_logistic_lpmf", y, call.invoke("*", x, slopes), cuts)


@function("categorical_logit_glm_lpmf", "real(ints, matrix|row_vector, vector, matrix)")
def _categorical_logit(call: Context, y: Value, x: Value, intercepts: Value, slopes: Value) -> Expr:
    product, total = call.invoke("*", x, slopes), call.code.variable(0.0)
    rows = product.shape[:-1]
    with call.code.loops(call.same_shape(y, replace(x, shape=rows)) if rows else ()) as index:
        logits = call.invoke("+", intercepts, call.invoke("'", product.element(*index)))
        call.code.add(
            total, call.invoke("categorical_logit_lpmf", y.element(*index[: len(y.shape)]), logits).scalar
        )
    return total
