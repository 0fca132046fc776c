"""Split domain names into words.

- `split`: the entry point.
- `model`: the network that scores spans, and the best path through a name.
- `features`: what is known about each span of letters.
"""
