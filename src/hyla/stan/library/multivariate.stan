// Distributions of vectors and matrices, and hidden Markov models. Each column of `residuals` is one observation.

real log_diagonal_(matrix L) {
  return sum(log(diagonal(L)));
}

real multi_normal_density_(matrix residuals, matrix L) {
  return kept_(-sum(square(mdivide_left_tri_low(L, residuals))) / 2, residuals, L)
         - kept_(cols(residuals) * log_diagonal_(L), L) - kept_(size(residuals) * log(2 * pi()) / 2);
}

real precision_density_(matrix residuals, matrix precision) {
  return kept_(-trace_quad_form(precision, residuals) / 2, residuals, precision)
         + kept_(cols(residuals) * log_determinant_spd(precision) / 2, precision)
         - kept_(size(residuals) * log(2 * pi()) / 2);
}

real multi_t_density_(matrix residuals, real nu, matrix L) {
  int k = rows(residuals);
  if (!(nu > 0)) reject("the degrees of freedom are ", nu, ", but they must be positive");
  real kernel = -(nu + k) / 2 * sum(log1p(columns_dot_self(mdivide_left_tri_low(L, residuals)) / nu));
  real each = kept_(log_rising_factorial(nu / 2, k / 2.0) - k / 2.0 * log(nu), nu) - kept_(log_diagonal_(L), L);
  return kept_(kernel, residuals, nu, L) + cols(residuals) * (each - kept_(k / 2.0 * log(pi())));
}

matrix multi_t__rng(real nu, matrix centres, matrix L) {
  matrix[rows(centres), cols(centres)] draws;
  require_square_(L);
  for (j in 1:cols(centres)) {
    real spread = is_inf(nu) ? 1.0 : sqrt(nu / chi_square_rng(nu));
    draws[:, j] = centres[:, j] + spread * (L * to_vector(normal_rng(rep_vector(0, cols(L)), 1)));
  }
  return draws;
}

