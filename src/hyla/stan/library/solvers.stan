// Differential equations, roots and integrals. Derivatives flow through the steps that were taken, whose sizes
// count as constants; a root gets its derivative from the implicit function theorem.

void require_times_(real start, array[] real times, real relative, real absolute) {
  if (!(relative > 0 && absolute > 0)) reject("the tolerances must be positive");
  if (size(times) > 0 && !(times[1] > start)) reject("the first time, ", times[1], ", is not after the start, ", start);
  for (m in 2:size(times)) if (!(times[m] >= times[m - 1])) reject(times, " is not sorted at element ", m);
  if (size(times) > 0 && is_inf(times[size(times)] - start)) reject("a time is infinite");
}

// The margin below doubles the steps, so the limit is doubled too. Each step is kept for the gradient, so the
// whole solve has a limit as well, and one that will clearly pass either is given up early.
void require_progress_(int steps, real share_done, real most, int earlier_steps, int interval, int intervals) {
  if (steps > 2 * most || (steps > 10000 && steps > 2 * most * share_done))
    reject("the solution needs more than ", most, " steps between two times");
  if (steps > 10000 && (1.0 * earlier_steps + steps) * intervals > 2 * fmax(most, 1e6) * (interval - 1 + share_done))
    reject("the solution needs more than ", fmax(most, 1e6), " steps in all");
}

// Stan's solvers also hold the derivatives to the tolerances. Here the margin of 30 stands in for that.
real scaled_error_(vector error, vector before, vector after, real relative, real absolute) {
  real largest = 30 * value_of_(max(abs(error) ./ (absolute + fmax(relative, 1e-13) * fmax(abs(before), abs(after)))));
  return is_nan(largest) ? positive_infinity() : fmax(largest, 0);
}

// A jump in the rates can be placed only as finely as the time is rounded, so a step that short passes if it
// changes little.
int is_accepted_(real error, real t, real step, vector before, vector after) {
  if (error > 1 && step <= 2e-15 * abs(t) && scaled_error_(after - before, before, after, 1e-3, 1e-3) > 1)
    reject("the solution changes too fast to be followed at the time ", t);
  return error <= 1 || step <= 2e-15 * abs(t);
}

real next_step_(real t, real step, real error, real order) {
  return value_of_(fmax(1e-15 * abs(t), step * fmin(5, fmax(0.2, 0.9 * error ^ (-1 / order)))));
}

// One step of power iteration on the Jacobian: the growth of a small relative change, and its new direction.
// A trace of every element is kept in it, since the fastest one may change.
tuple(real, vector) response_(real t, vector y, vector rate, vector direction) {
  vector[rows(y)] nudges = 1e-7 * (1 + abs(y));
  vector[rows(y)] probe = direction + 1e-6 * sin(linspaced_vector(rows(y), 1, rows(y)));
  vector[rows(y)] response = (plain_callback_(t, y + nudges .* probe / norm2(probe)) - rate) ./ nudges;
  real growth = norm2(response);
  if (growth > 0 && !is_inf(growth)) return (growth, response / growth);
  return (0.0, rep_vector(0, rows(y)));
}

