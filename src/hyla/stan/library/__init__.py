"""Stan's functions and distributions. Importing a module registers its own."""

from hyla.stan.library import (  # noqa: F401
    bounds,
    categories,
    containers,
    continuous,
    discrete,
    elementwise,
    kernels,
    multivariate,
    operators,
    positive,
    reductions,
    regressions,
    solvers,
    written,
)
from hyla.stan.registry import OVERLOADS

__all__ = ["NOT_SUPPORTED", "OVERLOADS"]

# Each key lists names, separated by blanks, and its value is the feature that they belong to.
NOT_SUPPORTED = {
    "to_complex get_real get_imag conj arg proj polar fft fft2 inv_fft inv_fft2 "
    "complex_schur_decompose complex_schur_decompose_t complex_schur_decompose_u "
    "eigenvalues eigenvectors eigendecompose": "complex numbers",
    "laplace_marginal laplace_marginal_tol laplace_latent_rng laplace_latent_tol_rng "
    "generate_laplace_options laplace_marginal_poisson_log laplace_marginal_bernoulli_logit "
    "laplace_marginal_neg_binomial_2_log": "the embedded Laplace approximation",
    "dae dae_tol": "differential-algebraic equations",
}
