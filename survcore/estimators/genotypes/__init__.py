"""Compiled passes over genotypes as their files give them: variants × samples, negative or NaN where missing."""
