"""Risk sets and the compiled kernels that fit models on them."""
