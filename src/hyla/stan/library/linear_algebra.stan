// Dense matrices. Columns are contiguous, so inner loops run down them.

void require_square_(matrix A) {
  if (rows(A) != cols(A))
    fatal_error(A, " has ", rows(A), " rows and ", cols(A), " columns, so it is not square");
}

void require_rows_(matrix A, int count) {
  if (rows(A) != count) fatal_error(A, " has ", rows(A), " rows where ", count, " are needed");
}

void require_symmetric_(matrix A) {
  require_square_(A);
  for (j in 2:cols(A))
    for (i in 1:(j - 1))
      if (!(abs(A[i, j] - A[j, i]) <= 1e-8))
        reject(A, " is not symmetric: its element ", i, ", ", j, " is ", A[i, j], ", against ", A[j, i]);
}

vector diagonal(matrix A) {
  vector[min(rows(A), cols(A))] d;
  for (i in 1:rows(d)) d[i] = A[i, i];
  return d;
}

matrix diag_matrix(vector d) {
  return add_diag(rep_matrix(0, rows(d), rows(d)), d);
}

matrix add_diag(matrix A, vector d) {
  matrix[rows(A), cols(A)] B = A;
  if (rows(d) != min(rows(A), cols(A))) fatal_error(d, " is not as long as the diagonal of ", A);
  for (i in 1:rows(d)) B[i, i] += d[i];
  return B;
}

