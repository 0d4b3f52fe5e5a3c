"""Joint models of a repeatedly measured marker and the hazard of each cause."""
