"""Verifies, compares and bundles finished results. It starts from the manifest, and writes nothing among them."""