// Dormand and Prince's (1980) pair of orders 5 and 4. Its last stage is the first of the next step.
// Near a steady state the error is zero, and longer steps would let the derivatives explode unseen; so no step
// is longer than the fastest time scale. That takes two calls of `response_`, as an oscillation alternates.
array[] vector dormand_prince_path_(vector y0, real t0, array[] real times, real relative, real absolute, real most) {
  int n = rows(y0);
  matrix[6, 6] weights = [
    [1 / 5., 0, 0, 0, 0, 0],
    [3 / 40., 9 / 40., 0, 0, 0, 0],
    [44 / 45., -56 / 15., 32 / 9., 0, 0, 0],
    [19372 / 6561., -25360 / 2187., 64448 / 6561., -212 / 729., 0, 0],
    [9017 / 3168., -355 / 33., 46732 / 5247., 49 / 176., -5103 / 18656., 0],
    [35 / 384., 0, 500 / 1113., 125 / 192., -2187 / 6784., 11 / 84.]];
  vector[6] nodes = [1 / 5., 3 / 10., 4 / 5., 8 / 9., 1, 1]';
  vector[7] misfit = [71 / 57600., 0, -71 / 16695., 71 / 1920., -17253 / 339200., 22 / 525., -1 / 40.]';
  array[size(times)] vector[n] path;
  vector[n] y = y0;
  vector[n] first = callback_(t0, y0);
  real t = t0;
  int earlier_steps = 0;
  require_times_(t0, times, relative, absolute);
  real step = size(times) ? value_of_(times[1] - t0) / 100 : 0.0;
  tuple(real, vector[n]) fastest = response_(value_of_(t0), value_of_(y0), value_of_(first), rep_vector(0, n));
  for (m in 1:size(times)) {
    real from = value_of_(t);
    int steps = 0;
    int has_arrived = 0;
    while (!has_arrived) {
      real earlier_growth = fastest.1;
      fastest = response_(value_of_(t), value_of_(y), value_of_(first), fastest.2);
      step = fmin(step, inv_sqrt(earlier_growth * fastest.1));
      int is_last = t + 1.1 * step >= times[m];
      real h = is_last ? times[m] - t : step;
      matrix[n, 7] rates = rep_matrix(0, n, 7);
      vector[n] trial;
      rates[:, 1] = first;
      for (stage in 1:6) {
        trial = y + h * (rates[:, :6] * weights[stage]');
        rates[:, stage + 1] = callback_(t + nodes[stage] * h, trial);
      }
      real error = scaled_error_(h * (rates * misfit), y, trial, relative, absolute);
      if (is_accepted_(error, t, h, y, trial)) {
        y = trial;
        first = rates[:, 7];
        t += h;
        has_arrived = is_last;
      }
      if (!has_arrived) step = next_step_(t, h, error, 5);
      steps += 1;
      require_progress_(steps, (t - from) / (times[m] - from), most, earlier_steps, m, size(times));
    }
    earlier_steps += steps;
    path[m] = y;
  }
  return path;
}

// A finite difference of this order of the rates along a straight step. It is tiny where they are smooth, and
// at least as large as any jump in them.
vector roughness_(real t, vector y, real h, vector change, int order) {
  vector[rows(y)] difference = rep_vector(0, rows(y));
  real weight = 1;
  for (j in 0:order) {
    difference += weight * plain_callback_(t + j * h / order, y + j * change / order);
    weight *= (j - order) / (j + 1.0);
  }
  return difference;
}

// For stiff equations: the linearly implicit Euler method, extrapolated (Deuflhard 1985). It keeps its order
// with any Jacobian, so one from finite differences serves, and needs no derivative of its own.
// Its substeps never read the rates early in a step, so `roughness_` looks for the jumps that they would miss.
array[] vector extrapolated_path_(vector y0, real t0, array[] real times, real relative, real absolute, real most) {
  int n = rows(y0);
  int order = relative < 1e-7 ? 7 : 5;
  array[size(times)] vector[n] path;
  vector[n] y = y0;
  real t = t0;
  int earlier_steps = 0;
  require_times_(t0, times, relative, absolute);
  real step = size(times) ? value_of_(times[1] - t0) / 1000 : 0.0;
  for (m in 1:size(times)) {
    real from = value_of_(t);
    int steps = 0;
    int has_arrived = 0;
    while (!has_arrived) {
      int is_last = t + 1.1 * step >= times[m];
      real h = is_last ? times[m] - t : step;
      matrix[n, n + 1] slopes;
      for (j in 0:n) {
        vector[n] nudged = value_of_(y);
        real nudge = j ? 1e-8 * fmax(abs(nudged[j]), 1e-3) : 1.0;
        if (j) nudged[j] += nudge;
        vector[n] rate = plain_callback_(t, nudged);
        slopes[:, j + 1] = j ? (rate - slopes[:, 1]) / nudge : rate;
      }
      array[7] vector[n] changes;
      matrix[n, n] damping;
      for (parts in 1:order) {
        damping = plain_inverse_(add_diag(-h / parts * slopes[:, 2:], 1));
        vector[n] change = rep_vector(0, n);
        for (part in 1:parts) change += h / parts * (damping * callback_(t + part * h / parts, y + change));
        changes[parts] = change;
        for (back in 1:(parts - 1)) {
          int k = parts - back;
          changes[k] = changes[k + 1] + (changes[k + 1] - changes[k]) * (1.0 * k / back);
        }
      }
      vector[n] missed = value_of_(h / order) * (damping * roughness_(t, y, h, changes[1], order));
      real error = scaled_error_(abs(changes[1] - changes[2]) + abs(missed), y, y + changes[1], relative, absolute);
      if (is_accepted_(error, t, h, y, y + changes[1])) {
        y += changes[1];
        t += h;
        has_arrived = is_last;
      }
      if (!has_arrived) step = next_step_(t, h, error, order);
      steps += 1;
      require_progress_(steps, (t - from) / (times[m] - from), fmin(most, 1e6), earlier_steps, m, size(times));
    }
    earlier_steps += steps;
    path[m] = y;
  }
  return path;
}

matrix plain_jacobian_(vector y) {
  matrix[rows(y), rows(y)] J = rep_matrix(0, rows(y), rows(y));
  for (j in 1:rows(y)) {
    real nudge = 6e-6 * fmax(abs(y[j]), 1e-4);
    for (side in 0:1) {
      vector[rows(y)] nudged = y;
      nudged[j] += (2 * side - 1) * nudge;
      J[:, j] += (side - 0.5) * plain_callback_(nudged) / nudge;
    }
  }
  return J;
}

// Newton's method, damped towards steepest descent where a full step does not help (Levenberg 1944).
vector newton_root_(vector guess, real tolerance, real most) {
  int n = rows(guess);
  vector[n] y = value_of_(guess);
  vector[n] miss = plain_callback_(y);
  matrix[n, n] J;
  int steps = 0;
  int has_moved = 1;
  while (has_moved) {
    J = plain_jacobian_(y);
    steps += 1;
    has_moved = 0;
    for (attempt in 0:(norm2(miss) < 1e-3 * tolerance ? 0 : 40)) {
      real damping = 1e-8 * 8 ^ (attempt - 20) * sum(square(J));
      vector[n] step = attempt < 20 ? plain_inverse_(J) * miss / 2 ^ attempt
                                    : plain_inverse_(add_diag(crossprod(J), damping)) * (J' * miss);
      vector[n] new_miss = plain_callback_(y - step);
      if (steps <= most && norm2(new_miss) < norm2(miss)) {
        y -= step;
        miss = new_miss;
        has_moved = 1;
        break;
      }
    }
  }
  if (!(norm2(miss) <= tolerance)) reject("no root was found: the equations are still off by ", norm2(miss));
  return y - plain_inverse_(J) * change_in_(callback_(y));
}

// Takahasi and Mori's (1974) rules, on a range with at least one finite end. The step is halved until the sum
// settles. The callback also gets the distance to the nearer end, which rounding hides from x itself.
real piece_integral_(real a, real b, real tolerance) {
  int is_finite = !is_inf(a) && !is_inf(b);
  real total = 0;
  real absolute = 0;
  for (level in 0:10) {
    real step = 0.5 ^ level;
    real before = value_of_(total);
    int count = to_int(6 / step);
    total /= 2;
    absolute /= 2;
    for (k in -count:count) {
      real odds = pi() * sinh(k * step);
      if ((level > 0 && k % 2 == 0) || (!is_finite && odds > 150)) continue;
      real near = is_finite ? (b - a) * inv_logit(-abs(odds)) : exp(odds / 2);
      real weight = pi() * cosh(k * step) * near * (is_finite ? inv_logit(abs(odds)) : 0.5);
      int is_from_lower = is_finite ? k < 0 : is_inf(b);
      real x = is_from_lower ? a + near : b - near;
      real height = callback_(x, !is_finite ? not_a_number() : is_from_lower ? -near : near);
      if (abs(height) < positive_infinity()) {
        total += step * weight * height;
        absolute += value_of_(step * weight * abs(height));
      } else if (abs(k * step) < 2) reject("the integrand is ", height, " at ", x);
    }
    if (level > 2 && abs(total - before) <= tolerance * absolute) return total;
  }
  reject("the integral does not settle to a relative error of ", tolerance);
}

// As in Stan, a range that holds zero is cut there.
real double_exponential_integral_(real a, real b, real tolerance) {
  int is_cut = a < 0 && b > 0;
  real total = 0;
  if (!(a <= b)) reject("the lower limit, ", a, ", is above the upper, ", b);
  for (piece in 0:(a == b ? -1 : is_cut))
    total += piece_integral_(piece ? 0.0 : a, is_cut && !piece ? 0.0 : b, tolerance);
  return total;
}
