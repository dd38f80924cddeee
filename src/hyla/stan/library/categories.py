"""Distributions over categories, ordered or not, and over their probabilities."""

from collections.abc import Callable
from dataclasses import replace

from hyla.compiler.expression import INT, Expr, apply, equal, larger, real, select, smaller
from hyla.stan.context import NUMBER, Context
from hyla.stan.library.distribution import COUNT, POSITIVE, require_each
from hyla.stan.library.reductions import log_softmax, softmax, sum_over
from hyla.stan.library.scalars import (
    exp,
    expm1,
    lgamma,
    log,
    log1p_exp,
    log_mass_between,
    log_rising,
    logit,
    normal_tails,
    weigh,
)
from hyla.stan.library.variates import Variates
from hyla.stan.registry import function
from hyla.stan.types import VECTOR
from hyla.stan.values import Value, stored


def _over_rows(call: Context, term: Callable[..., Expr], *values: Value) -> Expr:
    """The sum of `term` over arrays of vectors. A single vector goes with every element of the others."""
    arrays = [value for value in values if value.type.dims and value.type.rank > value.type.dims]
    if not arrays:
        return term(*values)
    count = arrays[0].shape[0]
    for other in arrays[1:]:
        count = call.same_extent(count, other.shape[0], arrays[0].label.name, other.label.name)

    def row(i: Expr) -> Expr:
        return term(*(each.element(i) if any(each is array for array in arrays) else each for each in values))

    return call.code.looped_total([count], row)


@function("dirichlet_lpdf", "real(vectors, vectors)")
def _dirichlet(call: Context, thetas: Value, alphas: Value) -> Expr:
    def term(theta: Value, alpha: Value) -> Expr:
        shape = call.same_shape(theta, alpha)
        require_each(call, alpha, POSITIVE)
        call.invoke("require_simplex_", replace(theta, type=VECTOR))
        kernel = call.code.total(shape, lambda k: weigh(alpha.at(k) - 1, log(theta.at(k))))
        constant = lgamma(sum_over(call, alpha)) - sum_over(call, alpha, lgamma)
        return call.kept(kernel, theta, alpha) + call.kept(constant, alpha)

    return _over_rows(call, term, stored(call.code, thetas), stored(call.code, alphas))


@function("dirichlet_rng", "vector(vector)")
def _dirichlet_draw(call: Context, alpha: Value) -> Value:
    require_each(call, alpha, POSITIVE)
    logs = call.new(alpha.shape, stan_type=VECTOR)
    with call.code.loop(alpha.shape[0]) as k:
        call.code.set(logs.at(k), Variates(call).log_gamma(alpha.at(k)))
    return softmax(call, logs)


def _log_chances(call: Context, theta: Value) -> Value:
    """The log probabilities, from a simplex or, for the `_logit` forms, from log odds."""
    if "_logit" in call.name:
        return log_softmax(call, theta)
    theta = stored(call.code, theta)
    call.invoke("require_simplex_", replace(theta, type=VECTOR))
    return Value(VECTOR, theta.shape, lambda k: log(theta.at(k)))


def _require_category(call: Context, y: Value, count: Expr) -> Expr:
    """The category's position from 0."""
    need = f"{call.distribution} has the categories 1 to {NUMBER}"
    call.require((y.scalar >= 1) & (y.scalar <= count), y, need, count)
    return y.scalar - 1


@function("categorical_lpmf categorical_logit_lpmf", "real(ints, vector)")
def _categorical(call: Context, y: Value, theta: Value) -> Expr:
    logs, total = _log_chances(call, theta), call.code.variable(0.0)
    logs = stored(call.code, logs) if y.shape else logs
    with call.code.loops(y.shape) as index:
        call.code.add(total, logs.at(_require_category(call, y.element(*index), logs.shape[0])))
    return call.kept(total, theta)


def _category_drawn(call: Context, count: Expr, chance: Callable[[Expr], Expr]) -> Expr:
    code = call.code
    left, category = code.variable(Variates(call).uniform()), code.variable(1)
    with code.loop(count - 1) as k:
        code.add(left, -chance(k))
        code.add(category, apply("count", left > 0))
    return category


@function("categorical_rng categorical_logit_rng", "int(vector)")
def _categorical_draw(call: Context, theta: Value) -> Expr:
    logs = _log_chances(call, theta)
    return _category_drawn(call, logs.shape[0], lambda k: exp(logs.at(k)))


def _arrangements(call: Context, counts: Value) -> Expr:
    require_each(call, counts, COUNT)
    return lgamma(sum_over(call, counts) + 1) - sum_over(call, counts, lambda count: lgamma(count + 1))


