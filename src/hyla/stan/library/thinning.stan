// Sums over an unseen count n, of which binomial samples were seen, as in an N-mixture (Royle 2004).
// The count is Poisson, or with `has_size` negative binomial. `rate` is the part of its mass that is raised
// to the power n, times the chance that an individual is missed in every sample.

// The term of n + 1 over that of n. It crosses 1 at most once, so the terms have one peak.
real thinned_ratio_(real n, real rate, int has_size, real size, vector seen) {
  real ratio = (has_size ? rate * (n + size) : rate) / (n + 1);
  for (y in seen) ratio *= (n + 1) / (n + 1 - y);
  return ratio;
}

// A count near the largest term. Where the terms rise only a little, the least count will do.
real thinned_peak_(real least, real rate, int has_size, real size, vector seen) {
  real low = least;
  real step = thinned_ratio_(least, rate, has_size, size, seen) > 32 ? 1 : 0;
  int is_growing = 1;
  while (step >= 1 && step < 1e15) {
    if (thinned_ratio_(low + step - 1, rate, has_size, size, seen) > 1) low += step;
    else is_growing = 0;
    step = is_growing ? 2 * step : step / 2;
  }
  return low;
}

// The terms are added upwards from the peak and then downwards, as shares of the peak's, until what is left
// is below rounding or the sum passes `enough`. The result has the sum; the sums weighted by the distance from
// the peak, and by the change in digamma(n + size); and the last count. The sum is NaN if it needs too many terms.
vector thinned_sums_(real enough, real least, real peak, real rate, int has_size, real size, vector seen) {
  real total = 1;
  real distance = 0;
  real harmonic = 0;
  real last = peak;
  for (side in 1:2) {
    real n = peak;
    real term = 1;
    real change = 0;
    int goes_on = total < enough && (side == 1 || n > least);
    while (goes_on) {
      real lower = side == 1 ? n : n - 1;
      real ratio = thinned_ratio_(lower, rate, has_size, size, seen);
      real step = side == 1 ? 1 : -1;
      if (side == 2) ratio = 1 / ratio;
      term *= ratio;
      n += step;
      total += term;
      distance += term * (n - peak);
      if (has_size && term > 0) {
        change += step / (lower + size);
        harmonic += term * change;
        // Under a size below 1 the later ratios may be larger, but by less than this factor.
        if (size < 1 && side == 1) ratio *= n / (lower + size);
      }
      last = n;
      if (abs(n - peak) > 1e5) total = not_a_number();
      goes_on = total < enough && n > least && term * ratio > 1e-15 * total * (1 - ratio);
    }
  }
  return [total, distance, harmonic, last]';
}

// The log of the sum over the term of the least count, and its slopes in log(rate) and in size.
vector thinned_log_sum_(real rate, int has_size, real size, vector seen) {
  real least = max(seen);
  real peak = thinned_peak_(least, rate, has_size, size, seen);
  vector[4] sums = thinned_sums_(positive_infinity(), least, peak, rate, has_size, size, seen);
  real rise = 0;
  real slope = sums[3] / sums[1];
  if (peak > least) {
    rise = (peak - least) * log(rate) + (rows(seen) - 1) * (lgamma(peak + 1) - lgamma(least + 1));
    for (y in seen) rise -= lgamma(peak + 1 - y) - lgamma(least + 1 - y);
    if (has_size) {
      rise += lgamma(peak + size) - lgamma(least + size);
      slope += digamma(peak + size) - digamma(least + size);
    }
  }
  return [rise + log(sums[1]), peak - least + sums[2] / sums[1], slope]';
}

// The count at which the terms pass this share of their sum, which is a draw if the share is uniform.
real thinned_count_(real share, real rate, int has_size, real size, vector seen) {
  real least = max(seen);
  real peak = thinned_peak_(least, rate, has_size, size, seen);
  real total = thinned_sums_(positive_infinity(), least, peak, rate, has_size, size, seen)[1];
  return thinned_sums_(share * total, least, peak, rate, has_size, size, seen)[4];
}
