"""Genotypes stay in their own files. Their store holds only each variant's profile, and where its values lie."""
