# For each case in cases.json: brms's program, its data, its design and its default priors.
suppressMessages(library(brms))
library(splines)
folder <- commandArgs(trailingOnly = TRUE)[1]
rows <- read.csv(file.path(folder, "table.csv"))
rows$o <- ordered(rows$o, c("low", "mid", "high", "top"))
A <- as.matrix(read.csv(file.path(folder, "A.csv"), row.names = 1))
W <- as.matrix(read.csv(file.path(folder, "W.csv"), row.names = 1, check.names = FALSE))
read <- function(text) if (nzchar(text)) eval(parse(text = text))

answer <- function(case) {
  model <- list(read(case[[1]]), data = rows, family = read(case[[2]]), data2 = list(A = A, W = W))
  model$knots <- if (grepl("s(turn", case[[1]], fixed = TRUE)) list(turn = c(-4, 4))
  given <- c(model, list(prior = read(case[[3]])))
  data <- unclass(do.call(standata, given))
  list(
    code = as.character(do.call(stancode, given)),
    shapes = lapply(data, function(x) I(if (is.null(dim(x))) length(x)[length(x) != 1] else dim(x))),
    values = lapply(data, function(x) I(as.numeric(x))),
    columns = I(as.character(colnames(data[["X"]]))),
    priors = do.call(default_prior, model)[c("prior", "class", "coef", "group", "dpar", "nlpar", "resp")]
  )
}

cases <- jsonlite::read_json(file.path(folder, "cases.json"))
answers <- lapply(cases, function(case) {
  tryCatch(suppressWarnings(suppressMessages(answer(case))), error = function(e) list(error = conditionMessage(e)))
})
jsonlite::write_json(answers, file.path(folder, "answers.json"), digits = NA, auto_unbox = TRUE, na = "string")
