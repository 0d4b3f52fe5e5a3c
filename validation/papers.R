# The R side of papers.py. It runs in a paper's folder, prepares the data afresh, and writes r_NAME.csv there.
suppressMessages({library(survival); library(cmprsk); library(mice); library(riskRegression); library(prodlim)})
d <- merge(read.delim("clinical.tsv"), read.csv("features.csv", check.names = FALSE), by = "sample")
leading <- read.csv("genes.csv")$feature
ours <- read.csv("predictions.csv", colClasses = c(sample = "character"))

keep <- function(name, rows) write.csv(do.call(rbind, rows), paste0("r_", name, ".csv"), row.names = FALSE)
columns <- function(terms, data) model.matrix(terms, data)[, -1]

# A row for each coefficient of each cause's Cox model, and of the Fine-Gray model of the first cause.
ratios <- function(data, x, fine_gray = TRUE) {
  rows <- function(model, cause, beta, variance) {
    data.frame(model, cause, place = seq_along(beta), beta, se = sqrt(diag(variance)), row.names = NULL)
  }
  found <- lapply(seq_along(causes), function(k) {
    fit <- coxph.fit(x, Surv(data$time, data$code == k), NULL, NULL, NULL, coxph.control(eps = 1e-11, iter.max = 50),
                     NULL, "efron", NULL, resid = FALSE)
    rows("cause_specific", causes[k], fit$coefficients, fit$var)
  })
  if (fine_gray) {
    fit <- crr(data$time, data$code, x, gtol = 1e-11, maxiter = 50)
    found <- c(found, list(rows("fine_gray", causes[1], fit$coef, fit$var)))
  }
  do.call(rbind, found)
}

# `scale` turns a gene's values into the steps that its ratio is for.
of_gene <- function(gene, data, x, scale = identity, fine_gray = gene %in% leading) {
  cbind(feature = gene, subset(ratios(data, cbind(scale(data[[gene]]), x), fine_gray), place == 1))
}

# Rubin's rules, for a table of ratios from each imputation.
pooled <- function(tables) {
  beta <- sapply(tables, `[[`, "beta")
  within <- rowMeans(sapply(tables, `[[`, "se")^2)
  between <- apply(beta, 1, var)
  m <- length(tables)
  result <- tables[[1]]
  result$beta <- rowMeans(beta)
  result$se <- sqrt(within + (1 + 1 / m) * between)
  result$mc_error <- sqrt(between / m)
  result
}

incidence <- function(data, groups) {
  curves <- timepoints(cuminc(data$time, data$code, groups), horizons)$est
  cells <- expand.grid(group = levels(factor(groups)), cause = causes, time = horizons)
  keep("incidence", list(cbind(cells, cif = as.vector(curves))))
}

risk_rows <- function(model, predictors, data, risks) {
  data.frame(model, predictors, horizon = rep(horizons, each = nrow(data)), sample = data$sample, risk = c(risks))
}

# Each cause's hazard is survfit's, and they are combined as in docs/methods.md. The multi-state survfit gives the
# same under Breslow's ties, but under Efron's its hazards (survival 3.8) are not those of the single causes.
cause_specific_risks <- function(predictors, terms, training, data) {
  curves <- lapply(1:2, function(k) {
    training$event <- training$code == k
    survfit(coxph(update(terms, Surv(time, event) ~ .), training, model = TRUE), data, se.fit = FALSE)
  })
  jumps <- lapply(curves, function(curve) diff(rbind(0, curve$cumhaz)))
  total <- jumps[[1]] + jumps[[2]]
  event_free <- exp(total - curves[[1]]$cumhaz - curves[[2]]$cumhaz)
  risks <- apply(event_free * ifelse(total > 0, -expm1(-total) * jumps[[1]] / total, 0), 2, cumsum)
  risk_rows("cause_specific", predictors, data, t(risks[findInterval(horizons, curves[[1]]$time), ]))
}

# The AUC of our risks, and each further model's paired difference from the clinical one.
judge <- function(data, cohort) {
  own <- ours[ours$cohort == cohort & ours$cause == causes[1] & ours$model == "cause_specific", ]
  further <- setdiff(own$predictors, "clinical")
  risks <- lapply(setNames(nm = c("clinical", further)), function(name) {
    rows <- own[own$predictors == name, ]
    tapply(rows$risk, rows[c("sample", "horizon")], identity)[data$sample, ]
  })
  auc <- Score(risks, Hist(time, code) ~ 1, data, cause = 1, times = horizons, metrics = "auc", null.model = FALSE)$AUC
  rows <- function(table, estimate) {
    data.frame(model = "cause_specific", predictors = table$model, horizon = table$times, estimate, se = table$se)
  }
  keep("performance", list(rows(auc$score, auc$score$AUC)))
  keep("gain", list(rows(auc$contrasts, auc$contrasts$delta.AUC)))
}