real multi_gp_cholesky_lpdf(matrix y, matrix L, vector w) {
  if (!(min(w) > 0)) reject(w, " must be positive");
  return multi_normal_density_(diag_pre_multiply(sqrt(w), y)', L) + kept_(cols(y) * sum(log(w)) / 2, w);
}

real multi_gp_lpdf(matrix y, matrix covariance, vector w) {
  return multi_gp_cholesky_lupdf(y | cholesky_decompose(covariance), w);
}

// The log of the integral of det(R)^(eta - 1) over correlation matrices (Lewandowski et al. 2009).
real lkj_volume_(int n, real eta) {
  real total = 0;
  if (!(eta > 0)) reject("the shape is ", eta, ", but it must be positive");
  for (k in 1:(n - 1)) total += k * ((2 * eta - 2 + k) * log(2) + lbeta(eta + (k - 1) / 2.0, eta + (k - 1) / 2.0));
  return total;
}

real lkj_corr_cholesky_lpdf(matrix L, real eta) {
  real kernel = 0;
  require_square_(L);
  require_lower_triangular_(L);
  for (k in 2:rows(L)) kernel += (rows(L) - k + 2 * eta - 2) * log(L[k, k]);
  return kept_(kernel, L, eta) - kept_(lkj_volume_(rows(L), eta), eta);
}

real lkj_corr_lpdf(matrix R, real eta) {
  require_corr_matrix_(R);
  return kept_((eta - 1) * log_determinant_spd(R), R, eta) - kept_(lkj_volume_(rows(R), eta), eta);
}

real lkj_cov_lpdf(matrix S, vector mu, vector sigma, real eta) {
  vector[rows(S)] sds = sqrt(diagonal(S));
  return lognormal_lupdf(sds | mu, sigma) + lkj_corr_lupdf(quad_form_diag(S, inv(sds)) | eta);
}

matrix lkj_corr_cholesky_rng(int n, real eta) {
  vector[(n * (n - 1)) %/% 2] free;
  if (!(eta > 0)) reject("the shape is ", eta, ", but it must be positive");
  for (i in 2:n)
    for (j in 1:(i - 1)) {
      real shape = eta + (n - 1 - j) / 2.0;
      free[((i - 1) * (i - 2)) %/% 2 + j] = logit(beta_rng(shape, shape)) / 2;
    }
  return cholesky_factor_corr_constrain(free, n);
}

matrix lkj_corr_rng(int n, real eta) {
  return tcrossprod(lkj_corr_cholesky_rng(n, eta));
}

void require_degrees_(real nu, int n) {
  if (!(nu > n - 1)) reject("the degrees of freedom are ", nu, ", but they must exceed ", n - 1);
}

// What the Wishart and its inverse share. The trace is that of inverse(A A') B B'.
real wishart_core_(real nu, matrix A, matrix B) {
  require_degrees_(nu, rows(A));
  require_square_(B);
  return kept_(nu * log_diagonal_(B), nu, B) - kept_(nu * log_diagonal_(A), nu, A)
         - kept_(sum(square(mdivide_left_tri_low(A, B))) / 2, A, B)
         - kept_(nu * rows(A) / 2 * log(2) + lmgamma(rows(A), nu / 2), nu);
}

// The log Jacobian of L L', less the power of the determinant that both densities have.
real factor_terms_(matrix L) {
  require_cholesky_factor_cov_(L);
  return kept_(-dot_product(linspaced_vector(rows(L), 1, rows(L)), log(diagonal(L))), L) + kept_(rows(L) * log(2));
}

real wishart_lpdf(matrix W, real nu, matrix S) {
  matrix[rows(W), rows(W)] L = cholesky_decompose(W);
  return wishart_core_(nu, cholesky_decompose(S), cholesky_decompose(W)) - kept_((rows(W) + 1) * log_diagonal_(L), W);
}

real inv_wishart_lpdf(matrix W, real nu, matrix S) {
  matrix[rows(W), rows(W)] L = cholesky_decompose(W);
  return wishart_core_(nu, cholesky_decompose(W), cholesky_decompose(S)) - kept_((rows(W) + 1) * log_diagonal_(L), W);
}

real wishart_cholesky_lpdf(matrix L, real nu, matrix L_S) {
  return wishart_core_(nu, L_S, L) + factor_terms_(L);
}

real inv_wishart_cholesky_lpdf(matrix L, real nu, matrix L_S) {
  return wishart_core_(nu, L, L_S) + factor_terms_(L);
}

// Bartlett's decomposition.
matrix wishart_cholesky_rng(real nu, matrix L_S) {
  int n = rows(L_S);
  matrix[n, n] A = rep_matrix(0, n, n);
  require_degrees_(nu, n);
  for (j in 1:n) {
    A[j, j] = sqrt(chi_square_rng(nu - j + 1));
    for (i in (j + 1):n) A[i, j] = std_normal_rng();
  }
  return L_S * A;
}

matrix wishart_rng(real nu, matrix S) {
  return tcrossprod(wishart_cholesky_rng(nu, cholesky_decompose(S)));
}

// Flipped and transposed, Bartlett's factor is an upper one, whose inverse gives a lower factor directly.
matrix inv_wishart_cholesky_rng(real nu, matrix L_S) {
  return mdivide_right_tri_low(L_S, flipped_(wishart_cholesky_rng(nu, identity_matrix(rows(L_S))))');
}

matrix inv_wishart_rng(real nu, matrix S) {
  return tcrossprod(inv_wishart_cholesky_rng(nu, cholesky_decompose(S)));
}

// The Kalman filter.
real gaussian_dlm_obs_lpdf(matrix y, matrix F, matrix G, matrix V, matrix W, vector m0, matrix C0) {
  vector[rows(m0)] mean = m0;
  matrix[rows(m0), rows(m0)] covariance = C0;
  real total = 0;
  for (t in 1:cols(y)) {
    mean = G * mean;
    covariance = quad_form_sym(covariance, G') + W;
    matrix[rows(y), rows(y)] L = cholesky_decompose(quad_form_sym(covariance, F) + V);
    vector[rows(y)] surprise = mdivide_left_tri_low(L, y[:, t] - F' * mean);
    matrix[rows(y), rows(m0)] gain = mdivide_left_tri_low(L, F' * covariance);
    total -= dot_self(surprise) / 2 + log_diagonal_(L);
    mean += gain' * surprise;
    covariance -= crossprod(gain);
  }
  return kept_(total, y, F, G, V, W, m0, C0) - kept_(size(y) * log(2 * pi()) / 2);
}

real gaussian_dlm_obs_lpdf(matrix y, matrix F, matrix G, vector V, matrix W, vector m0, matrix C0) {
  return gaussian_dlm_obs_lupdf(y | F, G, diag_matrix(V), W, m0, C0);
}

// The forward algorithm: each state's probability given the observations so far, and the log marginal.
tuple(matrix, real) filtered_(matrix log_omega, matrix Gamma, vector rho) {
  matrix[rows(rho), cols(log_omega)] filtered;
  vector[rows(rho)] expected = rho;
  real total = 0;
  require_simplex_(rho);
  if (cols(log_omega) > 1) require_stochastic_row_(Gamma);
  for (t in 1:cols(log_omega)) {
    if (t > 1) expected = Gamma' * filtered[:, t - 1];
    real shift = value_of_(max(log_omega[:, t]));
    vector[rows(rho)] joint = expected .* exp(log_omega[:, t] - shift);
    total += shift + log(sum(joint));
    filtered[:, t] = joint / sum(joint);
  }
  return (filtered, total);
}

real hmm_marginal(matrix log_omega, matrix Gamma, vector rho) {
  return filtered_(log_omega, Gamma, rho).2;
}

matrix hmm_hidden_state_prob(matrix log_omega, matrix Gamma, vector rho) {
  matrix[rows(rho), cols(log_omega)] states = filtered_(log_omega, Gamma, rho).1;
  for (back in 1:(cols(states) - 1)) {
    int t = cols(states) - back;
    states[:, t] .*= Gamma * (states[:, t + 1] ./ fmax(Gamma' * states[:, t], 1e-300));
  }
  return states;
}

array[] int hmm_latent_rng(matrix log_omega, matrix Gamma, vector rho) {
  int n = cols(log_omega);
  matrix[rows(rho), n] filtered = filtered_(log_omega, Gamma, rho).1;
  array[n] int path;
  for (back in 1:n) {
    int t = n + 1 - back;
    vector[rows(rho)] weights = filtered[:, t];
    if (t < n) weights .*= Gamma[:, path[t + 1]];
    path[t] = categorical_rng(weights / sum(weights));
  }
  return path;
}
