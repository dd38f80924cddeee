// Formula: y ~ x + (1 | g)
// Family: gaussian (mu = identity)
data {
  int<lower=1> N;
  vector[N] Y;  // y
  int<lower=1> N_g;  // the levels of g
  array[N] int<lower=1, upper=N_g> J_g;
  matrix[N, 1] X;  // x
}
transformed data {
  vector[1] means_X;
  matrix[N, 1] Xc;
  for (k in 1:1) {
    means_X[k] = mean(X[:, k]);
    Xc[:, k] = X[:, k] - means_X[k];
  }
}
parameters {
  vector<lower=0>[1] sd_g;  // sd_g__Intercept
  matrix[N_g, 1] z_g;  // the effects, standardised
  vector[1] b;  // b_x
  real Intercept;  // where each predictor is at its mean
  real<lower=0> sigma;
}
transformed parameters {
  matrix[N_g, 1] r_g = diag_post_multiply(z_g, sd_g);
  real lprior = 0;
  lprior += student_t_lpdf(sd_g | 3, 0, 3.3) - student_t_lccdf(0 | 3, 0, 3.3);
  lprior += student_t_lpdf(Intercept | 3, 5.1, 3.3);
  lprior += student_t_lpdf(sigma | 3, 0, 3.3) - student_t_lccdf(0 | 3, 0, 3.3);
}
model {
  vector[N] mu = Intercept + Xc * b + r_g[J_g, 1];
  target += normal_lpdf(Y | mu, sigma);
  target += lprior;
  target += std_normal_lpdf(to_vector(z_g));
}
generated quantities {
  real b_Intercept = Intercept - dot_product(means_X, b);
}
