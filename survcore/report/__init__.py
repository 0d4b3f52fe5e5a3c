"""The offline HTML page. It shows tables that are on disk, and computes no statistic."""
