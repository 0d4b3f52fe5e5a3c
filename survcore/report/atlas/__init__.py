"""The report's section for an atlas."""
