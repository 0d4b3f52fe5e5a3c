"""Risk sets and the compiled kernels that fit models on them. In the order in which to read them:

risk_sets, weighting, sweeps    who is at risk, with what weight, and sums over them
likelihood, newton, firth       the log likelihood, score and information, and their maximum
single, null_model              one model; and the covariate-only fit, from which a scan starts
dispatch, block                 a scan's features, a block at a time
preparation, loading, fitting   one block, from raw values to statistics, with the `first_step`
sandwich, trend, saddlepoint    the robust variance, the test of proportional hazards, and tail probabilities
dependence, knots, tilt         Fine-Gray's weights where censoring follows a feature
screen, projection              score tests as matrix products
lanes, algebra, workspace       the vectors in which eight fits run at once
jit, bundle, kernel_cache       how numba compiles all this

A model's columns are `shared`, the same in every lane, and then each lane's `own`.
"""
