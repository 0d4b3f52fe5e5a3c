# Writes the tables beside this file. From this folder: Rscript make.R
library(survival)
set.seed(5)
save_table <- function(table, name) write.csv(format(table, digits = 13, trim = TRUE), name, row.names = FALSE, quote = FALSE)
states <- c("start", "recovery", "infection", "relapse", "death")
rates <- list(start = c(recovery = 0.05, infection = 0.03, relapse = 0.015, death = 0.012),
              recovery = c(infection = 0.02, relapse = 0.015, death = 0.012),
              infection = c(relapse = 0.02, death = 0.03), relapse = c(death = 0.06))

# Half enter late, and some of those are in a later state by then. Times are whole days, so many are tied.
stays <- do.call(rbind, lapply(1:260, function(sample) {
  person <- data.frame(sample, x = round(rnorm(1), 2), z = rbinom(1, 1, 0.4), weight = round(runif(1, 0.5, 3), 1),
                       family = sample(60, 1))
  enters <- rbinom(1, 1, 0.5) * sample(12, 1)
  leaves <- enters + ceiling(rexp(1, 0.015))
  now <- 0; state <- "start"; rows <- NULL
  while (state %in% names(rates) && now < leaves) {
    waits <- rexp(length(rates[[state]]), rates[[state]] * exp(0.4 * person$x * seq_along(rates[[state]]) / 2 - 0.3 * person$z))
    time <- now + ceiling(min(waits))
    to <- if (time > leaves) "censored" else names(rates[[state]])[which.min(waits)]
    if (time > enters) rows <- rbind(rows, cbind(person, from = state, to, arrival = now, entry = max(now, enters), time = min(time, leaves)))
    now <- time; state <- to
  }
  rows
}))
save_table(stays, "stays.csv")
stays$from <- factor(stays$from, states)
stays$to <- factor(stays$to, c("censored", states[-1]))
begin <- c(1, 0, 0, 0, 0)

curves <- list(plain = survfit(Surv(entry, time, to) ~ 1, stays, id = sample, istate = from, p0 = begin, influence = TRUE),
               "weight+family" = survfit(Surv(entry, time, to) ~ 1, stays, id = sample, istate = from, p0 = begin,
                                                          influence = TRUE, weights = weight, cluster = family))
save_table(do.call(rbind, lapply(names(curves), function(design) {
  fit <- curves[[design]]
  at <- rowSums(fit$n.event) > 0
  data.frame(design, state = rep(fit$states, each = sum(at)), time = fit$time[at], probability = c(fit$pstate[at, ]),
             se = c(fit$std.err[at, ]))
})), "occupancy.csv")
means <- summary(curves$plain, rmean = 40)$table
# survfit counts from the first event, before which everyone is at the start.
means["start", "rmean"] <- means["start", "rmean"] + curves$plain$time[1]
save_table(data.frame(state = rownames(means), estimate = means[, "rmean"], se = means[, "se(rmean)"]), "time_in_state.csv")

tight <- coxph.control(eps = 1e-12, toler.chol = 1e-13)
save_table(do.call(rbind, lapply(names(rates), function(from) do.call(rbind, lapply(names(rates[[from]]), function(to) {
  own <- stays[stays$from == from, ]
  own$moved <- own$to == to
  fit <- coxph(Surv(entry, time, moved) ~ x + z, own, control = tight)
  waited <- if (from == "start") NULL else coxph(Surv(entry, time, moved) ~ x + z + arrival, own, control = tight)
  data.frame(from, to, term = c("x", "z"), beta = coef(fit), se = sqrt(diag(vcov(fit))),
             arrival = if (is.null(waited)) NA else coef(waited)[["arrival"]],
             markov = if (is.null(waited)) NA else 2 * (waited$loglik[2] - fit$loglik[2]))
})))), "coefficients.csv")

# survfit lets a profile make two moves at one time, so here each state's moves get a time of their own.
apart <- stays
apart$time <- stays$time + as.integer(stays$from) / 10
apart$entry <- ifelse(duplicated(stays$sample), c(0, head(apart$time, -1)), stays$entry)
fit <- coxph(Surv(entry, time, to) ~ x + z, apart, id = sample, istate = from, ties = "breslow", control = tight)
profiles <- data.frame(x = c(-1, 1.5), z = c(1, 0))
found <- summary(survfit(fit, newdata = profiles, p0 = begin), times = c(10, 40))
save_table(data.frame(expand.grid(time = c(10, 40), profile = 0:1, state = found$states), probability = c(found$pstate)), "profiles.csv")
writeLines(c(R.version.string, paste("survival", packageVersion("survival"))), "versions.txt")
