// Densities at large shapes and counts, where the usual terms are huge and cancel. With Stirling's formula they
// become deviances from the mean, which are small near it (Loader 2000).

// lgamma(a) less Stirling's formula, for a of 1000 or more.
real stirling_remainder_(real a) {
  return (1 - inv_square(a) / 30) / (12 * a);
}

// The log of x^a exp(-x) / tgamma(a).
real log_gamma_kernel_(real a, real x) {
  real result;
  if (a < 1000) result = a * log(x) - x - lgamma(a);
  else {
    real log_ratio = x > 1e-100 * a ? log(x / a) : log(x) - log(a);
    result = a * (log_ratio - (x / a - 1)) + log(a / (2 * pi())) / 2 - stirling_remainder_(a);
  }
  return result;
}

// The log of x^a (1 - x)^b / beta(a, b), from the logs of x and of 1 - x.
real log_beta_kernel_(real a, real b, real log_x, real log_rest) {
  real result;
  if (a < 1000 || b < 1000) result = a * log_x + b * log_rest - lbeta(a, b);
  else {
    // These are the logs of x and of 1 - x over their means.
    real first = log_x + log1p(b / a);
    real second = log_rest + log1p(a / b);
    result = a * (first - expm1(first)) + b * (second - expm1(second)) - log(2 * pi() * (1 / a + 1 / b)) / 2
             + stirling_remainder_(a + b) - stirling_remainder_(a) - stirling_remainder_(b);
  }
  return result;
}

real log_binomial_(real successes, real failures, real log_odds) {
  real log_p = log_inv_logit(log_odds);
  real log_rest = log1m_inv_logit(log_odds);
  return log_beta_kernel_(successes + 1, failures + 1, log_p, log_rest) - log_p - log_rest - log1p(successes + failures);
}

// The log mass of a negative binomial count. The odds are the mean over the shape.
real log_negative_binomial_(real n, real shape, real log_odds) {
  real log_p = log_inv_logit(log_odds);
  return log_beta_kernel_(n + 1, shape, log_p, log1m_inv_logit(log_odds)) - log_p - log(shape + n);
}

// A beta-binomial count is one negative binomial count, given its sum with another of the same odds. Any odds
// will do, and those that make the sum its own mean keep each term small.
real log_beta_binomial_(real successes, real failures, real a, real b) {
  real log_odds = value_of_(log((successes + failures) / (a + b)));
  vector[3] counts = [successes, failures, successes + failures]';
  vector[3] shapes = [a, b, a + b]';
  real total = 0;
  for (k in 1:3) total += (k < 3 ? 1 : -1) * log_negative_binomial_(counts[k], shapes[k], log_odds);
  return total;
}

// In the same way, a hypergeometric count is one binomial count, given its sum with another.
real log_hypergeometric_(real n, real draws, real a, real b) {
  real log_odds = log((draws + 0.5) / (a + b - draws + 0.5));
  return log_binomial_(n, a - n, log_odds) + log_binomial_(draws - n, b - draws + n, log_odds)
         - log_binomial_(draws, a + b - draws, log_odds);
}
