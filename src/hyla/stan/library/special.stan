// Special functions that need a loop. Derivatives flow through the series themselves.
// A pair of tails is the logs of the probabilities to the left and to the right.

tuple(real, real) complemented_(real log_tail, int is_left) {
  real other = log1m_exp(fmin(log_tail, 0) + (is_nan(log_tail) ? log_tail : 0.0));
  return (is_left ? log_tail : other, is_left ? other : log_tail);
}

// Continued fractions are summed from the bottom, twice as deep each time until two agree. Stopping where
// a term vanishes, as it does at a whole shape, would lose part of the derivative in that shape.
real gamma_fraction_(real a, real x, int depth) {
  real f = x + 2 * depth + 1 - a;
  for (back in 1:depth) {
    int k = depth + 1 - back;
    f = x + 2 * k - 1 - a - k * (k - a) / f;
  }
  return f;
}

real beta_fraction_(real a, real b, real x, int depth) {
  real f = 1;
  for (back in 1:depth) {
    int k = depth + 1 - back;
    f = 1 + k * (b - k) * x / ((a + 2 * k - 1) * (a + 2 * k) * f);
    f = 1 - (a + k - 1) * (a + b + k - 1) * x / ((a + 2 * k - 2) * (a + 2 * k - 1) * f);
  }
  return f;
}

int is_unsettled_(real now, real before, int depth) {
  return depth <= 16 || (abs(now - before) > 1e-14 * abs(now) && depth < 4000000);
}

// Of a gamma with shape a and rate 1.
tuple(real, real) gamma_tails_(real a, real x) {
  real scale = lmultiply(a, x) - x - lgamma(a);
  real log_tail;
  int is_left = x < a + 1;
  if (is_left) {
    real term = 1;
    real total = 1;
    int k = 0;
    while (term > 1e-17 * total && k < 100000000) {
      k += 1;
      term *= x / (a + k);
      total += term;
    }
    log_tail = scale + log(total / a);
  } else {
    real f = 0;
    real before = 0;
    int depth = 8;
    while (is_unsettled_(f, before, depth)) {
      depth *= 2;
      before = value_of_(f);
      f = gamma_fraction_(a, x, depth);
    }
    log_tail = is_inf(x) ? negative_infinity() : scale - log(f);
  }
  return complemented_(log_tail, is_left);
}

// Of a beta, at the point with these logs of x and of 1 - x.
tuple(real, real) beta_tails_(real a, real b, real log_x, real log_rest) {
  int is_left = exp(log_x) < (a + 1) / (a + b + 2);
  real near = is_left ? a : b;
  real f = 0;
  real before = 0;
  int depth = 8;
  while (is_unsettled_(f, before, depth)) {
    depth *= 2;
    before = value_of_(f);
    f = beta_fraction_(near, is_left ? b : a, exp(is_left ? log_x : log_rest), depth);
  }
  return complemented_(a * log_x + b * log_rest - lbeta(a, b) - log(near * f), is_left);
}

