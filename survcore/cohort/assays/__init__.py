"""An assay's way from its file to its store, and from there to an analysis's cleaned features."""
