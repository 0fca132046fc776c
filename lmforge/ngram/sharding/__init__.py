"""Estimate and hold a model in shards, with the kernels that serve whole models."""
