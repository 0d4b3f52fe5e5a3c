"""The report's section for a scan."""
