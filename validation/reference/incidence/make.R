# Writes the tables beside this file. From this folder: Rscript make.R
library(survival)
library(cmprsk)
set.seed(11)
save_table <- function(table, name) write.csv(format(table, digits = 14, trim = TRUE), name, row.names = FALSE, quote = FALSE)

n <- 120
d <- data.frame(x = round(rnorm(n), 2), z = rbinom(n, 1, 0.4), site = sample(c("a", "b"), n, TRUE),
                weight = round(runif(n, 0.5, 3), 1), family = sample(40, n, TRUE))
latent <- cbind(rexp(n, 0.04), rexp(n, 0.08 * exp(0.6 * d$x)), rexp(n, 0.05 * exp(0.7 * d$z)), rexp(n, 0.03))
d$time <- ceiling(apply(latent, 1, min))
d$status <- apply(latent, 1, which.min) - 1
d$entry <- floor(pmin(d$time, 10) * runif(n) * rbinom(n, 1, 0.6))
save_table(d, "samples.csv")
d$state <- factor(d$status, 0:3)
d$id <- seq_len(n)

curves <- list(
  plain = survfit(Surv(time, state) ~ 1, d),
  entry = survfit(Surv(entry, time, state) ~ 1, d, id = id),
  weight = survfit(Surv(time, state) ~ 1, d, weights = weight),
  family = survfit(Surv(time, state) ~ 1, d, id = id, cluster = family),
  "entry+weight+family" = survfit(Surv(entry, time, state) ~ 1, d, id = id, weights = weight, cluster = family))
save_table(do.call(rbind, lapply(names(curves), function(design) {
  fit <- curves[[design]]
  at <- rowSums(fit$n.event) > 0
  data.frame(design, cause = rep(1:3, each = sum(at)), time = fit$time[at], cif = c(fit$pstate[at, -1]),
             se = c(fit$std.err[at, -1]), event_free = fit$pstate[at, 1])
})), "incidence.csv")

horizons <- c(3, 8)
shown <- 1:8
tight <- coxph.control(eps = 1e-12, toler.chol = 1e-13)
risks <- function(design, risk) data.frame(design, row = rep(shown, each = 2), horizon = horizons, risk = c(risk))
# stype = 2 takes the matrix exponential of each jump, which shares the fall in survival among the causes.
combined <- function(fit) sapply(shown, function(i) {
  summary(survfit(fit, newdata = d[i, c("x", "z", "site")], stype = 2), times = horizons)$pstate[, , 2]
})
subdistribution <- crr(d$time, d$status, cbind(d$x, d$z), gtol = 1e-12, maxiter = 50)
predicted <- predict(subdistribution, cbind(d$x, d$z)[shown, ])
by_site <- lapply(1:3, function(k) {
  coxph(Surv(entry, time, status == k) ~ x + z + strata(site), d, weights = weight, ties = "efron", control = tight)
})
from_baselines <- sapply(shown, function(i) {
  curves <- lapply(by_site, survfit, newdata = d[i, ])
  jumps <- sapply(curves, function(curve) diff(c(0, curve$cumhaz)))
  total <- rowSums(jumps)
  gain <- ifelse(total > 0, -diff(c(1, exp(-cumsum(total)))) * jumps[, 1] / total, 0)
  sapply(horizons, function(horizon) sum(gain[curves[[1]]$time <= horizon]))
})
save_table(rbind(
  risks("breslow", combined(coxph(Surv(time, state) ~ x + z, d, id = id, ties = "breslow", control = tight))),
  risks("breslow+entry", combined(coxph(Surv(entry, time, state) ~ x + z, d, id = id, ties = "breslow", control = tight))),
  risks("efron+entry+site+weight", from_baselines),
  risks("fine_gray", predicted[findInterval(horizons, predicted[, 1]), -1])
), "risk.csv")
writeLines(c(R.version.string, paste(c("survival", "cmprsk"), c(format(packageVersion("survival")), format(packageVersion("cmprsk"))))), "versions.txt")
