# Simulates a cohort, and stores glmnet's coefficients and riskRegression's scores for it. Run in this folder.
suppressMessages({library(survival); library(glmnet); library(riskRegression); library(prodlim)})
set.seed(6)
n <- 200
x <- round(matrix(rnorm(n * 30), n, dimnames = list(NULL, paste0("g", 1:30))) + 0.6 * rnorm(n), 2)
age <- round(rnorm(n, 60, 10))
rate <- 0.1 * exp(0.03 * (age - 60) + 0.5 * x[, 1] - 0.4 * x[, 2])
times <- cbind(rexp(n, 0.12), rexp(n, rate), rexp(n, 0.06))
d <- data.frame(time = ceiling(4 * apply(times, 1, min)) / 4, status = apply(times, 1, which.min) - 1, age,
                weight = sample(1:3, n, TRUE), centre = sample(1:3, n, TRUE), risk = round(1 - exp(-3 * rate), 2))
d$entry <- round(d$time * runif(n) * rbinom(n, 1, 0.5) * 0.9, 2) + 0.001
write.csv(cbind(d, x), "data.csv", row.names = FALSE)

penalties <- c(0.1, 0.03, 0.01)
path <- function(case, y, alpha = 0.5, ties = "efron", ...) {
  # glmnet rescales the penalty factors to sum to the number of columns.
  fit <- glmnet(cbind(age, x), y, family = "cox", alpha = alpha, lambda = penalties * 30 / 31, cox.ties = ties,
                penalty.factor = c(0, rep(1, 30)), control = list(thresh = 1e-14), ...)
  data.frame(case, penalty = penalties, signif(t(as.matrix(coef(fit))), 8))
}
y <- Surv(d$time, d$status == 1)
write.csv(rbind(
  path("efron", y), path("breslow", y, ties = "breslow"), path("lasso", y, alpha = 1),
  path("weights", y, weights = d$weight), path("strata", stratifySurv(y, d$centre)),
  path("entry", Surv(d$entry, d$time, d$status == 1))
), "glmnet.csv", row.names = FALSE)

found <- Score(list(model = cbind(d$risk, d$risk)), Hist(time, status) ~ 1, d, cause = 1, times = c(3, 6.1),
               metrics = c("auc", "brier"), se.fit = TRUE, cens.model = "km")
brier <- subset(found$Brier$score, model == "model")
write.csv(data.frame(horizon = brier$times, auc = found$AUC$score$AUC, auc_se = found$AUC$score$se,
                     brier = brier$Brier, brier_se = brier$se), "score.csv", row.names = FALSE)
writeLines(c(R.version.string, sapply(c("survival", "glmnet", "riskRegression"),
                                      function(p) paste(p, packageVersion(p)))), "versions.txt")
