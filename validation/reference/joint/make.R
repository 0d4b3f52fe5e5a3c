# Joint models of one marker and two causes, from the likelihood's definition. Run it in this folder.
# It shares no code or parametrisation with survcore: the integrals are plain quadrature, and the derivatives numerical.
library(nlme)
set.seed(1)
n <- 200
knots <- c(1.5, 3.5)
causes <- c("relapse", "death")

# Simulate. The hazards are constant within steps of 0.01.
drug <- rbinom(n, 1, 0.5)
level <- 2 + 0.4 * drug + rnorm(n, 0, 0.8)
slope <- 0.15 + 0.1 * (level - 2) + rnorm(n, 0, 0.25)
grid <- seq(0.01, 7, 0.01)
value <- level + outer(slope, grid)
first_event <- function(hazard) {
  reached <- t(apply(hazard * 0.01, 1, cumsum)) > rexp(n)
  ifelse(rowSums(reached) > 0, grid[max.col(reached, "first")], Inf)
}
ends <- cbind(
  censored = runif(n, 3, 7),
  relapse = first_event(exp(-3.9 + 0.6 * value + 0.8 * slope - 0.5 * drug) * outer(rep(1, n), grid^0.2)),
  death = first_event(exp(-2.2 - 0.2 * value + 0.3 * drug))
)
samples <- data.frame(sample = 1:n, drug, time = round(apply(ends, 1, min) + 0.003, 3))
samples$status <- colnames(ends)[max.col(-ends, "first")]
visits <- expand.grid(time = c(0, 0.5, 1, 2, 3, 4, 5, 6), sample = 1:n)
visits <- visits[visits$time < samples$time[visits$sample], ]
visits$y <- round(level[visits$sample] + slope[visits$sample] * visits$time + rnorm(nrow(visits), 0, 0.3), 3)
write.csv(samples, "samples.csv", row.names = FALSE)
write.csv(visits, "visits.csv", row.names = FALSE)
visits$drug <- drug[visits$sample]

# Gauss's rules, from the eigenvalues of their Jacobi matrices. The weights sum to one.
gauss <- function(beside) {
  jacobi <- diag(0, length(beside) + 1)
  jacobi[row(jacobi) == col(jacobi) + 1] <- beside
  found <- eigen(jacobi + t(jacobi))
  list(x = found$values, w = found$vectors[1, ]^2)
}
hermite <- gauss(sqrt(1:10))
legendre <- gauss(1:9 / sqrt(4 * (1:9)^2 - 1))
legendre$x <- (legendre$x + 1) / 2

# Each subject's nodes for b stay where the mixed model alone puts its posterior.
mixed <- lme(y ~ time + drug, visits, ~ time | sample, method = "ML")
z <- as.matrix(expand.grid(hermite$x, hermite$x))
log_weight <- log(as.vector(outer(hermite$w, hermite$w))) + rowSums(z^2) / 2 + log(2 * pi)
b0 <- b1 <- log_w <- matrix(0, n, nrow(z))
for (i in 1:n) {
  design <- cbind(1, visits$time[visits$sample == i])
  root <- chol(solve(crossprod(design) / mixed$sigma^2 + solve(getVarCov(mixed))))
  nodes <- z %*% root
  b0[i, ] <- ranef(mixed)[i, 1] + nodes[, 1]
  b1[i, ] <- ranef(mixed)[i, 2] + nodes[, 2]
  log_w[i, ] <- log_weight + sum(log(diag(root)))
}

# A baseline has its log hazard, and nodes and weights for the integral from 0 to each exit.
exit <- samples$time
weibull <- list(
  start = c(intercept = -3, log_shape = 0),
  log_hazard = function(p, t) p[1] + p[2] + (exp(p[2]) - 1) * log(t),
  times = outer(exit, legendre$x^4),
  weights = outer(exit, 4 * legendre$x^3 * legendre$w)
)
short <- gauss(1:3 / sqrt(4 * (1:3)^2 - 1))
from <- outer(exit, c(0, knots), pmin)
width <- outer(exit, c(knots, Inf), pmin) - from
piecewise <- list(
  start = c(log_hazard_1 = -3, log_hazard_2 = -3, log_hazard_3 = -3),
  log_hazard = function(p, t) p[1 + findInterval(t, knots, left.open = TRUE)],
  times = from %x% t(rep(1, 4)) + width %x% t((short$x + 1) / 2),
  weights = width %x% t(short$w)
)

fit <- function(name, baseline, links) {
  of_marker <- c(fixef(mixed), getVarCov(mixed)[c(1, 2, 4)], mixed$sigma)
  names(of_marker) <- c("intercept", "time", "drug", "var_intercept", "cov_intercept_slope", "var_slope", "sigma")
  of_cause <- c(setNames(rep(0, length(links)), links), drug = 0, baseline$start)
  start <- c(of_marker, of_cause, of_cause)
  owner <- rep(c("", causes), c(length(of_marker), length(of_cause), length(of_cause)))

  loglik <- function(theta) {
    p <- as.list(theta[owner == ""])
    determinant <- p$var_intercept * p$var_slope - p$cov_intercept_slope^2
    if (min(determinant, p$var_slope, p$sigma) <= 0) return(-Inf)
    level <- p$intercept + p$drug * drug + b0
    slope <- p$time + b1
    latent <- level[visits$sample, ] + slope[visits$sample, ] * visits$time
    total <- rowsum(dnorm(visits$y - latent, 0, p$sigma, log = TRUE), visits$sample)
    distance <- (p$var_slope * b0^2 - 2 * p$cov_intercept_slope * b0 * b1 + p$var_intercept * b1^2) / determinant
    total <- total - distance / 2 - log(2 * pi * sqrt(determinant))
    for (cause in causes) {
      own <- theta[owner == cause]
      constant <- own[["drug"]] * drug + own[["value"]] * level + if ("slope" %in% links) own[["slope"]] * slope else 0
      rising <- own[["value"]] * slope
      log_hazard <- function(t) baseline$log_hazard(own[names(baseline$start)], t) + constant + rising * t
      total <- total + (samples$status == cause) * log_hazard(exit)
      for (j in seq_len(ncol(baseline$times))) {
        total <- total - baseline$weights[, j] * exp(log_hazard(baseline$times[, j]))
      }
    }
    sum(log(rowSums(exp(total + log_w))))
  }

  scale <- ifelse(owner == "", 0.01, 0.1)
  best <- nlminb(start, function(theta) -loglik(theta), scale = 1 / scale, control = list(iter.max = 500, eval.max = 1000))
  stopifnot(best$convergence == 0)
  curvature <- optimHess(best$par, loglik, control = list(ndeps = scale / 100))
  data.frame(
    fit = name, cause = owner, term = names(start), estimate = signif(best$par, 8),
    se = signif(sqrt(diag(solve(-curvature))), 8), loglik = round(-best$objective, 6)
  )
}

values <- rbind(fit("weibull", weibull, "value"), fit("piecewise", piecewise, c("value", "slope")))
write.csv(values, "values.csv", row.names = FALSE)
writeLines(c(R.version.string, paste("nlme", packageVersion("nlme"))), "versions.txt")
