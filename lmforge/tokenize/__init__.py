"""Spoken form to character, word and subword units."""
