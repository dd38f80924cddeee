// The time at which a diffusion first meets its upper barrier, with variation between trials in its drift (sv),
// its start (sw) and its non-decision time (st0). See Henrich et al. (2024).

// The log density of the time at which unit Brownian motion from w meets the lower of the barriers 0 and 1.
// Each series is used where it is short (Navarro and Fuss 2009).
real log_first_passage_(real t, real w) {
  real total = 0;
  if (t < 0.4) {
    for (k in -3:3) total += (w + 2 * k) * exp(-2 * k * (w + k) / t);
    return log(total) - square(w) / (2 * t) - 1.5 * log(t) - log(2 * pi()) / 2;
  }
  for (k in 1:6) total += k * exp(-(k * k - 1) * square(pi()) * t / 2) * sin(k * pi() * w);
  return log(pi() * total) - square(pi()) * t / 2;
}

// Gauss and Legendre's nodes on (-1/2, 1/2), and their weights, from the Jacobi matrix (Golub and Welsch 1969).
matrix legendre_rule_(int n) {
  matrix[n, n] J = rep_matrix(0, n, n);
  for (k in 1:(n - 1)) J[k + 1, k] = k / sqrt(4.0 * k * k - 1);
  tuple(matrix[n, n], vector[n]) parts = eigendecompose_sym(J + J');
  return append_col(parts.2 / 2, square(parts.1[1]'));
}

// The log density of the decision time t. The drift is integrated out exactly, and the start by quadrature.
real log_decision_density_(real t, real a, real w, real v, real sv, real sw) {
  matrix[16, 2] rule = legendre_rule_(16);
  real spread = 1 + square(sv) * t;
  real total = negative_infinity();
  for (k in 1:(sw > 0 ? 16 : 1)) {
    real gap = 1 - w - sw * rule[k, 1];
    real drift = (square(sv * a * gap) + 2 * a * gap * v - square(v) * t) / (2 * spread);
    total = log_sum_exp(total, (sw > 0 ? log(rule[k, 2]) : 0.0) + drift + log_first_passage_(t / square(a), gap));
  }
  return total - 2 * log(a) - log(spread) / 2;
}

// The log density for a `side` of 0; the log mass of earlier responses for -1, and of later ones for 1.
// Each is an integral over decision times: first those that st0 leaves in doubt, then those beyond them.
real wiener_(int side, real y, real a, real t0, real w, real v, real sv, real sw, real st0) {
  if (!(a > 0 && t0 >= 0 && sv >= 0 && sw >= 0 && st0 >= 0 && abs(w - 0.5) < (1 - sw) / 2))
    reject("a parameter is out of range");
  if (!(y > t0)) reject("the time ", y, " does not exceed the time of no decision, ", t0);
  matrix[153, 2] rule = unit_rule_();
  real latest = y - t0;
  real earliest = fmax(latest - st0, 0);
  real total = negative_infinity();
  for (piece in (st0 > 0 ? 1 : 2):(side || st0 == 0 ? 2 : 1))
    for (k in 1:(piece == 2 && !side ? 1 : 153)) {
      real t = latest;
      real weight = 1;
      if (piece == 1) {
        t = earliest + (latest - earliest) * rule[k, 1];
        real is_in_time = (latest - t) / st0;
        weight = (latest - earliest) * rule[k, 2] * (side < 0 ? is_in_time : side > 0 ? 1 - is_in_time : 1 / st0);
      } else if (side < 0) {
        t = earliest * rule[k, 1];
        weight = earliest * rule[k, 2];
      } else if (side > 0) {
        real scale = value_of_(inv(square(v) / (2 + 2 * square(sv * a)) + inv_square(a)));
        t = latest - scale * log(rule[k, 1]);
        weight = scale * rule[k, 2] / rule[k, 1];
      }
      if (weight > 0 && t > 0) total = log_sum_exp(total, log(weight) + log_decision_density_(t, a, w, v, sv, sw));
    }
  return total;
}
