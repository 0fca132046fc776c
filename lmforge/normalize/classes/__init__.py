"""Span rules: for each semiotic class, its pattern and the context in which it holds.

A rule's function takes the pattern's match and the line. It returns the span, or None to leave
the text to the next rule. `classify.py` puts the rules in order.
"""
