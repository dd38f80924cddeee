// Special functions that need a loop. Derivatives flow through the series themselves.
// A pair of tails is the logs of the probabilities to the left and to the right.

// The nodes on (0, 1) and the weights of a tanh-sinh rule, which suits any integrand that is smooth inside.
matrix unit_rule_() {
  vector[153] t = linspaced_vector(153, -3.8, 3.8);
  vector[153] odds = pi() * sinh(t);
  return append_col(inv_logit(odds), 0.05 * pi() * cosh(t) .* inv_logit(odds) .* inv_logit(-odds));
}

// The log of (1 / pi) times the integral of exp(-z^2 (1 + t^2) / 2) / (1 + t^2), from `start` to infinity.
real log_owen_remainder_(real z, real start) {
  matrix[153, 2] rule = unit_rule_();
  // The range is cut where the integrand has fallen by e^40, or where what is left of it is negligible.
  real scale = value_of_(1 + start);
  real reach = value_of_(fmin(80 / (square(z) * start + hypot(square(z) * start, sqrt(80) * z)), 1e18 * scale));
  real span = log1p(reach / scale);
  vector[153] past = scale * expm1(span * rule[:, 1]);
  vector[153] heights = exp(-square(z) * (past .* (start + past / 2))) .* (scale + past) ./ (1 + square(start + past));
  return log(dot_product(rule[:, 2], heights)) + log(span / pi()) - square(z) * (1 + square(start)) / 2;
}

real owens_t_(real h, real a) {
  if (abs(a) > 1) return (a < 0 ? -1 : 1) * (Phi(-abs(h)) - exp(log_owen_remainder_(h, fmin(abs(a), 1e100)))) / 2;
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
  // Where the distribution is almost a half normal, the tail towards zero may be the small one.
  real within = erf((z < 0 ? -z : z) / sqrt2()) + exp(light);
  if (inwards < 0 && within < 0.5) return complemented_(log(within), z >= 0);
  // The light tail is at most half of both, though rounding may hide that when their logs are huge.
  real both = log(2) + std_normal_lcdf(-abs(z));
  return complemented_(inwards < 0 ? both + log1m_exp(fmin(light - both, -0.5)) : light, z < 0);
}

// The log of the integral of exp(kappa (cos(t) - 1)) over `span` from `start`, all of it between 0 and pi.
// It is cut where the integrand has fallen by at least e^40.
real log_von_mises_slope_(real start, real span, real kappa) {
  matrix[153, 2] rule = unit_rule_();
  real reach = value_of_(2 * asin(fmin(fmin(40 / (kappa * abs(sin(start))), sqrt(20 / kappa)), 1)));
  real width = fmin(span, reach);
  vector[153] halves = width / 2 * rule[:, 1];
  real mass = width * dot_product(rule[:, 2], exp(-2 * kappa * (sin(start + halves) .* sin(halves))));
  return log(mass) - 2 * kappa * square(sin(start / 2));
}

// As in Stan, the circle is cut at pi, wherever the mean is. Each tail is a sum over the half turns from the mean.
tuple(real, real) von_mises_tails_(real y, real mu, real kappa) {
  real centre = mu - 2 * pi() * round(mu / (2 * pi()));
  vector[3] ends = [-pi(), y, pi()]' - centre;
  vector[2] masses = rep_vector(negative_infinity(), 2);
  for (side in 1:2)
    for (turn in -2:1) {
      real from = fmax(ends[side], turn * pi());
      real to = fmin(ends[side + 1], (turn + 1) * pi());
      if (to > from) {
        real start = turn % 2 == 0 ? from - turn * pi() : (turn + 1) * pi() - to;
        masses[side] = log_sum_exp(masses[side], log_von_mises_slope_(start, to - from, kappa));
      }
    }
  return (-log1p_exp(masses[2] - masses[1]), -log1p_exp(masses[1] - masses[2]));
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
  for (k in 1:to_int(n)) product *= x + (k - 1);
  return product;
}

real falling_factorial_(real x, real n) {
  return (fmod(n, 2) != 0 ? -1 : 1) * rising_factorial_(-x, n);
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

// This uses Debye's expansion if v or z is huge (DLMF 10.41.3), and Hankel's for large z. Otherwise it sums
// the power series, outwards from its largest term.
real log_modified_bessel_first_kind_(real v, real z) {
  real total = 1;
  real term = 1;
  if (!(v >= 0 && z >= 0)) reject("the arguments ", v, " and ", z, " cannot be negative");
  if (z == 0) return v == 0 ? 0.0 : negative_infinity();
  if (v > 0 && v + z > 2e4) {
    real r = hypot(v, z);
    real p = square(v / r);
    real series = ((3 - 5 * p) / 24 + (81 - p * (462 - 385 * p)) / (1152 * r)) / r;
    return r - v * asinh(v / z) - log(2 * pi() * r) / 2 + log1p(series);
  }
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

// Hankel's expansion of both kinds, for z above 40 + n^2 (DLMF 10.17.3). The second kind lags by a quarter turn.
real bessel_far_out_(real n, real z, real lag) {
  real term = 1;
  real total = 0;
  for (k in 0:20) {
    real phase = pi() * (fmod(n + lag - k, 4) / 2 + 0.25);
    total += term * (cos(z) * cos(phase) + sin(z) * sin(phase));
    term *= (4 * square(n) - square(2 * k + 1)) / (8 * (k + 1) * z);
  }
  return sqrt(2 / (pi() * z)) * total;
}

// The power series where its terms only fall; else the trapezoid rule on Bessel's periodic integral. Where the
// order exceeds z the result is tiny, so the path is moved through the saddle point, and nothing cancels.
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
    if (abs(z) > 40 + square(n)) total = bessel_far_out_(order, abs(z), 0);
    else {
      int count = to_int(abs(z) + order) + 40;
      real shift = value_of_(acosh(fmax(order / abs(z), 1)));
      for (k in 1:count) {
        real angle = pi() * (k - 0.5) / count;
        real height = exp(abs(z) * sinh(shift) * cos(angle) - order * shift);
        total += height * cos(order * angle - abs(z) * cosh(shift) * sin(angle)) / count;
      }
    }
    if (z < 0 && fmod(n, 2) != 0) total = -total;
  }
  return n < 0 && fmod(n, 2) != 0 ? -total : total;
}

// Orders 0 and 1 from Schlaefli's integral, in pieces of under one wave; then the recurrence, which is stable.
real bessel_second_kind_(real n, real z) {
  if (!(z > 0)) reject("the argument is ", z, ", but it must be positive");
  if (z > 40 + square(n)) return bessel_far_out_(n, z, 1);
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
    higher = is_inf(higher) ? higher : next;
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
  return exp(-a * log1m(z));
}

// Pfaff's transformation brings a negative argument between 0 and 1.
real hypergeometric_2F1(real a, real b, real c, real z) {
  if (z == 1 && c > a + b) return tgamma(c) * tgamma(c - a - b) / (tgamma(c - a) * tgamma(c - b));
  real series = hypergeometric_series_([a, z < 0 ? c - b : b]', [c]', z < 0 ? z / (z - 1) : z);
  return z < 0 ? (1 - z) ^ -a * series : series;
}
