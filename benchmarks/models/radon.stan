// Log radon by floor, with an intercept and a slope for each county, in non-centred form.
data {
  int<lower=0> N;
  int<lower=0> J;
  array[N] int<lower=1, upper=J> county_idx;
  vector[N] floor_measure;
  vector[N] log_radon;
}
parameters {
  real<lower=0> noise;
  real<lower=0> intercept_sd;
  real<lower=0> slope_sd;
  vector[J] intercept_z;
  vector[J] slope_z;
  real intercept_mean;
  real slope_mean;
}
transformed parameters {
  vector[J] intercept = intercept_mean + intercept_sd * intercept_z;
  vector[J] slope = slope_mean + slope_sd * slope_z;
}
model {
  noise ~ normal(0, 1);
  intercept_sd ~ normal(0, 1);
  slope_sd ~ normal(0, 1);
  intercept_mean ~ normal(0, 10);
  slope_mean ~ normal(0, 10);
  intercept_z ~ normal(0, 1);
  slope_z ~ normal(0, 1);
  for (house in 1:N) {
    real expected = intercept[county_idx[house]] + floor_measure[house] * slope[county_idx[house]];
    target += normal_lpdf(log_radon[house] | expected, noise);
  }
}
