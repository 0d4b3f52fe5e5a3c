"""Coded records, such as diagnoses: each sample's first record of a list of codes."""
