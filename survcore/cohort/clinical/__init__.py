"""The clinical tables: their samples, and their columns as variables."""
