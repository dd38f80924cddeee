// The structured types: their checks, and the maps of Stan's reference manual between them and free coordinates.

void require_ordered_(vector x) {
  for (k in 2:rows(x))
    if (!(x[k] > x[k - 1])) reject(x, " is not ordered: its element ", k, " is ", x[k], ", after ", x[k - 1]);
}

vector ordered_jacobian(vector y) {
  jacobian += y[2:];
  return cumulative_sum(append_row(y[:min(1, rows(y))], exp(y[2:])));
}

vector ordered_unconstrain(vector x) {
  require_ordered_(x);
  return append_row(x[:min(1, rows(x))], log(x[2:] - x[:(rows(x) - 1)]));
}

void require_positive_ordered_(vector x) {
  if (rows(x) > 0 && !(x[1] >= 0)) reject(x, " starts at ", x[1], ", which is not positive");
  require_ordered_(x);
}

vector positive_ordered_jacobian(vector y) {
  jacobian += y;
  return cumulative_sum(exp(y));
}

vector positive_ordered_unconstrain(vector x) {
  require_positive_ordered_(x);
  return log(x - append_row(0, x)[:rows(x)]);
}

void require_unit_vector_(vector x) {
  if (!(abs(dot_self(x) - 1) <= 1e-8)) reject(x, " is not a unit vector: its length is ", norm2(x));
}

vector unit_vector_jacobian(vector y) {
  real squared = dot_self(y);
  if (!(squared > 0)) reject("a unit vector cannot be made from zeros");
  jacobian += -squared / 2;
  return y / sqrt(squared);
}

vector unit_vector_unconstrain(vector x) {
  require_unit_vector_(x);
  return x;
}

void require_sum_to_zero_(vector x) {
  if (!(abs(sum(x)) <= 1e-8)) reject(x, " sums to ", sum(x), ", not to zero");
}

// The coordinates are those in Helmert's orthonormal basis.
vector sum_to_zero_jacobian(vector y) {
  int n = rows(y);
  vector[n] count = linspaced_vector(n, 1, n);
  vector[n] weights = y ./ sqrt(count .* (count + 1));
  return append_row(reverse(cumulative_sum(reverse(weights))), 0) - append_row(0, count .* weights);
}

vector helmert_coordinates_(vector x) {
  int n = rows(x) - 1;
  vector[n] count = linspaced_vector(n, 1, n);
  return (cumulative_sum(x[:n]) - count .* x[2:]) ./ sqrt(count .* (count + 1));
}

vector sum_to_zero_unconstrain(vector x) {
  require_sum_to_zero_(x);
  return helmert_coordinates_(x);
}

void require_sum_to_zero_(matrix X) {
  for (j in 1:cols(X)) if (!(abs(sum(X[:, j])) <= 1e-8)) reject("column ", j, " of ", X, " does not sum to zero");
  for (i in 1:rows(X)) if (!(abs(sum(X[i])) <= 1e-8)) reject("row ", i, " of ", X, " does not sum to zero");
}

