"""The joint model of a repeatedly measured marker and competing events, by maximum likelihood.

For one subject, with measurements y_j at times t_j and an exit at T:

    y_j    = m(t_j) + e_j                 e_j ~ N(0, σ²)
    m(t)   = x(t)'β + z(t)'b              b = Λu, u ~ N(0, I), and Λ lower triangular, 2 × 2
    h_k(t) = h0_k(t) exp(γ_k'w + Σ_l α_kl m_l(t))      for each cause k

Each link m_l is the value of the trajectory m, its slope or its area. With δ_k = 1 if cause k ended follow-up, and
H(t) = Σ_k ∫ h_k up to t, the subject's likelihood is

    L = ∫ φ(u) Π_j N(y_j; m(t_j), σ²) Π_k h_k(T)^δ_k exp(-H(T)) du

A subject who entered late, at E, has it divided by the chance of lasting until then, ∫ φ(u) exp(-H(E)) du.

`model` lays out θ and the designs, `posterior` integrates over u, `likelihood` differentiates, `newton` climbs, and
`estimation` chooses the random effects. `fit` is what a user holds.
"""
