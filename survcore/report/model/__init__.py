"""The section for one model. Its plots also serve the library's fits."""
