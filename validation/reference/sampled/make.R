# Case-cohort samples and matched sets, as the survival package fits them. Run it in this folder.
library(survival)
set.seed(1)
n <- 3000
cohort <- data.frame(id = 1:n, x = round(rnorm(n), 2), z = rbinom(n, 1, 0.4))
cohort$stratum <- 1 + (cohort$x + rnorm(n, 0, 0.5) > 0.9)
onset <- rexp(n, 0.003 * exp(0.6 * cohort$x + 0.4 * cohort$z))
censoring <- runif(n, 6, 12)
cohort$time <- round(pmin(onset, censoring), 5)
cohort$status <- as.integer(onset < censoring)
cohort$member <- cohort$id %in% c(sample(which(cohort$stratum == 1), 120), sample(which(cohort$stratum == 2), 120))
drawn <- cohort[cohort$member | cohort$status == 1, ]
sizes <- table(cohort$stratum)
write.csv(cbind(drawn, size = as.vector(sizes[drawn$stratum])), "case_cohort.csv", row.names = FALSE)

sets <- do.call(rbind, lapply(which(cohort$status == 1)[1:70], function(case) {
  controls <- sample(which(cohort$time > cohort$time[case] & cohort$id <= 400), sample(1:3, 1))
  cbind(cohort[c(case, controls), c("id", "x", "z", "time", "status")], set = case, case = c(1, 0 * controls))
}))
write.csv(sets, "matched.csv", row.names = FALSE)

model <- Surv(time, status) ~ x + z
high <- drawn[drawn$stratum == 2, ]
fits <- list(
  lin_ying = cch(model, high, ~member, ~id, cohort.size = sizes[[2]], method = "LinYing", robust = TRUE),
  borgan = cch(model, drawn, ~member, ~id, ~stratum, cohort.size = sizes, method = "II.Borgan"),
  clogit = clogit(case ~ x + z + strata(set), sets)
)
rows <- lapply(names(fits), function(name) {
  data.frame(fit = name, term = c("x", "z"), beta = as.vector(coef(fits[[name]])), se = sqrt(diag(fits[[name]]$var)))
})
write.csv(do.call(rbind, rows), "values.csv", row.names = FALSE)
writeLines(c(R.version.string, paste("survival", packageVersion("survival"))), "versions.txt")
