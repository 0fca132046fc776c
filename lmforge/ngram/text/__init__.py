"""Tokenised text as arrays of word ids.

- `sentences`: the type.
- `encode`: lines of tokens to sentences.
- `deduplicate`: merges equal sentences.
- `spooled`: a text that is too large for memory.
- `vocabulary`: chooses or reads a vocabulary.
"""
