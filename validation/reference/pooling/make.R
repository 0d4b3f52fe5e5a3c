# Rubin's rules as mice and mitml apply them. Run it in this folder.
set.seed(1)
estimates <- matrix(round(rnorm(24, 0.3, 0.08), 4), 8, 3, dimnames = list(NULL, c("a", "b", "c")))
se <- round(runif(8, 0.14, 0.2), 4)
correlation <- matrix(0.4, 3, 3) + diag(0.6, 3)
covariances <- vapply(se, function(s) s^2 * correlation, correlation)
write.csv(data.frame(estimates, se), "estimates.csv", row.names = FALSE)

one <- mice::pool.scalar(estimates[, "a"], se^2, n = 61, k = 1)
wald <- mitml:::.D1(t(estimates), covariances, df.com = NULL)
chi <- mitml:::.D2(rowSums(estimates^2) / se^2, 3)
values <- c(estimate = one$qbar, se = sqrt(one$t), freedom = one$df, fmi = one$fmi,
            wald = wald$F, wald_freedom = wald$v, chi = chi$F, chi_freedom = chi$v)
write.csv(data.frame(name = names(values), value = values), "values.csv", row.names = FALSE)
writeLines(c(R.version.string, paste(c("mice", "mitml"), c(format(packageVersion("mice")), format(packageVersion("mitml"))))),
           "versions.txt")
