"""The `_glm` densities. A product that feeds a density is fused with it anyway, so each is just that."""

from dataclasses import replace

from hyla.compiler.expression import Expr
from hyla.stan.context import Context
from hyla.stan.registry import define, function
from hyla.stan.values import Value

_LINEAR = "matrix|row_vector, real|vector, vector"


def _define_glm(name: str, signature: str, before: int = 1) -> None:
    """`before` arguments come ahead of the predictors, the intercept and the slopes."""
    plain_name = name.replace("_id_", "_").replace("_glm", "")

    def lower(call: Context, *arguments: Value) -> Value:
        x, intercept, slopes, *after = arguments[before:]
        linear_predictor = call.invoke("+", intercept, call.invoke("*", x, slopes))
        return call.invoke(plain_name, *arguments[:before], linear_predictor, *after)

    define(name, signature, lower)


_define_glm("normal_id_glm_lpdf", f"real(real|vector, {_LINEAR}, real|vector)")
_define_glm("bernoulli_logit_glm_lpmf", f"real(ints, {_LINEAR})")
_define_glm("binomial_logit_glm_lpmf", f"real(ints, ints, {_LINEAR})", before=2)
_define_glm("poisson_log_glm_lpmf", f"real(ints, {_LINEAR})")
_define_glm("neg_binomial_2_log_glm_lpmf", f"real(ints, {_LINEAR}, real)")
_define_glm("bernoulli_logit_glm_rng", "array[] int(matrix|row_vector, vector, vector)", before=0)


@function("ordered_logistic_glm_lpmf", "real(ints, matrix|row_vector, vector, vector)")
def _ordered_logistic(call: Context, y: Value, x: Value, slopes: Value, cuts: Value) -> Value:
    return call.invoke("ordered_logistic_lpmf", y, call.invoke("*", x, slopes), cuts)


@function("categorical_logit_glm_lpmf", "real(ints, matrix|row_vector, vector, matrix)")
def _categorical_logit(call: Context, y: Value, x: Value, intercepts: Value, slopes: Value) -> Expr:
    product, total = call.invoke("*", x, slopes), call.code.variable(0.0)
    rows = product.shape[:-1]
    with call.code.loops(call.same_shape(y, replace(x, shape=rows)) if rows else ()) as index:
        logits = call.invoke("+", intercepts, call.invoke("'", product.element(*index)))
        density = call.invoke("categorical_logit_lpmf", y.element(*index[: len(y.shape)]), logits)
        call.code.add(total, density.scalar)
    return total
