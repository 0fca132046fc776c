"""Beam search, n-best lists and rescoring."""
