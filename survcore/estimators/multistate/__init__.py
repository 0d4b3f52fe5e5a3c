"""Moves between the states of a graph without cycles: their ratios, and the probability of each state."""
