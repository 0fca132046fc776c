"""Pynini grammars that read numbers and symbols aloud, with their word lists."""
