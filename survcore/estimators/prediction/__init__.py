"""Models of absolute risk: training, prediction for new samples, and cross-validation."""
