"""A normal regression with a known residual SD of 1, for which everything has a closed form."""

import numpy as np
from scipy import stats

import hyla

RANDOM = np.random.default_rng(1)
X = np.append(RANDOM.normal(size=23), 4)
Y = np.append(0.5 * X[:-1] + RANDOM.normal(size=23), 8)  # The last row sways the slope.
G = np.arange(24) // 4
DESIGN = np.column_stack([np.ones(24), X])
# The coefficients have a prior SD of 2, and any group effects one of 1.
COVARIANCE = np.eye(24) + 4 * DESIGN @ DESIGN.T
WITH_GROUPS = COVARIANCE + (G[:, None] == G)
POSTERIOR_COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN + np.eye(2) / 4)
POSTERIOR_MEAN = POSTERIOR_COVARIANCE @ DESIGN.T @ Y

PROGRAM = """
data { int N; vector[N] x; vector[N] y; array[N] int g; }
parameters { real a; real b; }
model { vector[N] mu = a + b * x; a ~ normal(0, 2); b ~ normal(0, 2); y ~ normal(mu, 1); }
generated quantities {
  real<lower=0> size = abs(normal_rng(b, 1));
  vector<lower=-100>[N] mu = a + b * x;
  vector[N] log_lik;
  array[N] real y_rep;
  for (n in 1:N) {
    y_rep[n] = normal_rng(mu[n], 1);
    if (n > 0) log_lik[n] = normal_lpdf(y[n] | mu[n], 1);
  }
}"""


def sample(model, **options):
    return hyla.sample(model, **{"seed": 1, "threads": 1, "quiet": True} | options)


def formula(terms="", **priors):
    priors = {"b": "normal(0, 2)", "sigma": "constant(1)"} | priors
    return sample(
        hyla.FormulaModel(f"y ~ 0 + Intercept + x {terms}", {"y": Y, "x": X, "g": G}, priors=priors)
    )


def program(code=PROGRAM, **options):
    return sample(hyla.StanModel(code=code, data={"N": 24, "x": X, "y": Y, "g": G}), **options)


def log_evidence(covariance=COVARIANCE):
    return stats.multivariate_normal(cov=covariance).logpdf(Y)


def held_out(folds, covariance=COVARIANCE):
    """The log density of each row, given the rows of the other folds."""
    found = []
    for row, fold in enumerate(folds):
        rest = folds != fold
        weights = np.linalg.solve(covariance[np.ix_(rest, rest)], covariance[rest, row])
        spread = np.sqrt(covariance[row, row] - weights @ covariance[rest, row])
        found.append(stats.norm.logpdf(Y[row], weights @ Y[rest], spread))
    return np.array(found)
