# The biobank paper from its raw files, with nothing of survcore's. Writes r.tsv in the folder that it is given.
library(survival)
library(cmprsk)
setwd(commandArgs(TRUE)[1])
read <- function(name) read.delim(file.path("biobank", name), quote = "")
day <- function(text) as.Date(text, "%d/%m/%Y")
found <- list()
keep <- function(what, key, value) found[[length(found) + 1]] <<- data.frame(what, key, value = as.numeric(value))

people <- merge(read("participants.tsv"), read("deaths.tsv"), all.x = TRUE)
people <- people[!people$eid %in% scan("biobank/withdrawn.txt", quiet = TRUE), ]
people <- within(people, {
  recruited <- as.Date(recruited)
  age <- as.numeric(recruited - as.Date(paste0(born, "-15"))) / 365.25
  bmi <- weight / (height / 100)^2
  smoking <- factor(smoking, 0:2, c("never", "former", "current"))
  linked <- as.Date(ifelse(country == "Wales", "2018-02-28", "2022-10-31"))
  died <- day(date_of_death)
})
records <- merge(read("diagnoses.tsv"), read("admissions.tsv"))
records$admitted <- day(records$admitted)
records <- records[order(records$admitted), ]
proteins <- subset(read("proteins.tsv"), ins_index == 0)
proteins <- tapply(proteins$result, proteins[c("eid", "protein")], identity)

# Those at risk of a list of codes, with the status 1 for the disease, 2 for death and 0 for neither.
at_risk <- function(codes, include = "") {
  chapter <- substr(records$icd10, 1, 3)
  ranges <- strsplit(strsplit(codes, ", *")[[1]], "-")
  matches <- records[Reduce(`|`, lapply(ranges, function(ends) chapter >= ends[1] & chapter <= tail(ends, 1))), ]
  rows <- if (nzchar(include)) people[eval(str2lang(include), people), ] else people
  onset <- matches$admitted[match(rows$eid, matches$eid)]
  exit <- pmin(onset, rows$died, rows$linked, na.rm = TRUE)
  rows$time <- as.numeric(exit - rows$recruited) / 365.25
  rows$status <- ifelse(!is.na(onset) & onset == exit, 1, ifelse(!is.na(rows$died) & rows$died == exit, 2, 0))
  rows[rows$time > 0, ]
}
covariates <- function(rows) {
  x <- model.matrix(~ age + I(sex == "Male") + bmi + smoking, rows)[, -1]
  x[, apply(x, 2, sd) > 0]
}
protein <- function(rows, name) proteins[as.character(rows$eid), name]
ratio <- function(what, key, beta, variance) {
  keep(paste(what, "beta"), key, beta)
  keep(paste(what, "se"), key, sqrt(variance))
}

diseases <- read("diseases.tsv")
for (disease in split(diseases, diseases$name)) {
  rows <- subset(at_risk(disease$codes, disease$include), !is.na(smoking))
  keep("atlas cases", disease$name, sum(rows$status == 1))
  keep("atlas at risk", disease$name, nrow(rows))
  if (sum(rows$status == 1) < 20) next
  adjust <- covariates(rows)
  for (name in colnames(proteins)) {
    x <- cbind(scale(protein(rows, name)), adjust)
    fit <- coxph.fit(x, Surv(rows$time, rows$status == 1), NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL, FALSE)
    ratio("atlas cause_specific", paste(disease$name, name), fit$coefficients[1], fit$var[1, 1])
    if (fit$coefficients[1]^2 / fit$var[1, 1] < 14) next # crr is slow, so only for the hits
    fit <- crr(rows$time, rows$status, x, gtol = 1e-10)
    ratio("atlas fine_gray", paste(disease$name, name), fit$coef[1], fit$var[1, 1])
  }
}

rows <- at_risk("I61, I63-I64")
driver <- protein(rows, "stroke_driver")
rows$third <- cut(driver, quantile(driver, 0:3 / 3), paste0("Q", 1:3), include.lowest = TRUE)
rows <- subset(rows, !is.na(smoking))
keep("stroke outcomes", c("censored", "stroke", "death"), table(rows$status))
x <- model.matrix(~ third + I(age / 10) + sex + I(bmi / 5) + smoking, rows)[, -1]
terms <- c("driver_third=Q2", "driver_third=Q3", "age", "sex=Male", "bmi", "smoking=former", "smoking=current")
fit <- coxph(Surv(time, status == 1) ~ x, rows)
ratio("stroke cause_specific", terms, coef(fit), diag(vcov(fit)))
fit <- crr(rows$time, rows$status, x, gtol = 1e-10)
ratio("stroke fine_gray", terms, fit$coef, diag(fit$var))
curves <- timepoints(cuminc(rows$time, rows$status, rows$third), 10)$est
keep("incidence", paste(levels(rows$third), rep(c("stroke", "death"), each = 3)), curves)

# Ten-year risks from the clinical model, for the first people.
x <- covariates(rows)
first <- 1:20
risks <- predict(crr(rows$time, rows$status, x, gtol = 1e-10, variance = FALSE), x[first, ])
keep("risk fine_gray", rows$eid[first], risks[findInterval(10, risks[, 1]), -1])
steps <- lapply(1:2, function(cause) {
  fit <- coxph(Surv(time, status == cause) ~ age + sex + bmi + smoking, rows)
  curve <- survfit(fit, rows[first, ], se.fit = FALSE)
  diff(rbind(0, curve$cumhaz[curve$time <= 10, ]))
})
both <- steps[[1]] + steps[[2]]
event_free <- exp(both - apply(both, 2, cumsum))
keep("risk cause_specific", rows$eid[first], colSums(event_free * (1 - exp(-both)) * steps[[1]] / both, na.rm = TRUE))

# cch is told the number at risk in the whole cohort, where survcore estimates it from the subcohort.
metabolites <- read("metabolites.tsv")
sample <- merge(rows[rows$subcohort == 1 | rows$status == 1, ], metabolites)
for (name in names(metabolites)[-1]) {
  sample$value <- log2(sample[[name]])
  fit <- cch(
    Surv(time, status == 1) ~ value + age + sex + bmi + smoking, sample,
    subcoh = ~subcohort, id = ~eid, cohort.size = nrow(rows), method = "LinYing", robust = TRUE
  )
  ratio("cch", name, coef(fit)[1], fit$var[1, 1])
}
write.table(do.call(rbind, found), "r.tsv", sep = "\t", row.names = FALSE)
