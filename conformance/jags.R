# Run one program by JAGS. The arguments are a folder, a seed, the steps of burn-in, the least and the most draws
# of a chain, the CPU seconds after which no more are begun, and whether to load the module glm.
suppressMessages(library(rjags))
arguments <- commandArgs(TRUE)
setwd(arguments[1])
numbers <- as.numeric(arguments[-1])
load.module("mix", quiet = TRUE)
if (numbers[6]) load.module("glm", quiet = TRUE)

values_in <- function(file) {
  found <- new.env()
  sys.source(file, found)
  as.list(found)
}
now <- function() sum(proc.time()[1:2])

chains <- 4
starts <- lapply(seq_len(chains), function(chain) {
  modifyList(values_in("init.R"), list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 10 * numbers[1] + chain))
})
data <- values_in("data.R")
started <- now()
model <- suppressWarnings(jags.model("model.bug", data, starts, chains, n.adapt = 0, quiet = TRUE))
compiled <- now()
invisible(adapt(model, numbers[2] / 2, end.adaptation = TRUE, progress.bar = "none"))
update(model, numbers[2] / 2, progress.bar = "none")
# Only JAGS's own time counts, and not R's in gathering the draws.
seconds <- now() - compiled
draws <- numbers[3]
pace <- max(seconds, 1e-3) / numbers[2]
draws <- min(numbers[4], max(draws, round(numbers[5] / pace)))
monitors <- readLines("monitor.txt")
before <- now()
found <- jags.samples(model, monitors, draws, progress.bar = "none")
seconds <- seconds + now() - before

output <- file("draws.bin", "wb")
for (name in monitors) writeBin(as.vector(found[[name]]), output)
close(output)
cat(compiled - started, seconds, draws, "\n")
