# limma's cameraPR, for simulated statistics and given correlations. Run in this folder: Rscript make.R
library(limma)
set.seed(21)
z <- round(rnorm(300, 0.2, 1.3), 4)
z[1:15] <- z[1:15] + 2.5
z[16:40] <- z[16:40] - 1
names(z) <- paste0("g", seq_along(z))
sets <- c(list(1:15, 16:40), lapply(c(2, 5, 12, 30, 80, 250), function(size) sort(sample(300, size))))
names(sets) <- paste0("set", seq_along(sets))
correlation <- c(0.1, 0.02, 0.6, 0, 0.3, 0.01, 0.05, 0.001)
found <- cameraPR(z, sets, inter.gene.cor = correlation, sort = FALSE)
found$members <- sapply(sets, function(set) paste(names(z)[set], collapse = " "))
write.csv(data.frame(z), "statistics.csv", quote = FALSE)
write.csv(found, "camera.csv", quote = FALSE)
writeLines(c(R.version.string, paste("limma", packageVersion("limma"))), "versions.txt")
