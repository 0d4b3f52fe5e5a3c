# Reference values for tests/analyses/test_against_r.py. Run it in this folder: Rscript make.R
# samples.csv, rna.csv and labs.csv are example_data() of tests/analyses/crossing.py, with gaps in g1.
# Each row of designs.csv is one combination of settings. Add rows to try others.
library(survival)
library(cmprsk)

samples <- merge(read.csv("samples.csv", na.strings = ""), read.csv("rna.csv"))
labs <- read.csv("labs.csv")
labs <- labs[!is.na(labs$g1), ]
designs <- read.csv("designs.csv", na.strings = "")
HORIZON <- 24
CUT <- 12
found <- list()
keep <- function(name, value) found[[length(found) + 1]] <<- data.frame(design = number, name, value = c(value))

prepared <- function(s) {
  d <- samples
  column <- function(name, otherwise) if (is.na(name)) otherwise else d[[name]]
  d$begin <- pmax(column(s$entry, 0), if (is.na(s$start)) 0 else s$start)
  d$state <- factor(d[[s$status]], c("censored", "relapse", "death", "other"))
  d$w <- column(s$weights, 1)
  d$unit <- column(s$cluster, d$sample)
  d$layer <- column(s$strata, "all")
  d$pool <- column(s$censoring_groups, "all")
  d$state <- droplevels(d$state)
  d[d$time > d$begin, ]
}

cox <- function(d, terms, cause = "relapse", ties = s$ties, robust = sampled) {
  d$event <- d$state == cause
  formula <- as.formula(paste("Surv(begin, time, event) ~", terms, "+ strata(layer)"))
  control <- coxph.control(eps = 1e-11, iter.max = 50)
  if (robust) coxph(formula, d, w, ties = ties, cluster = unit, control = control, model = TRUE)
  else coxph(formula, d, w, ties = ties, robust = FALSE, control = control, model = TRUE)
}
estimates <- function(fit, which = seq_along(coef(fit))) cbind(coef(fit), sqrt(diag(vcov(fit))))[which, ]

# The chance of being under observation just before t, up to a constant: Kaplan-Meier for censoring, and for entry.
observed <- function(d, t) {
  prod(sapply(sort(unique(c(d$time, d$begin)))[-1], function(u) {
    if (u >= t) return(1)
    risk <- sum(d$w[d$begin < u & d$time >= u])
    staying <- sum(d$w[d$begin < u & d$time > u])
    if (!staying) return(1)
    (1 - sum(d$w[d$time == u & d$state == "censored"]) / risk) * (1 + sum(d$w[d$begin == u]) / staying)
  }))
}

# Fine-Gray's risk sets, written out: a weighted row for each competing event and each later event time.
retained <- function(d) {
  times <- sort(unique(d$time[d$state == "relapse"]))
  grid <- sort(unique(d$time))
  chance <- lapply(split(d, d$pool), function(own) sapply(grid, function(t) observed(own, t) * (t <= max(own$time))))
  extra <- lapply(which(!d$state %in% c("censored", "relapse")), function(i) {
    later <- times[times > d$time[i]]
    rows <- d[rep(i, length(later)), ]
    k <- chance[[d$pool[i]]]
    transform(rows, w = w * k[match(later, grid)] / k[match(d$time[i], grid)], begin = later - 0.5, time = later)
  })
  long <- rbind(d, do.call(rbind, extra))
  long[long$w > 0, ]
}

# Everyone's risk of the first fit's cause if they were in one arm, averaged.
standardised <- function(d, fits, arm) {
  d$arm <- arm
  times <- seq_len(HORIZON)
  jumps <- lapply(fits, function(fit) {
    base <- basehaz(fit, centered = FALSE)
    layer <- if (is.null(base$strata)) "all" else sub(".*=", "", base$strata)
    rise <- sapply(split(base, layer), function(b) diff(c(0, stepfun(b$time, c(0, b$hazard))(times))))
    t(rise[, d$layer]) * c(exp(cbind(age = d$age, armtreated = d$arm == "treated")[, names(coef(fit)), drop = FALSE] %*% coef(fit)))
  })
  total <- Reduce(`+`, jumps)
  before <- exp(total - t(apply(total, 1, cumsum)))
  weighted.mean(rowSums(before * (1 - exp(-total)) * ifelse(total > 0, jumps[[1]] / total, 0)), d$w)
}

