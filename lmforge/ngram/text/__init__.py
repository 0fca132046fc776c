"""Tokenised text as arrays of word ids.

- `sentences`: the type.
- `encode`: lines of tokens to sentences.
- `deduplicate`: merges equal sentences.
- `vocabulary`: chooses or reads a vocabulary.
"""
