"""Estimate a smoothed model from counts."""
