"""Pynini grammars from written to spoken form, and their word lists. See docs/normalisation.md."""
