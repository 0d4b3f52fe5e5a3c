# The R side of docs/choosing.md. Given a folder with samples.csv, genes.csv and visits.csv, it writes r.csv there.
suppressMessages({library(survival); library(cmprsk); library(riskRegression); library(prodlim); library(glmnet)})
setwd(commandArgs(TRUE)[1])
d <- read.csv("samples.csv", stringsAsFactors = TRUE)
genes <- as.matrix(read.csv("genes.csv")[-1])
d$event <- factor(d$status, c("censored", "relapse", "death"))
d$code <- as.integer(d$event) - 1
d$status <- NULL
found <- list()

cox <- coxph(Surv(time, code == 1) ~ age + stage, d)
found$coxph_beta <- coef(cox)
found$coxph_se <- sqrt(diag(vcov(cox)))
found$cox.zph_p <- cox.zph(cox)$table[, "p"]
found$concordance <- concordance(cox)$concordance
found$martingale <- resid(cox)[1:20]
found$basehaz_at_means <- tail(survfit(cox, data.frame(age = mean(d$age), stage = "I"))$cumhaz, 1) *
  exp(sum(colMeans(model.matrix(cox))[-1] * coef(cox)[-1]))
found$weighted_se <- sqrt(diag(vcov(update(cox, weights = weight, robust = TRUE))))
found$clustered_se <- sqrt(diag(vcov(update(cox, cluster = family))))
found$entry_strata_beta <- coef(coxph(Surv(entry, time, code == 1) ~ age + strata(stage), d))
found$rcs_loglik <- coxph(Surv(time, code == 1) ~ rms::rcs(age, 4), d)$loglik[2]
gene <- update(cox, . ~ . + scale(genes[, 1]))
found$scan_beta <- coef(gene)[4]
found$scan_p <- anova(cox, gene)[2, 4]
found$scan_p_wald <- coef(summary(gene))[4, 5]
found$survdiff <- survdiff(Surv(time, code == 1) ~ stage, d)$chisq
found$kaplan_meier <- summary(survfit(Surv(time, code > 0) ~ 1, d), times = 60)$surv
found$kaplan_meier_low <- summary(survfit(Surv(time, code > 0) ~ 1, d, conf.type = "log-log"), times = 60)$lower
curve <- summary(survfit(Surv(time, event) ~ 1, d), times = 60)
found$survfit_cif <- curve$pstate[2]
found$survfit_se <- curve$std.err[2]
visits <- read.csv("visits.csv")
long <- tmerge(d[c("sample", "age")], d, id = sample, relapse = event(time, code == 1))
long <- tmerge(long, visits, id = sample, marker = tdc(time, tumour_marker))
found$tmerge_beta <- coef(coxph(Surv(tstart, tstop, relapse) ~ marker + age, long))[1]

x <- model.matrix(cox)
fit <- crr(d$time, d$code, x, gtol = 1e-12)
found$crr_beta <- fit$coef
found$crr_se <- sqrt(diag(fit$var))
found$crr_risk <- with(list(p = predict(fit, x[1, ])), tail(p[p[, 1] <= 60, 2], 1))
found$cengroup_beta <- crr(d$time, d$code, x, cengroup = d$stage, gtol = 1e-12)$coef
expanded <- coxph(Surv(fgstart, fgstop, fgstatus) ~ age + stage, finegray(Surv(time, event) ~ ., d, etype = "relapse"),
                  weights = fgwt, cluster = sample, ties = "breslow")
found$finegray_beta <- coef(expanded)
found$finegray_se <- sqrt(diag(vcov(expanded)))
found$cuminc_se <- sqrt(timepoints(cuminc(d$time, d$code), 60)$var[1])
found$gray <- cuminc(d$time, d$code, d$stage)$Tests[1, "stat"]

both <- CSC(Hist(time, code) ~ age + stage, d)
risk <- predictRisk(both, d, times = 60, cause = 1)
found$predictRisk <- risk
found$ate <- ate(both, data = d, treatment = "stage", times = 60, cause = 1, se = FALSE, verbose = FALSE)$meanRisk$estimate
scores <- Score(list(given = d$risk), Hist(time, code) ~ 1, d, cause = 1, times = 60, null.model = FALSE)
found$Score <- c(scores$AUC$score$AUC, scores$Brier$score$Brier)
found$Score_se <- c(scores$AUC$score$se, scores$Brier$score$se)

# glmnet rescales the penalty factors to sum to the number of columns.
share <- ncol(genes) / (ncol(genes) + 1)
net <- glmnet(scale(cbind(d$age, genes), scale = FALSE), Surv(d$time, d$code == 1), family = "cox", alpha = 0.5,
              lambda = 0.05 * share, penalty.factor = c(0, rep(1, ncol(genes))), cox.ties = "efron",
              control = list(thresh = 1e-12))
found$glmnet <- coef(net)[1:2]

write.csv(stack(lapply(found, as.vector)), "r.csv", row.names = FALSE)
