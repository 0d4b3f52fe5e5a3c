"""The study file that `survcore init` drafts from the user's files."""
