"""Combine language models."""
