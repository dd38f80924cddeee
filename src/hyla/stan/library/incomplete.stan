// The incomplete gamma and beta functions. Derivatives flow through the series themselves.
// A pair of tails is the logs of the probabilities to the left and to the right.
//
// Each is computed for the near tail: the one on the point's side of the mean. A gamma is a beta with one
// infinite shape, so both use the same three methods. These take `bx`, the far shape times x, which stays finite.

tuple(real, real) complemented_(real log_tail, int is_left) {
  real other = log1m_exp(fmin(log_tail, 0) + (is_nan(log_tail) ? log_tail : 0.0));
  return (is_left ? log_tail : other, is_left ? other : log_tail);
}

// The kernel over the tail, by the continued fraction of DiDonato and Morris (1992), summed by Steed's method.
// `gap` is a (1 - x) - b x. Given that, no term cancels when x is near 1 and a is huge.
real tail_fraction_(real inverse_a, real bx, real x, real gap) {
  real shrink = 1 / (1 + inverse_a);
  real total = (gap + 1) * shrink;
  real inverse = 0;
  real carried = 1;
  // A whole b ends the fraction, but not its derivative in b. So the stop is decided by a bound on the terms.
  real bound = 1;
  int m = 0;
  while (m == 0 || (bound > 1e-15 * total * inverse && m < 100000)) {
    m += 1;
    real grown = (1 + (m - 1) * inverse_a) * shrink;
    real factor = m * grown * (bx * inverse_a * shrink + grown * x);
    real numerator = factor * (bx - m * x);
    real denominator = m + m * ((bx - m * x) * inverse_a * shrink);
    shrink = 1 / (1 + (2 * m + 1) * inverse_a);
    denominator += (1 + m * inverse_a) * shrink * (gap + 1 + m * (2 - x));
    inverse = 1 / (denominator + numerator * inverse);
    real term = numerator * inverse * carried;
    total += term;
    carried = -term * inverse;
    bound = value_of_(bound * (factor * (abs(bx - m * x) + x / 2) * inverse) * inverse);
  }
  return total;
}

// Under a tiny shape the near tail is almost 1. This power series (DLMF 8.17.7) gives its log with the digits that
// the other tail needs. It leaves out the factor x^a tgamma(a + b) / tgamma(b).
real log_tail_series_(real a, real bx, real x) {
  real term = 1;
  real total = 0;
  for (n in 1:60) {
    term *= x - bx / n;
    total += term / (a + n);
  }
  real euler = 0.5772156649015329;
  return log1p(a * total) + a * (euler - a * square(pi()) / 12);
}

// Under huge shapes the fraction is slow near the mean. There the tail is that of Barndorff-Nielsen's normal
// score r*, with an error of the order of shape^-1.5. It is expanded in z, the distance from the mean in SDs, so
// that it has no 0 / 0. `p` and `q` are sqrt(a b / (a + b)) over a and over b.
real log_central_tail_(real z, real p, real q, int is_left) {
  real slope = z * (p * p - p * q + q * q) / 2 - (p - q) * (2.0 / 3 + 0.4 * square(z) * (p * p + q * q));
  real stretch = sqrt(1 + z * slope);
  real score = z * stretch - slope * (1 - z * slope / 2) / (2 * stretch);
  return log(Phi(is_left ? score : -score));
}

// The tails of a gamma distribution with shape a and rate 1.
tuple(real, real) gamma_tails_(real a, real x) {
  int is_left = x < a + 1;
  real log_tail;
  if (is_inf(x)) log_tail = negative_infinity();
  else if (a > 1e7 && abs(x - a) < 4 * sqrt(a)) log_tail = log_central_tail_((x - a) / sqrt(a), inv_sqrt(a), 0, is_left);
  else if (a < 3e-5 && is_left) log_tail = a * log(x) + log_tail_series_(a, x, 0);
  else {
    real fraction = tail_fraction_(is_left ? 1 / a : 0.0, is_left ? x : a, is_left ? 0.0 : 1.0, is_left ? a - x : x - a);
    log_tail = log_gamma_kernel_(a, x) - log(fraction);
  }
  return complemented_(log_tail, is_left);
}

