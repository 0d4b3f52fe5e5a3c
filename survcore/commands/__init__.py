"""What the commands do that run no workflow: `init`, `predict` and `replicate`."""
