"""Prune a model to a size."""
