"""Perplexity tables, error rates, WebScore and tuning."""
