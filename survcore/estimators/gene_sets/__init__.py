"""Competitive tests of whether a set of features stands out in a scan."""
