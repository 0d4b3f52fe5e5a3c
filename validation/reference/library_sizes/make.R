# Library sizes from edgeR and DESeq2, for simulated counts. Run in this folder: Rscript make.R
suppressPackageStartupMessages({ library(edgeR); library(DESeq2) })
set.seed(17)
genes <- 500
samples <- 12
means <- outer(exp(rnorm(genes, 3, 2)), runif(samples, 0.4, 2.5))
means[1:10, 1:4] <- means[1:10, 1:4] * 200  # a few genes take most reads of some samples
counts <- matrix(rnbinom(length(means), mu = means, size = 5), genes)
counts[20:24, ] <- 0
dimnames(counts) <- list(paste0("g", 1:genes), paste0("S", 1:samples))
write.csv(counts, "counts.csv", quote = FALSE)

totals <- colSums(counts)
tmm <- totals * calcNormFactors(counts, method = "TMM")
ratios <- estimateSizeFactorsForMatrix(counts)

# Every sample against a reference from the first eight, as a saved model has it.
training <- 1:8
with_mean <- calcNormFactors(cbind(counts, rowMeans(counts[, training])), method = "TMM", refColumn = samples + 1)
held_tmm <- totals * with_mean[1:samples] / exp(mean(log(with_mean[training])))
held_ratios <- estimateSizeFactorsForMatrix(counts, geoMeans = exp(rowMeans(log(counts[, training]))))
# Given geoMeans, DESeq2 rescales its factors. The training samples' own factors undo that.
held_ratios <- held_ratios * estimateSizeFactorsForMatrix(counts[, training])[1] / held_ratios[1]

write.csv(data.frame(
  tmm = tmm, median_of_ratios = ratios * exp(mean(log(totals))),
  held_tmm = held_tmm, held_median_of_ratios = held_ratios * exp(mean(log(totals[training])))
), "sizes.csv", quote = FALSE)
writeLines(c(R.version.string, paste("edgeR", packageVersion("edgeR")), paste("DESeq2", packageVersion("DESeq2"))), "versions.txt")