@function("multinomial_lpmf multinomial_logit_lpmf", "real(array[] int, vector)")
def _multinomial(call: Context, counts: Value, theta: Value) -> Expr:
    shape, logs = call.same_shape(counts, theta), _log_chances(call, theta)
    kernel = call.code.total(shape, lambda k: weigh(counts.at(k), logs.at(k)))
    return call.kept(_arrangements(call, counts)) + call.kept(kernel, theta)


def _counts_drawn(call: Context, logs: Value, trials: Value) -> Value:
    """Each count is binomial, given those before it."""
    require_each(call, trials, COUNT)
    code, counts = call.code, call.new(logs.shape)
    left, mass = code.variable(trials.scalar), code.variable(1.0)
    with code.loop(logs.shape[0]) as k:
        chance = select((k < logs.shape[0] - 1) & (mass > 0), smaller(exp(logs.at(k)) / mass, 1.0), 1.0)
        code.set(counts.at(k), Variates(call).binomial(left, chance))
        code.add(left, -counts.at(k))
        code.add(mass, -exp(logs.at(k)))
    return counts


@function("multinomial_rng multinomial_logit_rng", "array[] int(vector, int)")
def _multinomial_draw(call: Context, theta: Value, trials: Value) -> Value:
    return _counts_drawn(call, _log_chances(call, theta), trials)


@function("dirichlet_multinomial_lpmf", "real(array[] int, vector)")
def _dirichlet_multinomial(call: Context, counts: Value, alpha: Value) -> Expr:
    shape, alpha = call.same_shape(counts, alpha), stored(call.code, alpha)
    require_each(call, alpha, POSITIVE)
    kernel = call.code.total(shape, lambda k: log_rising(alpha.at(k), real(counts.at(k))))
    kernel -= log_rising(sum_over(call, alpha), sum_over(call, counts))
    return call.kept(_arrangements(call, counts)) + call.kept(kernel, alpha)


@function("dirichlet_multinomial_rng", "array[] int(vector, int)")
def _dirichlet_multinomial_draw(call: Context, alpha: Value, trials: Value) -> Value:
    theta = _dirichlet_draw(call, alpha)
    return _counts_drawn(call, Value(VECTOR, theta.shape, lambda k: log(theta.at(k))), trials)


def _ordinal_log_chance(call: Context, y: Value, eta: Expr, cuts: Value) -> Expr:
    count = cuts.shape[0]
    k = _require_category(call, y, count + 1)
    lower_cut, upper_cut = cuts.at(larger(k - 1, 0)), cuts.at(smaller(k, count - 1))
    below, above = lower_cut - eta, upper_cut - eta
    if "probit" in call.name:
        at_below, at_above = normal_tails(below), normal_tails(above)
        right_of_below, left_of_above = at_below[1], at_above[0]
        between = log_mass_between(at_below, at_above, below > 0)
    else:
        right_of_below, left_of_above = -log1p_exp(below), -log1p_exp(-above)
        between = right_of_below + left_of_above + log(-expm1(lower_cut - upper_cut))
    return select(equal(k, 0), left_of_above, select(equal(k, count), right_of_below, between))


def _require_cuts(call: Context, cuts: Value) -> None:
    call.fail_unless(cuts.shape[0] > 0, f"{call.distribution} needs a cut point.", "Check the sizes.")
    call.invoke("require_ordered_", cuts)


@function("ordered_logistic_lpmf ordered_probit_lpmf", "real(ints, real|vector, vector|array[] vector)")
def _ordinal(call: Context, y: Value, eta: Value, cuts: Value) -> Expr:
    code, cuts = call.code, stored(call.code, cuts)
    rows = [y, eta, *([replace(cuts, shape=cuts.shape[:1])] if cuts.type.dims else [])]
    with code.loops(cuts.shape[:-1]) as index:
        _require_cuts(call, cuts.element(*index))
    total = code.variable(0.0)
    with code.loops(call.same_shape(*rows)) as index:
        own_y, own_cuts = y.element(*index[: len(y.shape)]), cuts.element(*index[: cuts.type.dims])
        code.add(total, _ordinal_log_chance(call, own_y, real(eta.broadcast(*index)), own_cuts))
    return call.kept(total, eta, cuts)


@function("ordered_logistic_rng ordered_probit_rng", "int(real, vector)")
def _ordinal_draw(call: Context, eta: Value, cuts: Value) -> Expr:
    _require_cuts(call, cuts)
    random = Variates(call)
    noise = random.normal() if "probit" in call.name else logit(random.uniform())
    latent = call.code.freeze(eta.scalar + noise)
    return 1 + call.code.total(cuts.shape, lambda k: apply("count", latent > cuts.at(k)), INT)
