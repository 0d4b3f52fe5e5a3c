# Simulates data.csv and writes what survival and cmprsk find in it. Run from this folder: Rscript make.R
library(survival)
library(cmprsk)
set.seed(20)
n <- 250
d <- data.frame(age = round(rnorm(n, 60, 9), 1), grade = sample(c("I", "II", "III"), n, TRUE),
                site = sample(c("a", "b", "c"), n, TRUE), weight = round(runif(n, 0.5, 3), 2), family = sample(80, n, TRUE))
d$normal <- round(rnorm(n) + (d$age - 60) / 18, 3)
d$skewed <- round(rlnorm(n), 3)
d$rare <- as.numeric(runif(n) < 0.06)
d$gaps <- ifelse(runif(n) < 0.15, NA, round(rnorm(n), 3))
times <- cbind(rexp(n, 0.5), rexp(n, 0.7 * exp(0.5 * d$normal + 0.4 * (d$grade == "III"))), rexp(n, 0.4 * exp(0.3 * d$rare)))
d$status <- max.col(-times) - 1
d$exact <- round(apply(times, 1, min), 6)
d$tied <- ceiling(d$exact * 12)
d$entry <- round(d$exact * runif(n, 0, 0.9) * (runif(n) < 0.6), 7)
write.csv(d, "data.csv", row.names = FALSE)

control <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 50)
cox <- function(design, data, terms) {
  y <- if (design == "entry") "Surv(entry, exact, status == 1)" else "Surv(tied, status == 1)"
  extra <- switch(design, strata = "strata(site)", NULL)
  do.call(coxph, list(reformulate(c(terms, extra), str2lang(y)), data, control = control, x = TRUE,
                      ties = if (design == "breslow") "breslow" else "efron",
                      weights = if (design == "weights") data$weight, cluster = if (design == "cluster") data$family))
}
rows <- list()
keep <- function(model, design, feature, beta, se = NA, p = NA, ph_p = NA) {
  rows[[length(rows) + 1]] <<- data.frame(model, design, feature, beta, se, p, ph_p)
}
for (feature in c("normal", "skewed", "rare", "gaps")) {
  part <- d[!is.na(d[[feature]]), ]
  for (design in c("efron", "breslow", "strata", "entry", "weights", "cluster")) {
    fit <- cox(design, part, c("age", "grade", feature))
    plain <- !design %in% c("weights", "cluster")
    ratio <- 2 * (fit$loglik[2] - cox(design, part, c("age", "grade"))$loglik[2])
    keep("cause_specific", design, feature, coef(fit)[[4]], sqrt(fit$var[4, 4]),
         if (plain) pchisq(ratio, 1, lower.tail = FALSE) else NA, if (plain) cox.zph(fit)$table[feature, "p"] else NA)
  }
  x <- scale(model.matrix(reformulate(c("age", "grade", feature)), part)[, -1], scale = FALSE)
  fit <- crr(part$tied, part$status, x, gtol = 1e-12, maxiter = 50)
  keep("fine_gray", "efron", feature, fit$coef[[4]], sqrt(fit$var[4, 4]))
  fit <- crr(part$tied, part$status, x, cengroup = part$site, gtol = 1e-12, maxiter = 50)
  keep("fine_gray", "groups", feature, fit$coef[[4]])
  part$id <- seq_len(nrow(part))
  long <- finegray(Surv(entry, exact, factor(status)) ~ ., part, etype = "1", id = id)
  fit <- coxph(reformulate(c("age", "grade", feature), quote(Surv(fgstart, fgstop, fgstatus))), long, weights = fgwt,
               ties = "breslow", control = control)
  keep("fine_gray", "entry", feature, coef(fit)[[4]])
}
write.csv(do.call(rbind, rows), "scans.csv", row.names = FALSE)

fit <- cox("efron", d, c("age", "grade", "normal"))
test <- cox.zph(fit, terms = FALSE)
write.csv(cox.zph(fit)$table, "ph_tests.csv")
write.csv(data.frame(time = test$time, test$y), "schoenfeld.csv", row.names = FALSE)
write.csv(data.frame(martingale = residuals(fit)), "martingale.csv", row.names = FALSE)
write.csv(basehaz(fit, centered = FALSE), "baseline.csv", row.names = FALSE)
writeLines(c(R.version.string, paste("survival", packageVersion("survival")), paste("cmprsk", packageVersion("cmprsk"))), "versions.txt")
