// Formula: y ~ round(x, 1) + conc + (1 | zip)
// Family: gaussian (mu = identity)
data {
  int<lower=1> N;
  vector[N] Y;  // y
  int<lower=1> N_zip;  // the levels of zip
  array[N] int<lower=1, upper=N_zip> J_zip;
  matrix[N, 2] X;  // roundx1, conc0.4
}
transformed data {
  vector[2] means_X;
  matrix[N, 2] Xc;
  for (k in 1:2) {
    means_X[k] = mean(X[:, k]);
    Xc[:, k] = X[:, k] - means_X[k];
  }
}
parameters {
  vector<lower=0>[1] sd_zip;  // sd_zip__Intercept
  matrix[N_zip, 1] z_zip;  // the effects, standardised
  vector[2] b;  // b_roundx1, b_conc0.4
  real Intercept;  // where each predictor is at its mean
  real<lower=0> sigma;
}
transformed parameters {
  matrix[N_zip, 1] r_zip = diag_post_multiply(z_zip, sd_zip);
  real lprior = 0;
  lprior += student_t_lpdf(sd_zip | 3, 0, 2.5) - student_t_lccdf(0 | 3, 0, 2.5);
  lprior += student_t_lpdf(Intercept | 3, 3.5, 2.5);
  lprior += student_t_lpdf(sigma | 3, 0, 2.5) - student_t_lccdf(0 | 3, 0, 2.5);
}
model {
  vector[N] mu = Intercept + Xc * b + r_zip[J_zip, 1];
  target += normal_lpdf(Y | mu, sigma);
  target += lprior;
  target += std_normal_lpdf(to_vector(z_zip));
}
generated quantities {
  real b_Intercept = Intercept - dot_product(means_X, b);
}
