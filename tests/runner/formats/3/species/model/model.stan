// Formula: y ~ (1 | gr(species, cov = tree))
// Family: gaussian (mu = identity)
functions {
  // Each row of x is [a, residual] over its SD, where the residual is a u plus noise, and u holds K Brownian
  // motions at the row's species. From the tips up, each step of each motion is integrated out of the sum of
  // squares, as in Gaussian elimination. That leaves a pivot row for every step.
  array[] matrix brownian_pivots(matrix x, array[] int species, array[] int parent, vector branch) {
    int K = cols(x) - 1;
    int M = size(parent);
    array[M] matrix[K, K + 1] squares = rep_array(rep_matrix(0, K, K + 1), M);  // above the diagonal only
    array[M - 1] matrix[K, K + 1] pivots;
    for (n in 1:rows(x)) {
      for (i in 1:K) {
        for (j in 1:(K + 1)) {
          if (i <= j) squares[species[n], i, j] += x[n, i] * x[n, j];
        }
      }
    }
    for (node in 1:(M - 1)) {
      for (k in 1:K) {
        real share = branch[node] / (1 + branch[node] * squares[node, k, k]);
        for (j in 1:(K + 1)) {
          pivots[node, k, j] = squares[node, min(j, k), max(j, k)];
        }
        for (i in 1:K) {
          for (j in 1:(K + 1)) {
            if (i <= j) squares[node, i, j] -= share * pivots[node, k, i] * pivots[node, k, j];
          }
        }
      }
      for (i in 1:K) {
        for (j in 1:(K + 1)) {
          if (i <= j) squares[parent[node], i, j] += squares[node, i, j];
        }
      }
    }
    return pivots;
  }
  // The elimination subtracts squares of residual / noise, and would lose every digit as the noise nears 0.
  vector brownian_noise(vector residual, vector sds) {
    return sqrt(square(sds) + 1e-10 * mean(square(residual)));
  }
  real brownian_lpdf(vector residual, vector sds, matrix a, array[] int species, array[] int parent, vector branch) {
    int K = cols(a);
    int M = size(parent);
    vector[rows(a)] noise = brownian_noise(residual, sds);
    array[M - 1] matrix[K, K + 1] pivots
        = brownian_pivots(diag_pre_multiply(inv(noise), append_col(a, residual)), species, parent, branch);
    real total = normal_lpdf(residual | 0, noise);
    for (k in 1:K) {
      for (node in 1:(M - 1)) {
        real gain = branch[node] * pivots[node, k, k];
        total += (branch[node] * square(pivots[node, k, K + 1]) / (1 + gain) - log1p(gain)) / 2;
      }
    }
    return total;
  }
  // The motions at the tips, given the data: the same steps, drawn from the root down.
  matrix brownian_rng(vector residual, vector sds, matrix a, array[] int species, array[] int parent, vector branch) {
    int K = cols(a);
    int M = size(parent);
    vector[rows(a)] noise = brownian_noise(residual, sds);
    array[M - 1] matrix[K, K + 1] pivots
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
}
data {
  int<lower=1> N;
  vector[N] Y;  // y
  int<lower=1> N_species;  // the levels of species
  array[N] int<lower=1, upper=N_species> J_species;
  array[7] int<lower=0, upper=7> parent_species;  // in the tree
  vector[7] branch_species;  // lengths
  matrix[N, 1] Z_species;
}
parameters {
  vector<lower=0>[1] sd_species;  // sd_species__Intercept
  real Intercept;
  real<lower=0> sigma;
}
transformed parameters {
  real lprior = 0;
  lprior += student_t_lpdf(sd_species | 3, 0, 2.5) - student_t_lccdf(0 | 3, 0, 2.5);
  lprior += student_t_lpdf(Intercept | 3, 2.6, 2.5);
  lprior += student_t_lpdf(sigma | 3, 0, 2.5) - student_t_lccdf(0 | 3, 0, 2.5);
}
model {
  vector[N] mu = Intercept + rep_vector(0, N);
  target += brownian_lpdf(Y - mu | rep_vector(sigma, N), Z_species * diag_matrix(sd_species), J_species, parent_species, branch_species);
  target += lprior;
}
generated quantities {
  real b_Intercept = Intercept;
  real signal_species = square(sd_species[1]) / (square(sd_species[1]) + square(sigma));
  matrix[N_species, 1] r_species;
  {
    vector[N] mu = Intercept + rep_vector(0, N);
    r_species = brownian_rng(Y - mu, rep_vector(sigma, N), Z_species * diag_matrix(sd_species), J_species, parent_species, branch_species) * diag_matrix(sd_species)';
  }
}
