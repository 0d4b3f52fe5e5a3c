"""The study file: its schema, and reading it safely. Nothing here opens the data."""
