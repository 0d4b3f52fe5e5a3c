# Rscript model.R TASK FILE: prints CPU seconds, then estimates to compare.
suppressMessages({library(survival); library(riskRegression)})
arguments <- commandArgs(TRUE)
d <- as.data.frame(data.table::fread(arguments[2]))
data.table::setDTthreads(1)
terms <- setdiff(names(d), c("time", "status"))
seconds <- function(run, repeats) min(replicate(repeats, sum(system.time(run())[1:2])))
if (arguments[1] == "fit") {
  formula <- reformulate(terms, quote(Surv(time, status == 1)))
  spent <- seconds(function() found <<- cox.zph(do.call(coxph, list(formula, quote(d), x = TRUE)))$table["GLOBAL", "chisq"], 3)
} else {
  d$group <- factor(d$group)
  spent <- seconds(function() {
    model <- do.call(CSC, list(reformulate(terms, quote(Hist(time, status))), quote(d)))
    risks <- ate(model, treatment = "group", data = d, times = c(0.25, 0.5, 1), cause = 1, verbose = FALSE)$meanRisk
    found <<- tail(risks$se, 1)
  }, 1)
}
cat(spent, format(found, digits = 12))
