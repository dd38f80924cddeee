# R's answers for conformance/after_fit.py. The arguments are a folder, a step and a seed.
suppressMessages({library(brms); library(emmeans); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
seed <- as.integer(arguments[3])
answer <- function(values) write_json(values, "answers.json", digits = NA, auto_unbox = TRUE)

if (arguments[2] == "tables") {
  write.csv(lme4::cbpp, "cbpp.csv", row.names = FALSE)
  write.csv(mtcars, "cars.csv", row.names = FALSE)
  answer(list())
}

# brms samples a model for itself, so these share nothing with Hyla but the data.
if (arguments[2] == "brms") {
  # Debian's BH package has no headers of its own.
  if (!nzchar(system.file("include", package = "BH"))) rstan::rstan_options(boost_lib = "/usr/include")
  priors <- prior(normal(0, 1), class = b) + prior(normal(0, 2), class = Intercept) + prior(normal(0, 1), class = sd)
  fit <- brm(incidence | trials(size) ~ period + (1 | herd), lme4::cbpp, binomial(), priors, chains = 4, iter = 6000,
             warmup = 1000, seed = seed, refresh = 0, save_pars = save_pars(all = TRUE))
  set.seed(seed)
  bridged <- bridgesampling::bridge_sampler(fit, silent = TRUE)
  rows <- read.csv("rows.csv")
  left_out <- loo::loo(fit)
  left_out$diagnostics$pareto_k <- as.numeric(rows$is_refitted)
  # By default brms gives a new group the effect of some known one. The model says to draw it from a normal.
  again <- function(method, ...) {
    result <- method(fit, ..., sample_new_levels = "gaussian", chains = 1, iter = 11000, refresh = 0)
    unname(result$pointwise[, 1])
  }
  pairs <- as.matrix(as.mcmc(pairs(emmeans(fit, "period")), sep.chains = FALSE))
  answer(list(
    log_evidence = bridged$logml, error = bridgesampling::error_measures(bridged)$cv,
    refitted = again(reloo, left_out), kfold = again(kfold, folds = rows$fold),
    pairs = unname(colMeans(pairs)), pairs_error = unname(apply(pairs, 2, posterior::mcse_mean))
  ))
}

# These start from Hyla's own draws, so they must agree to rounding.
if (arguments[2] == "draws") {
  cars <- transform(read.csv("cars.csv"), cyl = factor(cyl), gear = factor(gear))
  formula <- carb ~ cyl * wt + gear + am
  draws <- as.matrix(read.csv("coefficients.csv"))
  codings <- list(cyl = "contr.sum", gear = "contr.helmert")
  colnames(draws) <- colnames(model.matrix(formula, cars, contrasts.arg = codings))
  grid <- function(...) qdrg(formula, cars, mcmc = draws, link = "log", contrasts = codings, ...)
  means <- function(result) unname(colMeans(as.matrix(as.mcmc(result, sep.chains = FALSE))))
  by_gear <- emmeans(grid(), "cyl", by = "gear")
  on_response <- emmeans(regrid(grid()), "cyl", by = "gear")
  methods <- c("pairwise", "revpairwise", "trt.vs.ctrl", "consec", "eff")
  at <- function(wt) means(emmeans(grid(at = list(wt = wt)), "cyl"))
  log_lik <- as.matrix(read.csv("log_lik.csv"))
  left_out <- suppressWarnings(loo::loo(log_lik, r_eff = rep(1, ncol(log_lik)), save_psis = TRUE))
  columns <- function(coding) as.vector(t(coding(4)))
  answer(c(
    sapply(methods, function(method) means(contrast(on_response, method)), simplify = FALSE),
    list(
      link = means(by_gear), response = means(on_response), slopes = at(3) - at(2),
      custom = means(contrast(by_gear, list(ends = c(-1, 0, 1)))),
      ratios = unname(colMeans(exp(as.matrix(as.mcmc(pairs(by_gear), sep.chains = FALSE))))),
      elpd = unname(left_out$pointwise[, "elpd_loo"]), k = left_out$diagnostics$pareto_k,
      weighted = unname(colSums(weights(left_out$psis_object, log = FALSE) * draws[, 1])),
      sum = columns(contr.sum), helmert = columns(contr.helmert), poly = columns(contr.poly),
      SAS = columns(contr.SAS), sdif = columns(MASS::contr.sdif)
    )
  ))
}
