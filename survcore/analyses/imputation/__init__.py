"""Missing covariates: their imputation, and the steps' view of it. Every kind shares these."""
