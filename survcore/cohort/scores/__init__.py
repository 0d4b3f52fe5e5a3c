"""Derived assays: scores of another assay's features, from gene sets or given weights."""
