# Times one peer on data written by benchmarks/risk.py, and writes its CPU seconds followed by its answers.
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[3])
data <- matrix(readBin(arguments[2], "double", file.size(arguments[2]) / 8), n)
cpu <- function(expression) sum(system.time(expression)[1:2])

if (arguments[1] == "score") {
  suppressMessages({library(riskRegression); library(survival); library(prodlim)})
  data.table::setDTthreads(1)
  samples <- data.frame(time = data[, 1], status = data[, 2])
  seconds <- cpu(found <- Score(list(model = data[, 3]), Hist(time, status) ~ 1, samples, cause = 1,
                                times = as.numeric(arguments[5]), metrics = c("auc", "brier"), se.fit = TRUE,
                                cens.model = "km"))
  answers <- c(unlist(found$AUC$score[1, c("AUC", "se")]), unlist(found$Brier$score[2, c("Brier", "se")]))
} else {
  suppressMessages({library(glmnet); library(survival)})
  x <- data[, -(1:2)]
  seconds <- cpu(found <- glmnet(x, Surv(data[, 1], data[, 2] == 1), family = "cox", alpha = as.numeric(arguments[5]),
                                 cox.ties = "efron"))
  answers <- c(tail(found$lambda, 1), found$beta[, length(found$lambda)])
}
writeBin(unname(c(seconds, answers)), arguments[4])
