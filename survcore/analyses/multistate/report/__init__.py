"""What the page and the console say about a multi-state analysis."""