matrix add_diag(matrix A, row_vector d) {
  return add_diag(A, d');
}

matrix add_diag(matrix A, real d) {
  return add_diag(A, rep_vector(d, min(rows(A), cols(A))));
}

matrix diag_pre_multiply(vector d, matrix A) {
  return rep_matrix(d, cols(A)) .* A;
}

matrix diag_pre_multiply(row_vector d, matrix A) {
  return diag_pre_multiply(d', A);
}

matrix diag_post_multiply(matrix A, row_vector d) {
  return A .* rep_matrix(d, rows(A));
}

matrix diag_post_multiply(matrix A, vector d) {
  return diag_post_multiply(A, d');
}

matrix quad_form_diag(matrix A, vector d) {
  return A .* (d * d');
}

matrix quad_form_diag(matrix A, row_vector d) {
  return quad_form_diag(A, d');
}

real trace(matrix A) {
  return sum(diagonal(A));
}

real trace_dot(matrix A, matrix B) {
  return sum(A .* B');
}

matrix lower_triangle_(matrix A) {
  matrix[rows(A), cols(A)] L = rep_matrix(0, rows(A), cols(A));
  for (j in 1:cols(A)) L[j:, j] = A[j:, j];
  return L;
}

matrix symmetrize_from_lower_tri(matrix A) {
  matrix[rows(A), cols(A)] S = A;
  require_square_(A);
  for (j in 2:cols(A)) S[:(j - 1), j] = A[j, :(j - 1)]';
  return S;
}

matrix crossprod(matrix A) {
  matrix[cols(A), cols(A)] S;
  for (j in 1:cols(A))
    for (i in 1:j) {
      real product = dot_product(A[:, i], A[:, j]);
      S[i, j] = product;
      S[j, i] = product;
    }
  return S;
}

matrix tcrossprod(matrix A) {
  matrix[cols(A), rows(A)] transposed = A';
  return crossprod(transposed);
}

matrix multiply_lower_tri_self_transpose(matrix L) {
  return tcrossprod(lower_triangle_(L));
}

row_vector columns_dot_product(matrix A, matrix B) {
  return rep_row_vector(1, rows(A)) * (A .* B);
}

row_vector columns_dot_product(vector a, vector b) {
  return [dot_product(a, b)];
}

row_vector columns_dot_product(row_vector a, row_vector b) {
  return a .* b;
}

vector rows_dot_product(matrix A, matrix B) {
  return (A .* B) * rep_vector(1, cols(A));
}

vector rows_dot_product(vector a, vector b) {
  return a .* b;
}

vector rows_dot_product(row_vector a, row_vector b) {
  return [dot_product(a, b)]';
}

row_vector columns_dot_self(matrix A) {
  return columns_dot_product(A, A);
}

row_vector columns_dot_self(vector a) {
  return [dot_self(a)];
}

row_vector columns_dot_self(row_vector a) {
  return square(a);
}

vector rows_dot_self(matrix A) {
  return rows_dot_product(A, A);
}

vector rows_dot_self(vector a) {
  return square(a);
}

vector rows_dot_self(row_vector a) {
  return [dot_self(a)]';
}

matrix quad_form(matrix A, matrix B) {
  return B' * (A * B);
}

real quad_form(matrix A, vector b) {
  return dot_product(b, A * b);
}

matrix quad_form_sym(matrix A, matrix B) {
  require_symmetric_(A);
  matrix[cols(B), cols(B)] Q = quad_form(A, B);
  return (Q + Q') / 2;
}

real quad_form_sym(matrix A, vector b) {
  require_symmetric_(A);
  return quad_form(A, b);
}

real trace_quad_form(matrix A, matrix B) {
  return sum(B .* (A * B));
}

real trace_quad_form(matrix A, vector b) {
  return quad_form(A, b);
}

real trace_gen_quad_form(matrix D, matrix A, matrix B) {
  return trace_dot(D, quad_form(A, B));
}

// Each element is written once, from a dot product, so the tape grows only with the square of the size.
matrix cholesky_decompose(matrix A) {
  int n = rows(A);
  matrix[n, n] U = rep_matrix(0, n, n);
  require_symmetric_(A);
  for (i in 1:n) {
    real pivot = A[i, i] - dot_self(U[:(i - 1), i]);
    if (!(pivot > 0)) reject(A, " is not positive definite");
    U[i, i] = sqrt(pivot);
    for (j in (i + 1):n) U[i, j] = (A[j, i] - dot_product(U[:(i - 1), i], U[:(i - 1), j])) / U[i, i];
  }
  return U';
}

matrix mdivide_left_tri_low(matrix L, matrix B) {
  int n = rows(L);
  matrix[cols(B), n] X;
  require_square_(L);
  require_rows_(B, n);
  if (cols(B) < 4) {
    matrix[n, n] U = L';
    vector[n] x;
    for (j in 1:cols(B)) {
      for (i in 1:n) x[i] = (B[i, j] - dot_product(U[:(i - 1), i], x[:(i - 1)])) / U[i, i];
      X[j] = x';
    }
  } else {
    for (i in 1:n) X[:, i] = (B[i]' - X[:, :(i - 1)] * L[i, :(i - 1)]') / L[i, i];
  }
  return X';
}

matrix flipped_(matrix A) {
  return A[reverse(linspaced_int_array(rows(A), 1, max(rows(A), 1))),
           reverse(linspaced_int_array(cols(A), 1, max(cols(A), 1)))];
}

// Reversing its rows and columns makes an upper triangle a lower one.
matrix left_divide_by_transpose_(matrix L, matrix B) {
  return flipped_(mdivide_left_tri_low(flipped_(L'), flipped_(B)));
}

matrix mdivide_right_tri_low(matrix B, matrix L) {
  return left_divide_by_transpose_(L, B')';
}

matrix mdivide_left_spd(matrix A, matrix B) {
  matrix[rows(A), rows(A)] L = cholesky_decompose(A);
  return left_divide_by_transpose_(L, mdivide_left_tri_low(L, B));
}

matrix mdivide_right_spd(matrix B, matrix A) {
  return mdivide_left_spd(A, B')';
}

matrix chol2inv(matrix L) {
  return crossprod(mdivide_left_tri_low(L, identity_matrix(rows(L))));
}

matrix inverse_spd(matrix A) {
  return chol2inv(cholesky_decompose(A));
}

real log_determinant_spd(matrix A) {
  return 2 * sum(log(diagonal(cholesky_decompose(A))));
}

// Gaussian elimination with partial pivoting, with no derivatives. Gives A \ B and the signed pivots.
tuple(matrix, vector) eliminated_(matrix A, matrix B) {
  int n = rows(A);
  require_square_(A);
  require_rows_(B, n);
  matrix[n + cols(B), n] equations = value_of_(append_col(A, B)');
  vector[n] pivots;
  for (k in 1:n) {
    int best = k;
    for (i in (k + 1):n) if (abs(equations[k, i]) > abs(equations[k, best])) best = i;
    pivots[k] = best == k ? equations[k, k] : -equations[k, best];
    vector[n + cols(B)] chosen = equations[:, best] / (pivots[k] == 0 ? 0.0 : equations[k, best]);
    equations[:, best] = equations[:, k];
    equations[:, k] = chosen;
    for (i in (k + 1):(pivots[k] == 0 ? k : n)) {
      real share = equations[k, i];
      equations[k:, i] -= share * chosen[k:];
    }
  }
  matrix[cols(B), n] X = equations[(n + 1):];
  for (back in 1:n) {
    int k = n + 1 - back;
    vector[cols(B)] solved = X[:, k];
    for (i in 1:(k - 1)) X[:, i] -= equations[k, i] * solved;
  }
  return (X', pivots);
}

matrix plain_inverse_(matrix A) {
  return eliminated_(A, identity_matrix(rows(A))).1;
}

matrix mdivide_left(matrix A, matrix B) {
  int m = cols(B);
  matrix[rows(A), m + rows(A)] solved = eliminated_(A, append_col(B, identity_matrix(rows(B)))).1;
  return solved[:, :m] + solved[:, (m + 1):] * (change_in_(B) - change_in_(A) * solved[:, :m]);
}

matrix mdivide_right(matrix B, matrix A) {
  return mdivide_left(A', B')';
}

matrix inverse(matrix A) {
  matrix[rows(A), rows(A)] X = plain_inverse_(A);
  return X - X * (change_in_(A) * X);
}

real log_determinant(matrix A) {
  tuple(matrix[rows(A), rows(A)], vector[rows(A)]) solved = eliminated_(A, identity_matrix(rows(A)));
  real value = sum(log(abs(solved.2)));
  return is_inf(value) ? value : value + trace_dot(solved.1, change_in_(A));
}

real determinant(matrix A) {
  tuple(matrix[rows(A), rows(A)], vector[rows(A)]) solved = eliminated_(A, identity_matrix(rows(A)));
  real value = prod(solved.2);
  return value == 0 ? 0.0 : value * (1 + trace_dot(solved.1, change_in_(A)));
}

vector mdivide_left(matrix A, vector b) {
  return mdivide_left(A, to_matrix(b))[:, 1];
}

vector mdivide_left_spd(matrix A, vector b) {
  return mdivide_left_spd(A, to_matrix(b))[:, 1];
}

vector mdivide_left_tri_low(matrix L, vector b) {
  return mdivide_left_tri_low(L, to_matrix(b))[:, 1];
}

row_vector mdivide_right(row_vector b, matrix A) {
  return mdivide_left(A', b')';
}

row_vector mdivide_right_spd(row_vector b, matrix A) {
  return mdivide_left_spd(A, b')';
}

row_vector mdivide_right_tri_low(row_vector b, matrix L) {
  return mdivide_right_tri_low(to_matrix(b), L)[1];
}

matrix matrix_power(matrix A, int power) {
  require_square_(A);
  matrix[rows(A), rows(A)] result = identity_matrix(rows(A));
  matrix[rows(A), rows(A)] squared = A;
  int left = power;
  if (power < 0) reject("the power is ", power, ", but it cannot be negative");
  while (left > 0) {
    if (left % 2) result *= squared;
    left = left %/% 2;
    if (left > 0) squared *= squared;
  }
  return result;
}

// Scaling and squaring, of exp(A) - I, which keeps small rates accurate beside large ones.
matrix matrix_exp(matrix A) {
  int n = rows(A);
  require_square_(A);
  real norm = max(rep_row_vector(1, n) * abs(value_of_(A)));
  if (n > 0 && !(norm < 1e300)) reject(A, " is not finite");
  int halvings = norm > 0.5 ? to_int(ceil(log2(norm))) + 1 : 0;
  matrix[n, n] small = A / 2 ^ halvings;
  matrix[n, n] excess = small / 14;
  for (k in 1:13) excess = (small + small * excess) / (14 - k);
  int squared = 0;
  while (squared < halvings && max(abs(value_of_(excess))) < 0.5) {
    excess = 2 * excess + excess * excess;
    squared += 1;
  }
  matrix[n, n] result = add_diag(excess, 1);
  for (k in (squared + 1):halvings) result *= result;
  return result;
}

matrix matrix_exp_multiply(matrix A, matrix B) {
  return matrix_exp(A) * B;
}

matrix scale_matrix_exp_multiply(real t, matrix A, matrix B) {
  return matrix_exp(t * A) * B;
}
