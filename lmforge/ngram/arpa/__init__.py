"""Read, write and validate ARPA files.

- `reader`: any toolkit's file to a model.
- `writer`: a model, whole or in pieces, to text.
- `validate`: what is wrong with a file.
"""
