"""Files in a results folder: written atomically, stamped, and recognised by their content."""
