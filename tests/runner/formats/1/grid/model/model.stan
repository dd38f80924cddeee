// The heights in heights.json, in cm, are 30 adults of Nancy Howell's census of the !Kung,
// as published by Richard McElreath with Statistical Rethinking.
data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real mu;
  real<lower=0> sigma;
}
model {
  mu ~ normal(160, 20);
  sigma ~ exponential(0.1);
  y ~ normal(mu, sigma);
}
generated quantities {
  real y_new = normal_rng(mu, sigma);
}
