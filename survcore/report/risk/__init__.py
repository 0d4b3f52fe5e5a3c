"""The report's section on a risk model."""
