// Each row of x is [a, residual] over its SD, where the residual is a u plus noise, and u holds K Brownian
// motions at the row's species. From the tips up, each step of each motion is integrated out of the sum of
// squares. That leaves a pivot row for every step, and at the root the sum itself.
array[] matrix brownian_pivots(matrix x, array[] int species, array[] int parent, vector branch) {
  int K = cols(x) - 1;
  int M = size(parent);
  array[M] matrix[K + 1, K + 1] squares = rep_array(rep_matrix(0, K + 1, K + 1), M);
  array[M] matrix[K, K + 1] pivots;
  for (n in 1:rows(x)) {
    squares[species[n]] += x[n]' * x[n];
  }
  for (node in 1:(M - 1)) {
    matrix[K + 1, K + 1] own = squares[node];
    for (k in 1:K) {
      row_vector[K + 1] pivot = own[k];
      real share = branch[node] / (1 + branch[node] * pivot[k]);
      pivots[node, k] = pivot;
      own -= share * pivot' * pivot;
    }
    squares[parent[node]] += own;
  }
  pivots[M] = rep_matrix(squares[M, K + 1, K + 1], K, K + 1);
  return pivots;
}
real brownian_lpdf(vector residual, vector noise, matrix a, array[] int species, array[] int parent, vector branch) {
  int M = size(parent);
  array[M] matrix[cols(a), cols(a) + 1] pivots
      = brownian_pivots(diag_pre_multiply(inv(noise), append_col(a, residual)), species, parent, branch);
  real total = pivots[M, 1, 1] + rows(a) * log(2 * pi());
  for (k in 1:cols(a)) {
    for (node in 1:(M - 1)) {
      total += log1p(branch[node] * pivots[node, k, k]);
    }
  }
  return -0.5 * total - sum(log(noise));
}
// The motions at the tips, given the data: the same steps, drawn from the root down.
matrix brownian_rng(vector residual, vector noise, matrix a, array[] int species, array[] int parent, vector branch) {
  int K = cols(a);
  int M = size(parent);
  array[M] matrix[K, K + 1] pivots
      = brownian_pivots(diag_pre_multiply(inv(noise), append_col(a, residual)), species, parent, branch);
  matrix[M, K] u = rep_matrix(0, M, K);
  for (back in 1:(M - 1)) {
    int node = M - back;
    u[node] = u[parent[node]];
    for (later in 1:K) {
      int k = K + 1 - later;
      real share = branch[node] / (1 + branch[node] * pivots[node, k, k]);
      u[node, k] += share * (pivots[node, k, K + 1] - dot_product(pivots[node, k, 1:K], u[node]))
                    + sqrt(share) * std_normal_rng();
    }
  }
  return u[1:((M + 1) %/% 2)];
}
