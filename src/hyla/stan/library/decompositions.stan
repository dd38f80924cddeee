// QR, eigenvalues and singular values.

// Householder reflections, with `width` columns of Q. As in Stan, the diagonal of R is not negative.
tuple(matrix, matrix) reflected_(matrix A, int width) {
  int m = rows(A);
  int steps = min(m, cols(A));
  matrix[m, cols(A)] R = A;
  matrix[m, steps] mirrors = rep_matrix(0, m, steps);
  matrix[m, width] Q = add_diag(rep_matrix(0, m, width), 1);
  for (k in 1:steps) {
    real length = norm2(R[k:, k]);
    if (length > 0) {
      mirrors[k:, k] = R[k:, k];
      mirrors[k, k] += R[k, k] < 0 ? -length : length;
      mirrors[k:, k] *= sqrt(2 / dot_self(mirrors[k:, k]));
      for (j in k:cols(A)) R[k:, j] -= dot_product(mirrors[k:, k], R[k:, j]) * mirrors[k:, k];
    }
    R[(k + 1):, k] = rep_vector(0, m - k);
    if (R[k, k] < 0) {
      R[k, k:] = -R[k, k:];
      Q[k, k] = -1;
    }
  }
  for (back in 1:steps) {
    int k = steps + 1 - back;
    for (j in k:width) Q[k:, j] -= dot_product(mirrors[k:, k], Q[k:, j]) * mirrors[k:, k];
  }
  return (Q, R[:width]);
}

tuple(matrix, matrix) qr(matrix A) {
  return reflected_(A, rows(A));
}

tuple(matrix, matrix) qr_thin(matrix A) {
  return reflected_(A, min(rows(A), cols(A)));
}

matrix qr_Q(matrix A) {
  return qr(A).1;
}

matrix qr_R(matrix A) {
  return qr(A).2;
}

matrix qr_thin_Q(matrix A) {
  return qr_thin(A).1;
}

matrix qr_thin_R(matrix A) {
  return qr_thin(A).2;
}

// An orthogonal V for which the columns of A V are orthogonal, the longest first: Jacobi's one-sided
// rotations (Hestenes 1958), with no derivatives.
matrix right_singular_vectors_(matrix A) {
  int m = rows(A);
  int n = cols(A);
  matrix[m + n, n] W = append_row(value_of_(A), identity_matrix(n));
  int is_settled = 0;
  int sweeps = 0;
  if (!(sum(abs(W)) < positive_infinity())) reject(A, " is not finite");
  while (!is_settled && sweeps < 60) {
    is_settled = 1;
    sweeps += 1;
    for (q in 2:n)
      for (p in 1:(q - 1)) {
        real first = dot_self(W[:m, p]);
        real second = dot_self(W[:m, q]);
        real overlap = dot_product(W[:m, p], W[:m, q]);
        if (abs(overlap) > 4e-16 * sqrt(first) * sqrt(second)) {
          real ratio = (second - first) / (2 * overlap);
          real tangent = (ratio < 0 ? -1 : 1) / (abs(ratio) + hypot(1, ratio));
          real cosine = inv_sqrt(1 + square(tangent));
          vector[m + n] left = W[:, p];
          vector[m + n] right = W[:, q];
          W[:, p] = cosine * (left - tangent * right);
          W[:, q] = cosine * (right + tangent * left);
          if (abs(overlap) > 1e-14 * sqrt(first) * sqrt(second)) is_settled = 0;
        }
      }
  }
  return W[(m + 1):, sort_indices_desc(columns_dot_self(W[:m]))];
}

// V, with the derivative that first-order perturbation gives it. D is V' S V for the symmetric S.
// Eigenvalues within `resolution` count as equal: to divide by their gap would only magnify rounding errors.
matrix perturbed_(matrix V, matrix D, real resolution) {
  matrix[rows(D), rows(D)] turn;
  for (j in 1:rows(D))
    for (i in 1:rows(D)) {
      real gap = value_of_(D[j, j] - D[i, i]);
      turn[i, j] = abs(gap) <= resolution ? 0.0 : change_in_(D[i, j]) / gap;
    }
  return V + V * turn;
}

// Shifted to be negative definite, a symmetric matrix has its lowest eigenvalue as its largest singular value.
tuple(matrix, vector) eigendecompose_sym(matrix A) {
  int n = rows(A);
  require_symmetric_(A);
  matrix[n, n] V = right_singular_vectors_(add_diag(A, -1.1 * max(rep_row_vector(1, n) * abs(A))));
  matrix[n, n] D = quad_form((A + A') / 2, V);
  return (perturbed_(V, D, 1e-12 * value_of_(max(abs(diagonal(D))))), diagonal(D));
}

matrix eigenvectors_sym(matrix A) {
  return eigendecompose_sym(A).1;
}

vector eigenvalues_sym(matrix A) {
  return eigendecompose_sym(A).2;
}

tuple(matrix, vector, matrix) tall_svd_(matrix A) {
  matrix[cols(A), cols(A)] V = right_singular_vectors_(A);
  matrix[cols(A), cols(A)] moving = perturbed_(V, crossprod(A * V), 0);
  tuple(matrix[rows(A), cols(A)], matrix[cols(A), cols(A)]) scaled = qr_thin(A * moving);
  return (scaled.1, diagonal(scaled.2), moving);
}

tuple(matrix, vector, matrix) svd(matrix A) {
  if (rows(A) >= cols(A)) return tall_svd_(A);
  tuple(matrix[cols(A), rows(A)], vector[rows(A)], matrix[rows(A), rows(A)]) turned = tall_svd_(A');
  return (turned.3, turned.2, turned.1);
}

matrix svd_U(matrix A) {
  return svd(A).1;
}

vector singular_values(matrix A) {
  return svd(A).2;
}

matrix svd_V(matrix A) {
  return svd(A).3;
}

matrix generalized_inverse(matrix A) {
  int n = min(rows(A), cols(A));
  tuple(matrix[rows(A), n], vector[n], matrix[cols(A), n]) parts = svd(A);
  vector[n] inverted;
  for (k in 1:n) inverted[k] = parts.2[k] > parts.2[1] * size(A) * machine_precision() ? 1 / parts.2[k] : 0.0;
  return diag_post_multiply(parts.3, inverted) * parts.1';
}
