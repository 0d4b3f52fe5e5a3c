# Rscript peers.R TASK FOLDER SETTING. Each task returns its CPU seconds, then answers to compare with ours.
# Status 0 is censored, 1 the cause of interest and 2 competing. Covariates are named z..., and features x....
arguments <- commandArgs(trailingOnly = TRUE)
names <- readLines(file.path(arguments[2], "names"))
file <- file.path(arguments[2], "data")
values <- matrix(readBin(file, "double", file.size(file) / 8), ncol = length(names), dimnames = list(NULL, names))
setting <- as.numeric(arguments[3])
z <- values[, startsWith(names, "z"), drop = FALSE]
x <- values[, startsWith(names, "x"), drop = FALSE]
d <- as.data.frame(values[, !startsWith(names, "x"), drop = FALSE])
library(survival)

timed <- function(run, repeats = 1) {
  spent <- replicate(repeats, sum(system.time(answers <<- run())[c("user.self", "sys.self")]))
  c(min(spent), unlist(answers))
}
risk_regression <- function() {
  suppressMessages({library(riskRegression); library(prodlim)})
  data.table::setDTthreads(1)
}
cause_specific <- function(data, terms = colnames(z)) {
  do.call(CSC, list(reformulate(terms, quote(Hist(time, status))), data))
}
scored <- function(risk) {
  found <- Score(list(model = risk), Hist(time, status) ~ 1, d, cause = 1, times = setting,
                 metrics = c("auc", "brier"), se.fit = TRUE, cens.model = "km")
  c(found$AUC$score[1, c("AUC", "se")], found$Brier$score[2, c("Brier", "se")])
}

# mice with its default methods and sweeps, and White and Royston's predictors. Whole numbers are factors.
by_mice <- function(count) {
  frame <- as.data.frame(lapply(as.data.frame(z), function(v) if (all(v == round(v), na.rm = TRUE)) factor(v) else v))
  for (cause in 1:2) {
    frame[[paste0("event", cause)]] <- d$event <- as.numeric(d$status == cause)
    frame[[paste0("hazard", cause)]] <- mice::nelsonaalen(d, "time", "event")
  }
  mice::mice(frame, m = count, printFlag = FALSE, seed = 1)
}

tasks <- list(
  mice = function() timed(function() by_mice(setting)$m),
  # The fastest loop that survival offers: its inner fitter, started from the covariate-only estimates.
  warm_loop = function() {
    counting <- "entry" %in% names
    y <- if (counting) Surv(d$entry, d$time, d$status == 1) else Surv(d$time, d$status == 1)
    fitter <- if (counting) agreg.fit else coxph.fit
    control <- coxph.control()
    fit <- function(design, start) {
      fitter(design, y, strata = NULL, offset = NULL, init = start, control = control, weights = NULL,
             method = "efron", rownames = NULL, resid = FALSE)
    }
    start <- c(fit(z, NULL)$coefficients, 0)
    last <- length(start)
    timed(repeats = 3, function() {
      design <- cbind(z, 0)
      beta <- se <- p <- numeric(ncol(x))
      for (j in seq_len(ncol(x))) {
        design[, last] <- x[, j]
        one <- fit(design, start)
        beta[j] <- one$coefficients[last]
        se[j] <- sqrt(one$var[last, last])
        p[j] <- pchisq(2 * diff(one$loglik), 1, lower.tail = FALSE)
      }
      beta
    })
  },
  # The same for a feature and its product with the last covariate, on rows that are already split.
  product_loop = function() {
    y <- Surv(d$entry, d$time, d$status == 1)
    control <- coxph.control()
    fit <- function(design, start) {
      agreg.fit(design, y, strata = NULL, offset = NULL, init = start, control = control, weights = NULL,
                method = "efron", rownames = NULL, resid = FALSE)
    }
    start <- c(fit(z, NULL)$coefficients, 0, 0)
    last <- length(start)
    timed(repeats = 3, function() {
      design <- cbind(z, 0, 0)
      vapply(seq_len(ncol(x)), function(j) {
        design[, last - 1] <- x[, j]
        design[, last] <- x[, j] * z[, ncol(z)]
        fit(design, start)$coefficients[last]
      }, 0)
    })
  },
  occupancy = function() {
    states <- 0:max(d$to)
    d$to <- factor(d$to, states, c("censored", states[-1]))
    d$from <- factor(d$from, states)
    timed(function() tail(survfit(Surv(entry, time, to) ~ 1, d, id = id, istate = from)$std.err, 1))
  },
  # The loop that people write: coxph and cox.zph for both causes, and crr.
  usual_loop = function() timed(function() sapply(seq_len(ncol(x)), function(j) {
    d$feature <- x[, j]
    beta <- sapply(1:2, function(cause) {
      fit <- coxph(reformulate(c("feature", colnames(z)), quote(Surv(time, status == cause))), d, x = TRUE)
      cox.zph(fit)
      coef(fit)[1]
    })
    c(beta, cmprsk::crr(d$time, d$status, cbind(x[, j], z))$coef[1])
  })),
  fit = function() timed(repeats = 3, function() {
    fit <- do.call(coxph, list(reformulate(colnames(z), quote(Surv(time, status == 1))), quote(d), x = TRUE))
    cox.zph(fit)$table["GLOBAL", "chisq"]
  }),
  adjusted = function() {
    risk_regression()
    d$z0 <- factor(d$z0)
    timed(function() {
      risks <- ate(cause_specific(d), treatment = "z0", data = d, times = c(0.25, 0.5, 1), cause = 1, verbose = FALSE)
      tail(risks$meanRisk$se, 1)
    })
  },
  score = function() {
    risk_regression()
    timed(function() scored(z[, 1]))
  },
  cross_validation = function() {
    risk_regression()
    fold <- seq_len(nrow(d)) %% 10
    timed(function() {
      risk <- numeric(nrow(d))
      for (k in 0:9) risk[fold == k] <- predictRisk(cause_specific(d[fold != k, ]), d[fold == k, ], setting, cause = 1)
      scored(risk)
    })
  },
  path = function() {
    suppressMessages(library(glmnet))
    timed(function() {
      found <- glmnet(x, Surv(d$time, d$status == 1), family = "cox", alpha = setting, cox.ties = "efron")
      c(tail(found$lambda, 1), found$beta[, length(found$lambda)])
    })
  },
  signature = function() {
    suppressMessages(library(glmnet))
    timed(function() sapply(1:2, function(cause) {
      cv.glmnet(cbind(z, x), Surv(d$time, d$status == cause), family = "cox", alpha = setting, nfolds = 5,
                penalty.factor = rep(0:1, c(ncol(z), ncol(x))), cox.ties = "efron")$lambda.min
    }))
  },
  mixed_model = function() timed(repeats = 3, function() sapply(seq_len(ncol(x)), function(j) {
    d$marker <- x[, j]
    control <- nlme::lmeControl(returnObject = TRUE)
    nlme::fixef(nlme::lme(marker ~ time, random = ~ time | subject, data = d, control = control))[2]
  }))
)
writeBin(as.numeric(tasks[[arguments[1]]]()), file.path(arguments[2], "out"))