// The tails of a beta distribution, at the point with these logs of x and of 1 - x.
tuple(real, real) beta_tails_(real first, real second, real log_point, real log_complement) {
  real below_mean = first * exp(log_complement) - second * exp(log_point);
  int is_left = below_mean > exp(log_point) - exp(log_complement);
  real a = is_left ? first : second;
  real b = is_left ? second : first;
  real log_x = is_left ? log_point : log_complement;
  real log_rest = is_left ? log_complement : log_point;
  real x = exp(log_x);
  real gap = is_left ? below_mean : -below_mean;
  real spread = inv_sqrt(1 / a + 1 / b);
  real log_tail;
  if (a > 1e7 && b > 1e7 && abs(gap) < 4 * spread) log_tail = log_central_tail_(-gap / spread, spread / a, spread / b, 1);
  else if (a < 3e-5) log_tail = a * (log_x + digamma(b + 1 + a / 2)) - log1p(a / b) + log_tail_series_(a, b * x, x);
  else log_tail = log_beta_kernel_(a, b, log_x, log_rest) - log(tail_fraction_(1 / a, b * x, x, gap));
  return complemented_(log_tail, is_left);
}

tuple(real, real) student_tails_(real z, real nu) {
  real log_tail;
  if (square(z) < 1e-18 * fmin(nu, 1)) {
    log_tail = log(0.5 - (z < 0 ? -z : z) * exp(student_t_lpdf(0 | nu, 0, 1)));
  } else {
    real odds = 2 * log(abs(z)) - log(nu);
    log_tail = beta_tails_(nu / 2, 0.5, -log1p_exp(odds), -log1p_exp(-odds)).1 - log(2);
  }
  return complemented_(log_tail, z < 0);
}

// A small right tail of a beta negative binomial, over the mass of its first count. The masses fall only as a
// power. But raising the count and a in turn takes known parts off the tail (Cook 2005), which fall geometrically.
// The result is NaN if they have not done so in time.
real beta_negative_binomial_tail_(real first, real r, real a, real b) {
  real part = first;
  real total = 0;
  int k = 0;
  while (part > 1e-17 * total * fmin(first, a + k) && k < 1000000) {
    real n = first + k;
    total += part / n;
    part *= (b + n) / (a + k + r + b + n) * (r + n) / n;
    total += part / (a + k);
    part *= (a + k + r) / (a + k + r + b + n + 1) * (a + k + b) / (a + k);
    k += 1;
  }
  return k < 1000000 ? total : not_a_number();
}

real gamma_p_(real a, real x) {
  if (!(a > 0 && x >= 0)) reject("the arguments ", a, " and ", x, " must be positive");
  return exp(gamma_tails_(a, x).1);
}

real gamma_q_(real a, real x) {
  if (!(a > 0 && x >= 0)) reject("the arguments ", a, " and ", x, " must be positive");
  return exp(gamma_tails_(a, x).2);
}

real inc_beta(real a, real b, real x) {
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1)) reject("the arguments ", a, ", ", b, " and ", x, " are out of range");
  return exp(beta_tails_(a, b, log(x), log1m(x)).1);
}

// The log odds of a beta's quantile: bisection, then one Newton step, which carries the derivative.
real beta_quantile_odds_(real a, real b, real p) {
  real low = -1e3 / fmin(value_of_(a), 1);
  real high = 1e3 / fmin(value_of_(b), 1);
  real odds = 0;
  real miss = 0;
  for (round in 1:70) {
    odds = (low + high) / 2;
    tuple(real, real) tails = beta_tails_(a, b, log_inv_logit(odds), log1m_inv_logit(odds));
    miss = p < 0.5 ? exp(tails.1) - p : 1 - p - exp(tails.2);
    if (miss < 0) low = odds;
    else high = odds;
  }
  return odds - miss / value_of_(exp(log_beta_kernel_(a, b, log_inv_logit(odds), log1m_inv_logit(odds))));
}

real inv_inc_beta(real a, real b, real p) {
  if (!(a > 0 && b > 0 && p >= 0 && p <= 1)) reject("the arguments ", a, ", ", b, " and ", p, " are out of range");
  return p == 0 || p == 1 ? p : inv_logit(beta_quantile_odds_(a, b, p));
}

real student_t_qf_(real p, real nu, real mu, real sigma) {
  if (!(nu > 0 && sigma > 0 && p >= 0 && p <= 1)) reject("an argument is out of range");
  if (p == 0 || p == 1) return (p - 0.5) * positive_infinity();
  if (p == 0.5) return mu + sigma * (p - 0.5) / exp(student_t_lpdf(0 | nu, 0, 1));
  return mu + (p < 0.5 ? -sigma : sigma) * sqrt(nu) * exp(-beta_quantile_odds_(nu / 2, 0.5, 2 * fmin(p, 1 - p)) / 2);
}
