"""Elastic-net cause-specific and Fine-Gray models, on the engine's risk sets."""
