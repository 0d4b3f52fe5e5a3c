# What survival, cmprsk and riskRegression find in ../regression/data.csv. Run from this folder: Rscript make.R
suppressMessages({library(survival); library(cmprsk); library(riskRegression)})
d <- read.csv("../regression/data.csv", stringsAsFactors = TRUE)
d$event <- d$status == 1
control <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 50)
rows <- list()
keep <- function(name, value) rows[[length(rows) + 1]] <<- data.frame(name, value = as.vector(value))
cox <- function(formula, data = d, ...) do.call(coxph, list(formula, data, control = control, x = TRUE, ...))
ratio <- function(large, small) 2 * (large$loglik[2] - small$loglik[2])

fits <- list(
  efron = cox(Surv(tied, event) ~ age + grade + normal),
  strata = cox(Surv(tied, event) ~ age + grade + normal + strata(site)),
  entry = cox(Surv(entry, exact, event) ~ age + grade + normal),
  weights = cox(Surv(tied, event) ~ age + grade + normal, weights = d$weight, robust = TRUE),
  cluster = cox(Surv(tied, event) ~ age + grade + normal, cluster = d$family))
for (name in names(fits)) {
  fit <- fits[[name]]
  found <- if (name == "cluster") concordance(fit, cluster = d$family) else concordance(fit)
  keep(paste0("concordance_", name), c(found$concordance, sqrt(found$var)))
  keep(paste0("global_", name), c(fit$wald.test, if (is.null(fit$rscore)) fit$score else fit$rscore))
}
fit <- fits$efron
keep("dfbeta", residuals(fit, "dfbeta")[1:5, ])
keep("factor", ratio(fit, cox(Surv(tied, event) ~ age + normal)))
keep("trend", ratio(cox(Surv(tied, event) ~ age + as.numeric(grade) + normal), cox(Surv(tied, event) ~ age + normal)))
knots <- quantile(d$normal, c(0.05, 0.35, 0.65, 0.95))
curved <- cox(Surv(tied, event) ~ age + grade + splines::ns(normal, knots = knots[2:3], Boundary.knots = knots[c(1, 4)]))
keep("linearity", ratio(curved, fit))
crossed <- cox(Surv(tied, event) ~ age + grade * normal)
keep("interaction", ratio(crossed, fit))
nested <- cox(Surv(tied, event) ~ age + grade + grade:normal)
keep("subgroups", c(coef(nested)[4:6], sqrt(diag(nested$var))[4:6]))

split <- survSplit(Surv(tied, event) ~ ., d, cut = c(3, 8), episode = "window")
fit <- cox(Surv(tstart, tied, event) ~ age + grade + normal:factor(window) + strata(site), split)
keep("windows", c(coef(fit)[4:6], sqrt(diag(fit$var))[4:6]))
fit <- crr(d$tied, d$status, d$age - 60, matrix(d$normal, nrow(d), 3), function(t) cbind(t <= 3, t > 3 & t <= 8, t > 8),
           gtol = 1e-12, maxiter = 50)
keep("windows_fine_gray", c(fit$coef[2:4], sqrt(diag(fit$var))[2:4]))

keep("logrank", survdiff(Surv(tied, event) ~ grade, d)$chisq)
keep("gray", c(cuminc(d$tied, d$status, d$grade)$Tests[, "stat"], cuminc(d$exact, d$status, d$grade)$Tests[, "stat"]))
for (measure in c("event_free", "follow_up")) {
  curve <- survfit(Surv(exact, (status > 0) == (measure == "event_free")) ~ grade, d, conf.type = "log-log", robust = TRUE, id = seq_len(nrow(d)))
  keep(paste0("median_", measure), summary(curve)$table[, 7:9])
}

# Areas under the curves of each grade up to time 6, with each sample's influence on them.
d$id <- seq_len(nrow(d))
d$state <- factor(d$status)
for (design in c("plain", "weights", "cluster", "entry")) {
  d$w <- if (design == "weights") d$weight else 1
  d$begin <- if (design == "entry") d$entry else 0
  horizon <- if (design == "entry") 0.8 else 6
  d$end <- if (design == "entry") d$exact else d$tied
  areas <- lapply(split(d, d$grade), function(part) {
    curve <- survfit(Surv(begin, end, state) ~ 1, part, id = id, weights = w, influence = TRUE, start.time = min(d$begin))
    stopifnot(all.equal(sqrt(colSums(curve$influence.pstate[, , 2]^2))[dim(curve$influence.pstate)[2]], tail(curve$std.err[, 2], 1)))
    widths <- diff(pmin(c(min(d$begin), curve$time, Inf), horizon))
    influence <- matrix(0, nrow(d), 3)
    influence[part$id, ] <- sapply(1:3, function(state) curve$influence.pstate[, , state] %*% tail(widths, dim(curve$influence.pstate)[2]))
    list(mean = summary(curve, rmean = horizon)$table[, "rmean"], influence = rowsum(influence, if (design == "cluster") d$family else d$id))
  })
  se <- function(influence) sqrt(colSums(influence^2))
  keep(paste0("areas_", design), c(sapply(areas, function(a) a$mean), sapply(areas, function(a) se(a$influence))))
  keep(paste0("area_differences_", design), c(areas[[3]]$mean - areas[[1]]$mean, se(areas[[3]]$influence - areas[[1]]$influence)))
}
keep("rmean", summary(survfit(Surv(tied, status > 0) ~ grade, d), rmean = 6)$table[, c("rmean", "se(rmean)")])

# ate adds S(t-) dL at each event, which differs from survcore's rule by half a jump. Copies make the jumps small.
d <- do.call(rbind, lapply(0:15, function(copy) transform(d, exact = exact + copy * 1.01e-3 / 7)))
designs <- list(plain = "grade", strata = c("grade", "strata(site)"), own = "strata(grade)")
for (design in names(designs)) {
  terms <- c("age", "normal", designs[[design]])
  model <- do.call(CSC, list(reformulate(terms, quote(Hist(exact, status))), quote(d)))
  found <- ate(model, treatment = "grade", data = d, times = c(0.3, 0.8), cause = 1, product.limit = FALSE, verbose = FALSE)
  risk <- found$meanRisk[order(treatment, time)]
  keep(paste0("ate_risk_", design), c(risk$estimate, risk$se))
  difference <- found$diffRisk[A == "I"][order(time, B)]
  keep(paste0("ate_difference_", design), c(difference$estimate, difference$se))
}
write.csv(do.call(rbind, rows), "values.csv", row.names = FALSE)
versions <- sapply(c("survival", "cmprsk", "riskRegression"), function(name) paste(name, packageVersion(name)))
writeLines(c(R.version.string, versions), "versions.txt")
