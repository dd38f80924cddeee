// Whether a household switched wells, by the distance to a safe one and the arsenic in its own.
data {
  int<lower=0> N;
  array[N] int<lower=0, upper=1> switched;
  vector[N] dist;
  vector[N] arsenic;
}
transformed data {
  matrix[N, 2] predictors;
  predictors[:, 1] = dist / 100;
  predictors[:, 2] = arsenic;
}
parameters {
  real intercept;
  vector[2] slopes;
}
model {
  switched ~ bernoulli_logit(intercept + predictors * slopes);
}