tuple(real, real) student_tails_(real z, real nu) {
  real log_tail;
  if (abs(z) < 1e-9) {
    log_tail = log(0.5 - (z < 0 ? -z : z) * exp(student_t_lpdf(0 | nu, 0, 1)));
  } else {
    real odds = 2 * log(abs(z)) - log(nu);
    log_tail = beta_tails_(nu / 2, 0.5, -log1p_exp(odds), -log1p_exp(-odds)).1 - log(2);
  }
  return complemented_(log_tail, z < 0);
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
  return odds - miss / value_of_(exp(a * log_inv_logit(odds) + b * log1m_inv_logit(odds) - lbeta(a, b)));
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

// The nodes on (0, 1) and the weights of a tanh-sinh rule, which suits any integrand that is smooth inside.
matrix unit_rule_() {
  vector[153] t = linspaced_vector(153, -3.8, 3.8);
  vector[153] odds = pi() * sinh(t);
  return append_col(inv_logit(odds), 0.05 * pi() * cosh(t) .* inv_logit(odds) .* inv_logit(-odds));
}

// The log of (1 / pi) times the integral of exp(-z^2 (1 + t^2) / 2) / (1 + t^2), from `start` to infinity.
real log_owen_remainder_(real z, real start) {
  matrix[153, 2] rule = unit_rule_();
  real reach = value_of_(80 / (square(z) * start + sqrt(square(square(z) * start) + 80 * square(z))));
  // In angles from the far end the range is finite. It is cut where the integrand has fallen by e^40.
  real near = atan2(1, start);
  real far = is_inf(reach) || is_nan(reach) ? 0.0 : value_of_(atan2(1, start + reach));
  vector[153] angles = far + (near - far) * rule[:, 1];
  vector[153] falls = square(z) / 2 * (inv_square(sin(angles)) - 1 - square(start));
  return log(dot_product(rule[:, 2], exp(-falls)) * (near - far) / pi()) - square(z) * (1 + square(start)) / 2;
}

real owens_t_(real h, real a) {
  if (abs(a) > 1) return (a < 0 ? -1 : 1) * (Phi(-abs(h)) - exp(log_owen_remainder_(h, abs(a)))) / 2;
  matrix[153, 2] rule = unit_rule_();
  real last = abs(a * h) > 10 ? value_of_(a * 10 / abs(a * h)) : a;
  vector[153] squares = 1 + square(last * rule[:, 1]);
  return last * dot_product(rule[:, 2], exp(-square(h) * squares / 2) ./ squares) / (2 * pi());
}

// The tail away from zero, as a sum of positive parts, where Phi(z) - 2 T(z, alpha) would cancel.
tuple(real, real) skew_normal_tails_(real z, real alpha) {
  if (abs(z) < 1) {
    real left = Phi(z) - 2 * owens_t_(z, alpha);
    if (left > 1e-3 && left < 1 - 1e-3) return (log(left), log1m(left));
  }
  real inwards = z < 0 ? alpha : -alpha;
  real light = log_owen_remainder_(z, inwards < 0 ? -inwards : inwards);
  return complemented_(inwards < 0 ? log_diff_exp(log(2) + std_normal_lcdf(-abs(z)), light) : light, z < 0);
}

// The log of the mass between -pi and x, for x up to 0 and a mean of 0.
real von_mises_left_(real x, real kappa) {
  matrix[153, 2] rule = unit_rule_();
  real first = value_of_(-acos(fmax(cos(x) - 40 / kappa, -1)));
  real mass = (x - first) * dot_product(rule[:, 2], exp(kappa * (cos(first + (x - first) * rule[:, 1]) - cos(x))));
  return log(mass) + von_mises_lpdf(x | 0, kappa);
}

// As in Stan, the circle is cut at pi, wherever the mean is. `moved` lies between there and the mean's opposite.
tuple(real, real) von_mises_tails_(real y, real mu, real kappa) {
  matrix[153, 2] rule = unit_rule_();
  real centre = mu - 2 * pi() * round(mu / (2 * pi()));
  real heights = dot_product(rule[:, 2], exp(kappa * (cos(centre) - cos(centre * rule[:, 1]))));
  real moved = centre * heights * exp(von_mises_lpdf(pi() | centre, kappa));
  real x = y - centre;
  real near = x < 0 ? x : -x;
  real tail = (near < -pi() ? -1 : 1) * exp(von_mises_left_(near < -pi() ? -2 * pi() - near : near, kappa));
  return complemented_(log(x < 0 ? tail + moved : tail - moved), x < 0);
}

// Best and Fisher's (1979) rejection from a wrapped Cauchy.
real von_mises__rng(real kappa) {
  if (kappa < 1e-8) return uniform_rng(-pi(), pi());
  if (kappa > 1e8) return std_normal_rng() / sqrt(kappa);
  real s = (1 + hypot(1, 2 * kappa)) / (2 * kappa);
  while (1) {
    real z = cos(uniform_rng(0, pi()));
    real cosine = (1 + s * z) / (s + z);
    real y = kappa * (s - cosine);
    if (log(y) + 1 - y > log(uniform_rng(0, 1))) return (bernoulli_rng(0.5) ? 1 : -1) * acos(cosine);
  }
}

real lmgamma_(real dimension, real x) {
  real total = dimension * (dimension - 1) / 4 * log(pi());
  for (j in 1:to_int(dimension)) total += lgamma(x + (1 - j) / 2.0);
  return total;
}

real rising_factorial_(real x, real n) {
  real product = 1;
  if (n < 0) reject("the count is ", n, ", but it cannot be negative");
  for (k in 1:to_int(n)) product *= x + k - 1;
  return product;
}

real falling_factorial_(real x, real n) {
  return rising_factorial_(x - n + 1, n);
}

// Halley's steps from a start on the wanted branch. The last is Newton's, and carries the derivative.
real lambert_from_(real start, real x) {
  real w = value_of_(start);
  for (round in 1:12) {
    real miss = w - value_of_(x) * exp(-w);
    if (abs(w + 1) > 1e-8) w -= miss / (w + 1 - (w + 2) * miss / (2 * w + 2));
  }
  return w + change_in_(x) * exp(-w) / fmax(abs(w + 1), 1e-300) * (w < -1 ? -1 : 1);
}

real lambert_w0_(real x) {
  if (!(x >= -exp(-1))) reject("the argument is ", x, ", which is below -1/e");
  return lambert_from_(x < -0.25 ? sqrt(fmax(2 + 2 * e() * x, 0)) - 1 : x < 3 ? log1p(x) : log(x / log(x)), x);
}

real lambert_wm1_(real x) {
  if (!(x >= -exp(-1) && x < 0)) reject("the argument is ", x, ", which is not between -1/e and 0");
  return lambert_from_(x < -0.25 ? -sqrt(fmax(2 + 2 * e() * x, 0)) - 1 : log(x / log(-x)), x);
}

// Hankel's expansion for large z; else the power series, outwards from its largest term.
real log_modified_bessel_first_kind_(real v, real z) {
  real total = 1;
  real term = 1;
  if (!(v >= 0 && z >= 0)) reject("the arguments ", v, " and ", z, " cannot be negative");
  if (z == 0) return v == 0 ? 0.0 : negative_infinity();
  if (z > 40 + square(v)) {
    for (k in 1:20) {
      term *= (square(2 * k - 1) - 4 * square(v)) / (8 * k * z);
      total += term;
    }
    return z - log(2 * pi() * z) / 2 + log(total);
  }
  real peak = floor((hypot(v, z) - v) / 2);
  real k = peak;
  while (term > 1e-17 * total) {
    k += 1;
    term *= square(z / 2) / (k * (k + v));
    total += term;
  }
  k = peak;
  term = 1;
  while (k > 0 && term > 1e-17 * total) {
    term *= k * (k + v) / square(z / 2);
    total += term;
    k -= 1;
  }
  return (2 * peak + v) * log(z / 2) - lgamma(peak + 1) - lgamma(peak + v + 1) + log(total);
}

real modified_bessel_first_kind_(real n, real z) {
  return (z < 0 && fmod(n, 2) != 0 ? -1 : 1) * exp(log_modified_bessel_first_kind_(abs(n), abs(z)));
}

// The trapezoid rule on the integral of exp(-z cosh t) cosh(n t), which converges geometrically.
real modified_bessel_second_kind_(real n, real z) {
  if (!(z > 0)) reject("the argument is ", z, ", but it must be positive");
  real step = value_of_(0.2 / sqrt(1 + hypot(n, z) / 4));
  real total = exp(-z) / 2;
  real term = 1;
  real t = 0;
  while (term > 1e-18 * total || z * sinh(t) < abs(n)) {
    t += step;
    term = exp(abs(n) * t - z * cosh(t)) * (1 + exp(-2 * abs(n) * t)) / 2;
    total += term;
  }
  return step * total;
}

// The power series where its terms only fall; else the trapezoid rule on Bessel's periodic integral.
real bessel_first_kind_(real n, real z) {
  real order = abs(n);
  real total = 0;
  if (square(z) < 16 * (order + 1)) {
    real term = (z / 2) ^ order / tgamma(order + 1);
    for (k in 1:40) {
      total += term;
      term *= -square(z / 2) / (k * (k + order));
    }
  } else {
    int count = to_int(abs(z) + order) + 40;
    for (k in 1:count) total += cos(order * pi() * (k - 0.5) / count - z * sin(pi() * (k - 0.5) / count)) / count;
  }
  return n < 0 && fmod(n, 2) != 0 ? -total : total;
}

// Orders 0 and 1 from Schlaefli's integral, in pieces of under one wave; then the recurrence, which is stable.
real bessel_second_kind_(real n, real z) {
  if (!(z > 0)) reject("the argument is ", z, ", but it must be positive");
  matrix[153, 2] rule = unit_rule_();
  int pieces = to_int(z) + 4;
  real last = value_of_(asinh(45 / z)) + 1;
  real lower = 0;
  real higher = 0;
  for (piece in 1:pieces) {
    vector[153] angle = (piece - 1 + rule[:, 1]) * pi() / pieces;
    vector[153] t = (piece - 1 + rule[:, 1]) * last / pieces;
    vector[153] decay = 2 * last / pi() * exp(-z * sinh(t));
    lower += dot_product(rule[:, 2], sin(z * sin(angle)) - decay) / pieces;
    higher += dot_product(rule[:, 2], sin(z * sin(angle) - angle) - sinh(t) .* decay) / pieces;
  }
  for (k in 1:to_int(abs(n))) {
    real next = 2 * k / z * higher - lower;
    lower = higher;
    higher = next;
  }
  return n < 0 && fmod(n, 2) != 0 ? -lower : lower;
}

real hypergeometric_series_(vector a, vector b, real z) {
  real term = 1;
  real total = 1;
  int k = 0;
  while (k < 20 || abs(term) > 1e-17 * abs(total)) {
    if (k > 10000000 || is_inf(total)) reject("the series does not converge at ", z);
    term *= prod(a + k) / prod(b + k) * z / (k + 1);
    total += term;
    k += 1;
  }
  return total;
}

real hypergeometric_1F0(real a, real z) {
  if (!(abs(z) < 1)) reject("the argument is ", z, ", but it must be between -1 and 1");
  return (1 - z) ^ -a;
}

// Pfaff's transformation brings a negative argument between 0 and 1.
real hypergeometric_2F1(real a, real b, real c, real z) {
  if (z == 1 && c > a + b) return tgamma(c) * tgamma(c - a - b) / (tgamma(c - a) * tgamma(c - b));
  real series = hypergeometric_series_([a, z < 0 ? c - b : b]', [c]', z < 0 ? z / (z - 1) : z);
  return z < 0 ? (1 - z) ^ -a * series : series;
}