leukaemia <- function() {
  d$sex <- factor(d$sex)
  d$cytogenetics <- factor(d$cyto_ipssr, c("Very-Good", "Good", "Int", "Poor", "Very-Poor"),
                           c("good", "good", "intermediate", "poor", "poor"))
  d$tp53 <- factor(d$TP53 * (1 + d$TP53multi), 0:2, c("wild type", "one hit", "multi-hit"))
  adjust <- ~ age + sex + cut(bm_blast, c(-Inf, 5, 10, Inf), right = FALSE) + hb + log2(plt) + cytogenetics
  complete <- d[complete.cases(d[all.vars(adjust)]), ]
  genes <- names(which(colSums(complete[names(read.csv("features.csv", nrows = 1))[-1]]) >= 20))
  keep("scan", lapply(genes, of_gene, complete, columns(adjust, complete)))
  incidence(d, d$tp53)

  # As White and Royston advise, the imputation knows each cause's indicator and cumulative hazard.
  for (k in 1:2) {
    d$event <- as.integer(d$code == k)
    d[paste0(c("event", "hazard"), k)] <- list(d$event, nelsonaalen(d, time, event))
  }
  imputed <- function(tested) {
    known <- c(all.vars(adjust), tested, "event1", "hazard1", "event2", "hazard2")
    lapply(complete(mice(d[known], m = 20, printFlag = FALSE, seed = 1), "all"), cbind, d[c("time", "code")])
  }
  keep("pooled_scan", lapply(leading, function(gene) {
    pooled(lapply(imputed(gene), function(data) of_gene(gene, data, columns(adjust, data), fine_gray = FALSE)))
  }))
  terms <- update(adjust, ~ tp53 + I(age / 10) + . - age)
  keep("pooled_model", list(pooled(lapply(imputed("tp53"), function(data) ratios(data, columns(terms, data))))))

  scored <- d[complete.cases(d[c("age", "ipssr_score", "ipssm_score")]), ]
  scores <- c(clinical = "ipssr_score", `IPSS-M` = "ipssm_score")
  spline <- function(x) Hmisc::rcspline.eval(x, quantile(x, c(0.05, 0.35, 0.65, 0.95)), inclx = TRUE)
  keep("risks", lapply(names(scores), function(name) {
    x <- cbind(spline(scored$age), spline(scored[[scores[name]]]))
    frame <- data.frame(scored[c("sample", "time", "code")], x = unname(x))
    curves <- predict(crr(scored$time, scored$code, x, gtol = 1e-11, maxiter = 50, variance = FALSE), x)
    rbind(
      cause_specific_risks(name, reformulate(names(frame)[-1:-3]), frame, frame),
      risk_rows("fine_gray", name, scored, t(curves[findInterval(horizons, curves[, 1]), -1]))
    )
  }))
  judge(scored, "apparent")
}

breast <- function() {
  d <- d[complete.cases(d[c("grade", "tumour_size")]), ]
  d$er <- factor(d$er)
  d$grade <- factor(d$grade)
  d$bend <- Hmisc::rcspline.eval(d$nodes, c(0, 2, 9))[, 1]
  adjust <- ~ age + er + grade + nodes + bend + tumour_size
  genes <- names(read.csv("features.csv", nrows = 1, check.names = FALSE))[-1]
  keep("scan", lapply(genes, of_gene, d, columns(adjust, d), scale))
  d$gene <- d$aurka / sd(d$aurka)
  terms <- ~ gene + I(age / 10) + er + grade + nodes + bend + I(tumour_size / 10) + gene:er
  keep("model", list(ratios(d, columns(terms, d))))
  incidence(d, d$er)
  held_back <- d[d$cohort > 3, ]
  keep("risks", list(cause_specific_risks("clinical", adjust, d[d$cohort <= 3, ], held_back)))
  judge(held_back, "held_back")
}

paper <- commandArgs(TRUE)[1]
causes <- list(leukaemia = c("aml", "death"), breast = c("cancer_death", "other_death"))[[paper]]
horizons <- list(leukaemia = c(1, 3), breast = c(60, 120))[[paper]]
d$code <- match(d$status, causes, nomatch = 0)
d$status <- NULL
get(paper)()