for (number in seq_len(nrow(designs))) {
  s <- designs[number, ]
  d <- prepared(s)
  sampled <- !is.na(s$weights) || !is.na(s$cluster)
  causes <- levels(d$state)[-1]
  arms <- c("control", "treated")

  known <- d[!is.na(d$g1), ]
  for (cause in causes) keep("scan", estimates(cox(known, "g1 + age + arm", cause), 1))
  keep("scan_fine_gray", coef(cox(retained(known), "g1 + age + arm", ties = "breslow", robust = FALSE))[1])
  if (!sampled) keep("scan_ph", cox.zph(cox(known, "g1 + age + arm"))$table["g1", "p"])
  late <- transform(known, begin = begin + 3)
  keep("scan_without_early", estimates(cox(late[late$time > late$begin, ], "g1 + age + arm"), 1))

  visits <- labs[order(labs$sample, labs$time), c("sample", "time", "g1")]
  names(visits) <- c("sample", "from", "marker")
  visits$to <- ave(visits$from, visits$sample, FUN = function(from) c(from[-1], Inf))
  long <- merge(d, visits)
  long$state[long$to < long$time] <- "censored"
  long <- transform(long, begin = pmax(begin, from), time = pmin(time, to))
  for (cause in causes) keep("markers", estimates(cox(long[long$begin < long$time, ], "marker + age + arm", cause), 1))

  fits <- lapply(causes, function(cause) cox(d, "age + arm", cause))
  for (fit in fits) keep("model", estimates(fit))
  keep("model_univariable", estimates(cox(d, "arm")))
  keep("model_wald", fits[[1]]$wald.test)
  keep("model_score", if (sampled) fits[[1]]$rscore else fits[[1]]$score)
  d$predictor <- fits[[1]]$linear.predictors
  ranked <- concordance(Surv(begin, time, state == "relapse") ~ predictor + strata(layer), d, weights = w,
                        cluster = unit, reverse = TRUE)
  keep("model_concordance", c(ranked$concordance, sqrt(ranked$var)))
  early <- transform(d, time = pmin(time, CUT), state = replace(state, time > CUT, "censored"), window = 0)
  parts <- rbind(early, transform(d, begin = pmax(begin, CUT), window = 1))
  parts <- transform(parts[parts$begin < parts$time, ], treated = arm == "treated")
  keep("model_windows", estimates(cox(
    parts, "I(age * (1 - window)) + I(age * window) + I(treated * (1 - window)) + I(treated * window)"
  )))
  keep("model_adjusted", sapply(arms, function(arm) standardised(d, fits, arm)))
  if (!sampled && is.na(s$strata) && s$ties == "breslow" && length(causes) > 1) {
    states <- coxph(Surv(begin, time, state) ~ age + arm, d, id = sample, ties = "breslow")
    keep("model_adjusted_survfit", sapply(arms, function(level) {
      everyone <- transform(d, arm = factor(level, arms))
      mean(summary(survfit(states, everyone, stype = 2), times = HORIZON)$pstate[1, , 2])
    }))
  }
  subdistribution <- cox(retained(d), "age + arm", ties = "breslow", robust = FALSE)
  keep("model_fine_gray", coef(subdistribution))
  keep("model_adjusted_fine_gray", sapply(arms, function(arm) standardised(d, list(subdistribution), arm)))
  # Each arm with its own baseline.
  split_up <- function(d, level = d$arm) transform(d, layer = paste(layer, level))
  own <- list(lapply(causes, function(cause) cox(split_up(d), "age", cause)),
              list(cox(split_up(retained(d)), "age", ties = "breslow", robust = FALSE)))
  for (fitted in own) keep("model_own_baselines", sapply(arms, function(arm) standardised(split_up(d, arm), fitted, arm)))
  # With censoring groups, only the estimate of crr is a reference.
  if (!sampled && all(is.na(s[c("entry", "strata", "censoring_groups")])) && length(causes) > 1) {
    fit <- crr(d$time, d$state, cbind(d$age, d$arm == "treated"), failcode = "relapse",
               cencode = "censored", gtol = 1e-12)
    keep("model_crr", sqrt(diag(fit$var)))
  }
  for (arm in arms) {
    curve <- survfit(Surv(begin, time, state) ~ 1, d[d$arm == arm, ], weights = w, id = sample, cluster = unit)
    at <- summary(curve, times = HORIZON)
    keep("incidence", c(at$pstate[2], at$std.err[2]))
  }
}
write.csv(do.call(rbind, found), "values.csv", row.names = FALSE, quote = FALSE)
writeLines(c(R.version.string, paste("survival", packageVersion("survival")), paste("cmprsk", packageVersion("cmprsk"))),
           "versions.txt")
