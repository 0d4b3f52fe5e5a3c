"""The report's section on joint models."""
