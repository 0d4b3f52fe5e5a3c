# CPU seconds per feature of the fastest loop that R's survival offers: coxph.fit from the covariate-only estimates.
# Arguments: a file of doubles (time, event, covariates, features, by column), the counts of samples, covariates and
# features, and a file for the estimates.
library(survival)
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[2]); q <- as.integer(arguments[3]); m <- as.integer(arguments[4])
data <- matrix(readBin(arguments[1], "double", n * (2 + q + m)), n)
y <- Surv(data[, 1], data[, 2])
design <- cbind(data[, 2 + seq_len(q), drop = FALSE], 0)
control <- coxph.control()
fit <- function(x, start) {
  coxph.fit(x, y, strata = NULL, offset = NULL, init = start, control = control, weights = NULL,
            method = "efron", rownames = NULL, resid = FALSE)
}
start <- c(fit(design[, seq_len(q), drop = FALSE], NULL)$coefficients, 0)
beta <- se <- p <- numeric(m)
loop <- function() {
  for (j in seq_len(m)) {
    design[, q + 1] <- data[, 2 + q + j]
    one <- fit(design, start)
    beta[j] <<- one$coefficients[q + 1]
    se[j] <<- sqrt(one$var[q + 1, q + 1])
    p[j] <<- pchisq(2 * diff(one$loglik), 1, lower.tail = FALSE)
  }
}
seconds <- min(replicate(3, sum(system.time(loop())[c("user.self", "sys.self")])))
writeBin(c(seconds / m, beta), arguments[5])
