# Write the tables of brms's vignettes: those of R packages, and those of its author's site.
arguments <- commandArgs(trailingOnly = TRUE)
save <- function(rows, name, ...) write.csv(rows, file.path(arguments[2], paste0(name, ".csv")), ...)
packages <- list(
  brms = c("epilepsy", "inhaler", "kidney", "loss"), MCMCglmm = "BTdata", mice = "nhanes", gamlss.data = "rent99",
  lme4 = c("cake", "cbpp", "grouseticks", "sleepstudy", "VerbAgg")
)
for (package in names(packages)) for (name in packages[[package]]) {
  data(list = name, package = package)
  save(get(name), name, row.names = FALSE)
}
set.seed(1)
save(mice::complete(mice::mice(nhanes, m = 1, printFlag = FALSE)), "nhanes_imputed", row.names = FALSE)
save(cbind(nhanes, se = rexp(nrow(nhanes), 2)), "nhanes", row.names = FALSE)
invisible(capture.output(additive <- mgcv::gamSim(6, 200, scale = 2)))
save(additive, "additive", row.names = FALSE)
save(read.csv(file.path(arguments[1], "fish.csv")), "fish", row.names = FALSE)
save(ape::vcv.phylo(ape::read.nexus(file.path(arguments[1], "phylo.nex"))), "A")
for (name in c("simple", "repeat", "effect", "pois")) {
  rows <- read.table(file.path(arguments[1], paste0("data_", name, ".txt")), header = TRUE)
  rows$obs <- seq_len(nrow(rows))
  if (name == "repeat") rows$species_mean <- ave(rows$cofactor, rows$phylo)
  save(rows, name, row.names = FALSE)
}
