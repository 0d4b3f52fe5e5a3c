"""How samples and features are arranged in a grid. A new layout is a module here, and a line in `choice`."""