matrix sum_to_zero_jacobian(matrix Y) {
  matrix[rows(Y) + 1, cols(Y)] half;
  matrix[rows(Y) + 1, cols(Y) + 1] X;
  for (j in 1:cols(Y)) half[:, j] = sum_to_zero_jacobian(Y[:, j]);
  for (i in 1:rows(X)) X[i] = sum_to_zero_jacobian(half[i]')';
  return X;
}

matrix sum_to_zero_unconstrain(matrix X) {
  matrix[rows(X), cols(X) - 1] half;
  matrix[rows(X) - 1, cols(X) - 1] Y;
  require_sum_to_zero_(X);
  for (i in 1:rows(X)) half[i] = helmert_coordinates_(X[i]')';
  for (j in 1:cols(Y)) Y[:, j] = helmert_coordinates_(half[:, j]);
  return Y;
}

void require_simplex_(vector x) {
  if (!(abs(sum(x) - 1) <= 1e-8)) reject(x, " is not a simplex: it sums to ", sum(x));
  for (k in 1:rows(x)) if (!(x[k] >= 0)) reject(x, " is not a simplex: its element ", k, " is ", x[k]);
}

vector simplex_jacobian(vector y) {
  vector[rows(y) + 1] logs = log_softmax(sum_to_zero_jacobian(y));
  jacobian += sum(logs) + log(rows(logs)) / 2;
  return exp(logs);
}

vector simplex_unconstrain(vector x) {
  require_simplex_(x);
  return helmert_coordinates_(log(x));
}

void require_stochastic_column_(matrix X) {
  for (j in 1:cols(X))
    if (!(abs(sum(X[:, j]) - 1) <= 1e-8 && min(X[:, j]) >= 0)) reject("column ", j, " of ", X, " is not a simplex");
}

matrix stochastic_column_jacobian(matrix Y) {
  matrix[rows(Y) + 1, cols(Y)] X;
  for (j in 1:cols(Y)) X[:, j] = simplex_jacobian(Y[:, j]);
  return X;
}

matrix stochastic_column_unconstrain(matrix X) {
  matrix[rows(X) - 1, cols(X)] Y;
  for (j in 1:cols(X)) Y[:, j] = simplex_unconstrain(X[:, j]);
  return Y;
}

void require_stochastic_row_(matrix X) {
  for (i in 1:rows(X))
    if (!(abs(sum(X[i]) - 1) <= 1e-8 && min(X[i]) >= 0)) reject("row ", i, " of ", X, " is not a simplex");
}

matrix stochastic_row_jacobian(matrix Y) {
  return stochastic_column_jacobian(Y')';
}

matrix stochastic_row_unconstrain(matrix X) {
  require_stochastic_row_(X);
  return stochastic_column_unconstrain(X')';
}

void require_lower_triangular_(matrix L) {
  for (j in 2:cols(L))
    for (i in 1:min(j - 1, rows(L)))
      if (L[i, j] != 0) reject(L, " is not lower triangular: its element ", i, ", ", j, " is ", L[i, j]);
}

void require_cholesky_factor_cov_(matrix L) {
  require_lower_triangular_(L);
  for (k in 1:cols(L)) if (!(L[k, k] > 0)) reject(L, " has ", L[k, k], " on its diagonal, which must be positive");
}

matrix cholesky_factor_cov_jacobian(vector y, int m, int n) {
  matrix[m, n] L = rep_matrix(0, m, n);
  int used = 0;
  if (m < n || rows(y) != m * n - (n * (n - 1)) %/% 2) fatal_error(y, " does not fill a factor of ", m, " x ", n);
  for (i in 1:m) {
    L[i, :min(i, n)] = segment(y, used + 1, min(i, n))';
    used += min(i, n);
    if (i <= n) {
      L[i, i] = exp(y[used]);
      jacobian += y[used];
    }
  }
  return L;
}

vector cholesky_factor_cov_unconstrain(matrix L) {
  int n = cols(L);
  vector[rows(L) * n - (n * (n - 1)) %/% 2] y;
  int used = 0;
  require_cholesky_factor_cov_(L);
  for (i in 1:rows(L)) {
    y[(used + 1):(used + min(i, n))] = L[i, :min(i, n)]';
    used += min(i, n);
    if (i <= n) y[used] = log(L[i, i]);
  }
  return y;
}

void require_cov_matrix_(matrix S) {
  matrix[rows(S), rows(S)] L = cholesky_decompose(S);
}

matrix cov_matrix_jacobian(vector y, int n) {
  matrix[n, n] L = cholesky_factor_cov_jacobian(y, n, n);
  jacobian += n * log(2);
  for (k in 1:n) jacobian += (n - k + 1) * y[(k * (k + 1)) %/% 2];
  return tcrossprod(L);
}

vector cov_matrix_unconstrain(matrix S) {
  return cholesky_factor_cov_unconstrain(cholesky_decompose(S));
}

void require_cholesky_factor_corr_(matrix L) {
  require_square_(L);
  require_cholesky_factor_cov_(L);
  for (i in 1:rows(L)) if (!(abs(dot_self(L[i]) - 1) <= 1e-8)) reject("row ", i, " of ", L, " does not have length 1");
}

// This is log(1 - tanh(y)^2).
real log_unexplained_(real y) {
  return 2 * (log(2) - abs(y) - log1p_exp(-2 * abs(y)));
}

// The coordinates are the inverse hyperbolic tangents of the partial correlations, row by row.
matrix cholesky_factor_corr_jacobian(vector y, int n) {
  matrix[n, n] L = rep_matrix(0, n, n);
  if (rows(y) != (n * (n - 1)) %/% 2) fatal_error(y, " does not fill a factor of size ", n);
  for (i in 1:n) {
    real log_left = 0;
    for (j in 1:(i - 1)) {
      real free = y[((i - 1) * (i - 2)) %/% 2 + j];
      L[i, j] = tanh(free) * exp(log_left / 2);
      jacobian += log_left / 2 + log_unexplained_(free);
      log_left += log_unexplained_(free);
    }
    L[i, i] = exp(log_left / 2);
  }
  return L;
}

vector cholesky_factor_corr_unconstrain(matrix L) {
  vector[(rows(L) * (rows(L) - 1)) %/% 2] y;
  require_cholesky_factor_corr_(L);
  for (i in 2:rows(L))
    for (j in 1:(i - 1)) y[((i - 1) * (i - 2)) %/% 2 + j] = asinh(L[i, j] / norm2(L[i, (j + 1):i]));
  return y;
}

void require_corr_matrix_(matrix S) {
  require_cov_matrix_(S);
  for (k in 1:rows(S)) if (!(abs(S[k, k] - 1) <= 1e-8)) reject(S, " has ", S[k, k], " on its diagonal, not 1");
}

// For each element below the diagonal, taken by columns, this gives its place when they are taken by rows.
array[] int row_places_(int n) {
  array[(n * (n - 1)) %/% 2] int places;
  int next = 1;
  for (j in 1:n)
    for (i in (j + 1):n) {
      places[next] = ((i - 1) * (i - 2)) %/% 2 + j;
      next += 1;
    }
  return places;
}

// The same partial correlations as for the factor, but column by column.
matrix corr_matrix_jacobian(vector y, int n) {
  vector[rows(y)] by_rows;
  by_rows[row_places_(n)] = y;
  matrix[n, n] L = cholesky_factor_corr_jacobian(by_rows, n);
  matrix[n, n] S = tcrossprod(L);
  for (k in 1:n) {
    jacobian += (n - k) * log(L[k, k]);
    S[k, k] = 1;
  }
  return S;
}

vector corr_matrix_unconstrain(matrix S) {
  require_corr_matrix_(S);
  return cholesky_factor_corr_unconstrain(cholesky_decompose(S))[row_places_(rows(S))];
}
